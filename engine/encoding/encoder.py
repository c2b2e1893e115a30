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

MARK_EVERY_DOCUMENT = "Pass --delimiter-position before to mark every document."

_FILES_EXAMINED = 8
_BYTES_EXAMINED = 2**20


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
    unmarked: str | None = None
    """The first complaint that two documents have no separator between them."""

    def add(self, other: "Outcome") -> None:
        self.dropped += other.dropped
        self.unmarked = self.unmarked or other.unmarked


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
        self._separator = b""
        """The separator's id as it is stored, if documents are expected to have it between."""
        if delimiter and delimiter.position == "separator":
            self._separator = delimiter.id.to_bytes(encoding.width, "little")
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
        is_open = False  # the ids so far do not end in the separator

        def consume(located: LocatedBatch) -> None:
            nonlocal is_open
            batch, width = located.batch, self.encoding.width
            ids, dropped, lengths = self._encoder.encode_documents(batch, width, self._stop)
            ends = _ends(lengths, batch) if self.encoding.indexed else ()
            with located.turn():
                slots = sink.reserve(ids, ends)
                outcome.dropped += dropped
                if self._separator and ids and not outcome.unmarked:
                    outcome.unmarked = self._unmarked(located, ids, corpus, follows_open=is_open)
                    is_open = not ids.endswith(self._separator)
            sink.write(slots)

        return consume

    def _unmarked(
        self, located: LocatedBatch, ids: bytes, corpus: Corpus, *, follows_open: bool
    ) -> str | None:
        """Catch what `is_separated` cannot: it sees only the beginnings of a few files."""
        batch = located.batch
        inside = len(batch) > 1 + batch.separators
        at_start = follows_open and not batch.continues and not ids.startswith(self._separator)
        if not (inside or at_start):
            return None
        cause = f"No separator divides the documents near {located.locate(0)}."
        if inside and not corpus.rereadable and not batch.separators:
            raise UsageError(cause, MARK_EVERY_DOCUMENT, "delimiter_position")
        return cause


def _ends(lengths: bytes, batch: _core.Batch) -> list[int]:
    """After how many of a batch's ids each document ends. The last may go on in the next batch."""
    return list(accumulate(struct.unpack_from(f"<{len(batch) - batch.unfinished}Q", lengths)))


def is_separated(corpus: Corpus, context: Context) -> bool:
    """Whether it is the text separator that divides the documents, rather than rows or files."""
    options = corpus.options
    if not corpus.rereadable:  # a look would use the pipe up
        return options.input_format in ("auto", "text")
    found = len(corpus.files) == 1
    for file in dict.fromkeys(corpus.files[:_FILES_EXAMINED] + corpus.files[-1:]):
        with closing(Stream(file, context.check, options.encoding)) as stream:
            if detect(stream, options).kind != "text":
                return False
            found = found or options.separator in stream.text.peek(_BYTES_EXAMINED)
    return found
