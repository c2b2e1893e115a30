"""Choosing texts for --forbid that remove the worst tokens, and no token of value."""

from toktui.engine.audit.flags import Judge
from toktui.engine.audit.usage import Usage
from toktui.engine.recipe.forbidden import as_entry
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.inspection import is_partial
from toktui.engine.tokenizer.vocabulary import Vocabulary

_MOST_FORBIDDEN = 30
_SHORTEST = 4
"""The fewest characters to forbid. Shorter text occurs in too many other words."""
_BETWEEN_TOKENS = b"\xff"  # in no UTF-8, so that no text is found across two tokens


def what_to_forbid(
    run: Run, vocabulary: Vocabulary, usage: Usage, judge: Judge, is_own_text: bool
) -> tuple[str, ...]:
    """The worst concentrated tokens that the rest of the text would not have made.

    Forbidding a text drops every word that contains it, so none is inside a token worth keeping.
    """
    recipe = run.training_recipe
    if not (recipe and run.frequencies):
        return ()
    last_frequency = run.frequencies[-1]

    def is_junk(token_id: int) -> bool:
        if (trained := run.frequency_of(token_id)) is None:  # it was forced, or is the base's
            return False
        uses, (held, _) = usage.uses[token_id], usage.held[token_id]
        is_explained = is_own_text or trained <= 2 * judge.formed[token_id]
        return is_explained and uses - held < last_frequency

    concentrated = [i for i, flags in judge.flags.items() if "concentrated" in flags]
    junk = [token_id for token_id in concentrated if is_junk(token_id)]
    expendable = judge.wasted.difference(concentrated).union(junk)
    kept = _BETWEEN_TOKENS.join(
        data for i, data in enumerate(vocabulary.tokens) if data and i not in expendable
    )
    chosen: list[bytes] = []
    for data in map(vocabulary.token_bytes, junk):
        if len(chosen) == _MOST_FORBIDDEN:
            break
        if not _can_forbid(data) or data in kept:
            continue
        # Without its space, the text also finds the word at the start of a line.
        bare = data.removeprefix(b" ")
        text = bare if _can_forbid(bare) and bare not in kept else data
        if not any(other in text for other in chosen):
            chosen = [*(other for other in chosen if text not in other), text]
    entries = (as_entry(text.decode()) for text in chosen)
    return tuple(entry for entry in entries if entry not in recipe.forbid)


def _can_forbid(data: bytes) -> bool:
    """Whether the text is long enough, and can be typed as a command's argument."""
    return not is_partial(data) and b"\0" not in data and len(data.decode()) >= _SHORTEST
