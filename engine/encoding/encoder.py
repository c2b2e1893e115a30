"""Encodes batches into a sink. It knows nothing of files, so it can run anywhere."""

import struct
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol

from toktui.engine.base.context import Context
from toktui.engine.base.errors import UsageError
from toktui.engine.encoding.layout import Width
from toktui.engine.encoding.library import LibraryCorpusEncoder
from toktui.engine.encoding.options import Delimiter, DelimiterPair
from toktui.engine.encoding.writer import Slot
from toktui.engine.passes.reading import Consume, Pass
from toktui.engine.sources import Corpus, Limits, LocatedBatch
from toktui.engine.sources.detection import detect
from toktui.engine.sources.streams import Stream
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core


class Sink(Protocol):
    tokens: int

    def reserve(self, ids: bytes, ends: Sequence[int] = ()) -> list[Slot]:
        """Called in reading order, one batch at a time."""

    def write(self, slots: Sequence[Slot]) -> None:
        """Called from many threads, in any order."""


class TokenCounter:
    """A sink that keeps only the number of ids."""

    def __init__(self, width: int) -> None:
        self.tokens, self._width = 0, width

    def reserve(self, ids: bytes, ends: Sequence[int] = ()) -> list[Slot]:
        self.tokens += len(ids) // self._width
        return []

    def write(self, slots: Sequence[Slot]) -> None:
        pass


@dataclass
class Outcome:
    """What there is to say of some encoding, apart from its ids."""

    dropped: int = 0
    """Characters that the tokenizer lacks."""

    def add(self, other: "Outcome") -> None:
        self.dropped += other.dropped


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """All that decides the ids, as a value that can be sent to another machine."""

    vocabulary: Vocabulary
    delimiter: Delimiter | None
    width: Width
    skip_unknown: bool
    limits: Limits
    indexed: bool
    """Whether the sink needs to know where documents end."""

    def pass_over(self, corpus: Corpus, context: Context, threads: int) -> Pass:
        return Pass(corpus, self.vocabulary.splitter, context, self.limits, threads, ordered=True)


class BatchEncoder:
    """Keeps its word caches warm from one pass to the next."""

    def __init__(self, encoding: Encoding, context: Context) -> None:
        self.encoding, self._stop = encoding, context.stop
        vocabulary, delimiter = encoding.vocabulary, encoding.delimiter
        self._relies_on_separator = delimiter is not None and delimiter.position == "separator"
        self._encoder: _core.CorpusEncoder | LibraryCorpusEncoder
        if vocabulary.runs_in_core:
            self._encoder = vocabulary.corpus_encoder(
                delimiter=delimiter.id if delimiter else None,
                position=delimiter.position if delimiter else "before",
                end_delimiter=delimiter.end_id if isinstance(delimiter, DelimiterPair) else None,
                skip_unknown=encoding.skip_unknown,
            )
        else:
            self._encoder = LibraryCorpusEncoder(vocabulary, delimiter)

    def into(self, sink: Sink, outcome: Outcome, corpus: Corpus) -> Consume:
        """The function for an ordered pass over `corpus`."""
        is_open = False  # the last document has ended, and no separator has followed it

        def consume(located: LocatedBatch) -> None:
            nonlocal is_open
            batch, width = located.batch, self.encoding.width
            ids, dropped, lengths = self._encoder.encode_documents(batch, width, self._stop)
            ends = _ends(lengths, batch) if self.encoding.indexed else ()
            with located.turn():
                slots = sink.reserve(ids, ends)
                outcome.dropped += dropped
                if self._relies_on_separator and not corpus.rereadable and len(batch):
                    _refuse_unmarked(located, follows_open=is_open)
                    is_open = len(batch) > batch.separators + batch.unfinished
            sink.write(slots)

        return consume


def _refuse_unmarked(located: LocatedBatch, *, follows_open: bool) -> None:
    """A pipe cannot be looked at beforehand, and may turn out to hold rows or an archive."""
    if follows_open or len(located.batch) > 1 + located.batch.separators:
        cause = f"No separator divides the documents near {located.locate(0)}."
        remedy = "Pass --delimiter-position before to mark every document."
        raise UsageError(cause, remedy, "delimiter_position")


def _ends(lengths: bytes, batch: _core.Batch) -> list[int]:
    """After how many of a batch's ids each document ends. The last may go on in the next batch."""
    return list(accumulate(struct.unpack_from(f"<{len(batch) - batch.unfinished}Q", lengths)))


def is_separated(corpus: Corpus, context: Context) -> bool:
    """Whether only the text separator ends a document, which is so in one file of plain text.

    With several files, their ends must be marked too, whatever any of them contains.
    """
    options = corpus.options
    if len(corpus.files) != 1:
        return False
    if not corpus.rereadable:  # a look would use the pipe up
        return options.input_format in ("auto", "text")
    with closing(Stream(corpus.files[0], context.check, options.encoding)) as stream:
        return detect(stream, options).kind == "text"
