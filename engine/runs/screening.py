"""Which documents of a text some tokenizers have seen. Every score on unseen text asks here."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import NO_LIMITS, Corpus, Limits, LocatedBatch, Reader
from toktui.rustbpe import _core

Records = Mapping[str, Seen]
"""Maps each tokenizer's name to the record of what it has seen."""

# When a file is cut into documents in another way, short lines such as "}" recur by chance.
_TELLING_CHARS = 200
_TELLING_SHARE = 0.1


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
    def unseen(self) -> list[str]:
        """The documents that no tokenizer has seen. The list is empty if they are all blank."""
        rows = zip(self.documents, *self.seen.values(), strict=True)
        documents = [text for text, *flags in rows if not any(flags)]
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

    A tokenizer may have read the same files with another separator or column, which gives other
    documents. If it has seen those, it counts as having seen every document here.
    """
    found = _read(corpus, records, context, limits)
    seen = dict(found.seen)
    other_readings = {each for record in records.values() for each in record.readings}
    for options in other_readings - {corpus.options} if corpus.rereadable else ():
        readers = {name: record for name, record in records.items() if options in record.readings}
        # An error means that those trainings cannot have read the files with these options.
        with suppress(ToktuiError):
            other = _read(replace(corpus, options=options), readers, context.muted(), limits)
            for name in _who_has_seen_more(other, set(found.documents)):
                seen[name] = [True] * len(found.documents)
        context.check()
    return replace(found, seen=seen)


def screen_texts(documents: Sequence[str], records: Records) -> Screened:
    """Like `screen`, for whole documents that are in memory."""
    batch = _core.Batch.from_strings(documents)
    return Screened(documents, {name: each.documents.find(batch) for name, each in records.items()})


def recognisable(documents: Sequence[str], is_cut: bool) -> Sequence[str]:
    """Without a last document that a limit has cut so short that a record would not know it."""
    is_stump = is_cut and documents[1:] and len(documents[-1]) < _core.Batch.DECIDING_BYTES
    return documents[:-1] if is_stump else documents


def _read(corpus: Corpus, records: Records, context: Context, limits: Limits) -> Screened:
    """Read the documents and mark the seen ones. A long one is seen if any of its pieces is."""
    pieces: list[list[str]] = []
    seen: dict[str, list[bool]] = {name: [] for name in records}

    def keep(located: LocatedBatch) -> None:
        batch, texts = located.batch, located.batch.texts()
        continues = batch.continues and bool(pieces)
        if continues:
            pieces[-1].append(texts.pop(0))
        pieces.extend([text] for text in texts)
        for name, record in records.items():
            flags = record.documents.find(batch)
            if continues:
                seen[name][-1] |= flags.pop(0)
            seen[name] += flags

    splitter = _core.Splitter(_core.PATTERNS["nanochat"])
    read = Reader(corpus, splitter, context, limits, threads=1, allow_empty=True).run(keep)
    return Screened(["".join(each) for each in pieces], seen, read.limited)


def _who_has_seen_more(other: Screened, judged: set[str]) -> list[str]:
    """Name the tokenizers that have seen more of `other` than chance explains.

    `other` is the same text, cut into documents in another way. Documents that are also in `judged`
    do not count.
    """
    enough = _TELLING_SHARE * sum(map(len, other.documents))
    names = []
    for name, flags in other.seen.items():
        pairs = zip(other.documents, flags, strict=True)
        sizes = [len(text) for text, is_seen in pairs if is_seen and text not in judged]
        if sizes and (max(sizes) >= _TELLING_CHARS or sum(sizes) >= enough):
            names.append(name)
    return names
