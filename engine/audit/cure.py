"""Chooses texts for `train --forbid` that remove the worst tokens, and no useful ones.

The worst tokens are the concentrated ones: those with most of their uses in five documents.
"""

import re
import threading
from collections.abc import Sequence

from toktui.engine.audit.flags import Judge
from toktui.engine.audit.texts import AuditedText
from toktui.engine.audit.usage import Usage
from toktui.engine.base.context import Context
from toktui.engine.passes.reading import Pass
from toktui.engine.recipe.forbidden import as_entry
from toktui.engine.runs.run import Run
from toktui.engine.sources import LocatedBatch
from toktui.engine.tokenizer.inspection import is_partial
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_MOST_FORBIDDEN = 30
_MOST_CANDIDATES = 300
_FEW_DOCUMENTS = 5
"""A text in more documents than this is too common to forbid. Counting stops just above it."""
_SHORTEST = 4
"""The fewest characters to forbid. Shorter text occurs in too many other words."""
# UTF-8 never has this byte, so no search matches across two tokens.
_BETWEEN_TOKENS = b"\xff"
_SIGNS_AT_THE_ENDS = re.compile(r"^[\W_]+|[\W_]+$")


def what_to_forbid(
    run: Run, text: AuditedText, usage: Usage, judge: Judge, context: Context
) -> tuple[str, ...]:
    """Return entries for --forbid: texts of concentrated tokens that few documents contain.

    Forbidding a text drops every word that contains it, so a text that is inside a token worth
    keeping is not chosen.
    """
    recipe, vocabulary = run.training_recipe, run.vocabulary
    if not (recipe and run.frequencies):
        return ()
    junk = _junk(run, usage, judge, text.is_own)
    expendable = {i for i in judge.wasted if "concentrated" not in judge.flags[i]}.union(junk)
    kept = _BETWEEN_TOKENS.join(
        data for i, data in enumerate(vocabulary.tokens) if data and i not in expendable
    )
    candidates: list[bytes] = []
    for data in map(vocabulary.token_bytes, junk):
        if len(candidates) < _MOST_CANDIDATES and _can_forbid(data) and data not in kept:
            # Without its space, the text also finds the word at the start of a line.
            bare = data.removeprefix(b" ")
            candidates.append(bare if _can_forbid(bare) and bare not in kept else data)
    chosen: list[bytes] = []
    for data in _uncommon(candidates, vocabulary, text, context):
        if len(chosen) < _MOST_FORBIDDEN and not any(other in data for other in chosen):
            chosen = [*(other for other in chosen if data not in other), data]
    entries = (as_entry(data.decode()) for data in chosen)
    return tuple(entry for entry in entries if entry not in recipe.forbid)


def _junk(run: Run, usage: Usage, judge: Judge, is_own_text: bool) -> list[int]:
    """The concentrated tokens that were learned only because of a few documents, worst first.

    Outside those documents, such a token is rarer than the last pair that training merged.
    """

    def is_junk(token_id: int) -> bool:
        # The token was not learned in training: it came from --token or from the base tokenizer.
        if (trained := run.frequency_of(token_id)) is None:
            return False
        uses, (held, _) = usage.uses[token_id], usage.held[token_id]
        is_explained = is_own_text or trained <= 2 * judge.formed[token_id]
        return is_explained and uses - held < run.frequencies[-1]

    return [i for i, flags in judge.flags.items() if "concentrated" in flags and is_junk(i)]


def _uncommon(
    candidates: Sequence[bytes], vocabulary: Vocabulary, text: AuditedText, context: Context
) -> list[bytes]:
    """Read the text again, and drop each candidate that many documents have in any form.

    The token ` tensor` may come from one document, while `Tensor` and `_tensor` are everywhere.
    """
    if not (candidates and all(corpus.rereadable for corpus in text.corpora)):
        return []
    stems = [_SIGNS_AT_THE_ENDS.sub("", data.decode()).encode() or data for data in candidates]
    mentions = _core.Mentions(stems, vocabulary.splitter)
    documents: list[set[int | str]] = [set() for _ in candidates]
    lock = threading.Lock()

    def consume(located: LocatedBatch) -> None:
        found = mentions.find(located.batch, context.stop)
        file = located.place(0).file.name  # a document that spans batches goes by its file's name
        with lock:
            for known, new in zip(documents, found, strict=True):
                if len(known) <= _FEW_DOCUMENTS:
                    known.update(file if each is None else each for each in new)

    for corpus in text.corpora:
        with Pass(corpus, vocabulary.splitter, context.muted(), text.limits, text.threads) as one:
            one.run(consume)
    pairs = zip(candidates, documents, strict=True)
    return [data for data, found in pairs if len(found) <= _FEW_DOCUMENTS]


def _can_forbid(data: bytes) -> bool:
    """Whether the text is long enough, and can be typed as a command's argument."""
    return not is_partial(data) and b"\0" not in data and len(data.decode()) >= _SHORTEST
