"""Which documents of a text some tokenizers have seen. Every score on unseen text asks here."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import NO_LIMITS, Corpus, Limits, LocatedBatch, Reader, ReadOptions
from toktui.rustbpe import _core

Records = Mapping[str, Seen]
"""Maps each tokenizer's name to the record of what it has seen."""


@dataclass(frozen=True)
class Screened:
    documents: Sequence[str]
    seen: Mapping[str, Sequence[bool]]
    """For each tokenizer, whether it has seen each document."""
    is_cut: bool = False
    """A limit ended the reading, so the last document may not be whole."""

    @property
    def seen_by(self) -> tuple[str, ...]:
        """The tokenizers that have seen any of the documents."""
        return tuple(name for name, flags in self.seen.items() if any(flags))

    @property
    def is_seen(self) -> list[bool]:
        """For each document, whether any of the tokenizers has seen it."""
        return [any(flags) for _, *flags in zip(self.documents, *self.seen.values(), strict=True)]

    @property
    def unseen(self) -> list[str]:
        """The documents that no tokenizer has seen. The list is empty if they are all blank."""
        rows = zip(self.documents, self.is_seen, strict=True)
        documents = [text for text, is_seen in rows if not is_seen]
        return documents if any(map(str.strip, documents)) else []

    def without_stump(self) -> "Screened":
        """Leave out a last document that was cut too short to tell whether it is seen."""
        documents = recognisable(self.documents, self.is_cut)
        seen = {name: flags[: len(documents)] for name, flags in self.seen.items()}
        return replace(self, documents=documents, seen=seen)


def screen(
    corpus: Corpus, records: Records, context: Context, limits: Limits = NO_LIMITS
) -> Screened:
    """Read a corpus's documents, as far as `limits` allow, and find who has seen each.

    A training may have read the same files as another format or with another separator. If it has
    seen most of what that gives, and none of the documents here, it counts as having seen them all.
    """
    found = _read(corpus, records, context, limits)
    seen = dict(found.seen)
    others = {name: each for name, each in records.items() if name not in found.seen_by}
    for options in _other_readings(corpus, others):
        # An error means that those trainings cannot have read the files with these options.
        with suppress(ToktuiError):
            other = _read(replace(corpus, options=options), others, context.muted(), limits)
            sizes = list(map(len, other.documents))
            for name, flags in other.seen.items():
                if 2 * sum(compress(sizes, flags)) > sum(sizes):
                    seen[name] = [True] * len(found.documents)
        context.check()
    found = replace(found, seen=seen)
    note_if_too_short(corpus.name, found.unseen, records, context)
    return found


def _other_readings(corpus: Corpus, records: Records) -> set[ReadOptions]:
    """The trainings' other ways to read the corpus's text. Another column is other text."""
    readings = (each for record in records.values() for each in record.readings)
    ours = corpus.options
    others = {each for each in readings if replace(each, text_column=ours.text_column) != ours}
    return others if corpus.rereadable else set()


def _read(corpus: Corpus, records: Records, context: Context, limits: Limits) -> Screened:
    pieces: list[list[str]] = []
    last = _core.Batch.from_strings([])

    def keep(located: LocatedBatch) -> None:
        nonlocal last
        batch, texts = located.batch, located.batch.texts()
        last = batch.select([len(batch) - 1]) if texts else last
        if batch.continues and pieces:
            pieces[-1].append(texts.pop(0))
        pieces.extend([text] for text in texts)

    splitter = _core.Splitter(_core.PATTERNS["nanochat"])
    read = Reader(corpus, splitter, context, limits, threads=1, allow_empty=True).run(keep)
    found = screen_texts(["".join(each) for each in pieces], records)
    seen = dict(found.seen)
    # A limit may have cropped the last document, but its batch still has the rest of it.
    for name, record in records.items() if read.limited else ():
        if any(record.documents.find(last)):
            seen[name] = [*seen[name][:-1], True]
    return replace(found, seen=seen, is_cut=read.limited)


def screen_texts(documents: Sequence[str], records: Records) -> Screened:
    """Find which tokenizers have seen each of these documents.

    Give them in their original order, because a short document is judged with those around it.
    """
    if not records:
        return Screened(documents, {})
    batch = _core.Batch.from_strings(documents)
    return Screened(documents, {name: each.documents.find(batch) for name, each in records.items()})


def recognisable(documents: Sequence[str], is_cut: bool) -> Sequence[str]:
    """Drop the last document if a limit cut it too short to tell whether it was seen."""
    is_stump = is_cut and documents[1:] and len(documents[-1]) < _core.Batch.DECIDING_BYTES
    return documents[:-1] if is_stump else documents


def note_if_too_short(name: str, unseen: Sequence[str], records: Records, context: Context) -> None:
    """Say so if a record could not have recognised these documents inside longer ones."""
    kept = [each.documents for each in records.values() if each.readings]
    if not (unseen and kept):
        return
    batch = _core.Batch.from_strings(unseen)
    if not all(each.can_judge(batch) for each in kept):
        context.note(
            f"The documents of {name} are too short to tell whether a training read them as parts "
            "of longer ones. They count as unseen."
        )
