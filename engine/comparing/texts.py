"""Reads the texts of a comparison, without the documents that any tokenizer was trained on.

Such documents are called seen. The bootstrap, which estimates the margins of error, resamples
blocks of neighbouring documents. A text with too few documents for that is cut into passages.
"""

import hashlib
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.units import format_bytes, listed, plural
from toktui.engine.comparing.entrants import Entrant
from toktui.engine.comparing.request import CompareRequest
from toktui.engine.evaluation import bootstrap
from toktui.engine.evaluation.texts import run_texts, unique_name
from toktui.engine.recipe.checks import invalid
from toktui.engine.runs.scored_text import RunSources, data_corpora, read_to_score, require_text
from toktui.engine.runs.screening import Records, screen_texts
from toktui.engine.sources import Corpus, Limits
from toktui.rustbpe import _core

_BATCH_BYTES = 2_000_000
_EXCERPT_CHARS = 300_000
_BEGINNING_CHARS = 1000
_MOST_PASSAGES = 200
_PASSAGES_IN_A_BLOCK = 5
_SHORTEST_PASSAGE = 100
_PASSAGE_ENDS = re.compile(r"\n(?=\S)"), re.compile(r"\n|(?= )")
"""Where to end a passage: before an unindented line, or else at any line end or space.

The first changes the tokens least.
"""


@dataclass(frozen=True, kw_only=True)
class SharedText:
    """One text on which every tokenizer is scored, held in memory."""

    name: str
    weight: float
    batches: Sequence[_core.Batch]
    """The documents, each of them whole."""
    dropped: int
    """How many documents were left out, because a tokenizer had seen them."""
    passages: _core.Batch | None
    """The text cut into passages of similar size, or None if it has enough documents."""
    sizes: Sequence[int]
    """The size in bytes of each passage or, if there are none, of each document."""
    excerpt: str
    """Some of the text, taken from all over it."""
    digest: str

    @property
    def bytes(self) -> int:
        return sum(batch.text_bytes for batch in self.batches)

    @property
    def documents(self) -> int:
        return sum(map(len, self.batches))

    def block_sums(self, figures: Sequence[int]) -> list[int]:
        """Sum `figures`, one number for each passage or document, within each bootstrap block.

        The passages of one document are alike, so small blocks would overstate the evidence.
        """
        if self.passages is None:
            return bootstrap.block_sums(figures)
        count = max(len(figures) // _PASSAGES_IN_A_BLOCK, bootstrap.FEWEST_DOCUMENTS)
        return bootstrap.block_sums(figures, count)


@dataclass(frozen=True)
class _Candidate:
    name: str
    corpus: Corpus
    weight: float = 1.0


def read_shared_texts(
    request: CompareRequest, entrants: Sequence[Entrant], records: Records, context: Context
) -> list[SharedText]:
    """Read `--data`, or else the runs' held-out text. The weights of the texts add up to 1."""
    candidates = _given(request, context) if request.data else _held_out(entrants, context)
    limits = Limits(sample_mb=request.sample_mb_of_each(len(candidates)))
    unrecorded = _training_texts_off_the_record(entrants, context)
    texts: list[SharedText] = []
    contents: list[set[int]] = []
    all_seen, cut = [], []
    for done, candidate in enumerate(candidates):
        context.report(done, len(candidates), "texts")
        try:
            found = read_to_score(candidate.corpus, records, context, limits)
            require_text(found, candidate.corpus)
        except ToktuiError as error:
            if request.data or isinstance(error, Cancelled):
                raise
            context.note(f"Leaving out {candidate.name}. {error.cause}")
            continue
        cut += [candidate.name] * found.is_cut
        unseen = found.documents if found.is_unseen else []
        beginning = "\n".join(unseen[:_BEGINNING_CHARS])[:_BEGINNING_CHARS] if unrecorded else ""
        if not unseen or any(beginning in text for text in unrecorded):
            all_seen.append(candidate.name)
            sample = found.documents
            continue
        # Two runs may hold out the same documents in different ways.
        content = set() if request.data else set(map(hash, unseen))
        if content and any(content <= other or other <= content for other in contents):
            continue
        contents += [content] * bool(content)
        name = unique_name(candidate.name, {text.name for text in texts})
        texts.append(_prepare(name, candidate.weight, unseen, found.dropped))
    if not texts:
        raise _all_seen(all_seen, sample, entrants, bool(cut), context) if all_seen else _no_text()
    if all_seen:
        context.warn(
            f"Leaving out {listed(all_seen)}: a training read each document, whole or in part."
        )
    if cut := [name for name in cut if name not in all_seen]:
        amount = format_bytes(limits.max_bytes)
        context.note(f"Reading the first {amount} of {listed(cut)}. --sample-mb 0 takes all of it.")
    if (rate := max(each.documents.error_rate() for each in records.values())) >= 0.01:
        context.note(f"The tokenizers have read so much that {rate:.0%} of new text seems seen.")
    total = sum(text.weight for text in texts)
    return [replace(text, weight=text.weight / total) for text in texts]


def _given(request: CompareRequest, context: Context) -> list[_Candidate]:
    """The texts of `--data`, each with its weight.

    `--mix` has a weight for each text, or one for each source, which its files then share.
    """
    sources = list(dict.fromkeys(request.data))
    found = [
        (source, name, corpus)
        for source in sources
        for name, corpus in data_corpora(
            source,
            request.reading,
            request.sample_mb_of_each(1),
            context,
            each_file=request.each_file,
        )
    ]
    weights = list(request.mix) or [1.0] * len(found)
    if len(weights) != len(found):
        if len(weights) != len(sources):
            cause = f"has {plural(len(weights), 'weight')} for {plural(len(found), 'text')}."
            raise invalid("mix", cause, "Give one weight for each --data, as in 70,30.")
        files = Counter(source for source, _, _ in found)
        weights = [request.mix[sources.index(source)] / files[source] for source, _, _ in found]
    return [_Candidate(*each[1:], weight) for each, weight in zip(found, weights, strict=True)]


def _held_out(entrants: Sequence[Entrant], context: Context) -> list[_Candidate]:
    """The runs' held-out texts, each once.

    Where runs held out different shares of the same files, the smallest share is used, since only
    that is unseen by all.
    """
    runs = [entrant.run for entrant in entrants if entrant.run]
    corpora = (each for run in runs for each in RunSources(run, context).corpora())
    found = [(name, corpus) for name, use, corpus in corpora if use == "held-out"]
    distinct: dict[str, _Candidate] = {}
    for name, corpus in sorted(found, key=lambda each: (each[0], each[1].holdout)):
        files = replace(corpus, holdout=float(bool(corpus.holdout))).fingerprint()
        distinct.setdefault(files, _Candidate(name, corpus))
    if not distinct:
        raise _no_text()
    return list(distinct.values())


def _training_texts_off_the_record(entrants: Sequence[Entrant], context: Context) -> list[str]:
    """The start of each training source, for the runs that did not record what they read."""
    runs = [entrant.run for entrant in entrants if entrant.run and not entrant.has_record]
    texts = (text for run in runs for text in run_texts(run, context.muted()))
    return list({text.content for text in texts if text.kind == "training"})


def _prepare(name: str, weight: float, documents: Sequence[str], dropped: int) -> SharedText:
    digest, sizes = hashlib.sha256(), []
    for document in documents:
        digest.update(data := document.encode())
        sizes.append(len(data))
    digest.update(array("Q", sizes))
    passages = list(_passages(documents)) if len(documents) < bootstrap.FEWEST_DOCUMENTS else []
    return SharedText(
        name=name,
        weight=weight,
        batches=list(_batches(documents, sizes)),
        dropped=dropped,
        passages=_core.Batch.from_strings(passages) if passages else None,
        sizes=[len(passage.encode()) for passage in passages] or sizes,
        excerpt=_excerpt(documents, sum(sizes)),
        digest=digest.hexdigest(),
    )


def _passages(documents: Sequence[str]) -> Iterator[str]:
    length = max(sum(map(len, documents)) // _MOST_PASSAGES, _SHORTEST_PASSAGE)
    for document in documents:
        start = 0
        while start < len(document):
            least, most = start + length, start + 2 * length
            found = (each.search(document, least, most) for each in _PASSAGE_ENDS)
            end = next((each.end() for each in found if each), most)
            end = end if most < len(document) else most  # so that the last passage is not tiny
            yield document[start:end]
            start = end


def _batches(documents: Sequence[str], sizes: Sequence[int]) -> Iterator[_core.Batch]:
    ends = zip(accumulate(sizes), documents, strict=True)
    for _, members in groupby(ends, key=lambda each: each[0] // _BATCH_BYTES):
        yield _core.Batch.from_strings([document for _, document in members])


def _excerpt(documents: Sequence[str], size: int) -> str:
    chosen = documents[:: size // _EXCERPT_CHARS + 1]
    return "\n".join(document[:_EXCERPT_CHARS] for document in chosen)


def _no_text() -> ToktuiError:
    return ToktuiError(
        "There is no held-out text to compare on.",
        "Give some with --data SOURCE, or train with --holdout 1% or --validation SOURCE.",
    )


def _all_seen(
    names: Sequence[str],
    documents: Sequence[str],
    entrants: Sequence[Entrant],
    is_cut: bool,
    context: Context,
) -> ToktuiError:
    readers = [
        entrant.run.name
        for entrant in entrants
        if entrant.run and screen_texts(documents, {"": entrant.load(context).seen}).seen_by
    ]
    who = listed(readers) if readers else "one of the runs"
    further = " --sample-mb 0 looks beyond the start of it." if is_cut else ""
    return ToktuiError(
        f"No unseen text is left: each document of {listed(names)} was seen, whole or in part, in "
        f"the training of {who}.",
        f"Give other text with --data, or train them all with --holdout 1%.{further}",
    )
