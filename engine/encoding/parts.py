"""Encodes one part of a corpus into a sink. It knows nothing of files, so it can run anywhere."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Protocol

from toktui.engine.base.context import Context
from toktui.engine.base.errors import UsageError
from toktui.engine.encoding.layout import Width
from toktui.engine.encoding.options import Delimiter
from toktui.engine.sources import Corpus, Finding, Limits, Piece, Reader, ReadReport, usable_threads
from toktui.engine.sources.detection import detect
from toktui.engine.sources.streams import Stream
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_FILES_EXAMINED = 8
_BYTES_EXAMINED = 2**20


class Sink(Protocol):
    def reserve(self, ids: bytes) -> int:
        """Called in reading order, one piece at a time."""

    def write(self, position: int, ids: bytes) -> None:
        """Called from many threads, in any order."""


@dataclass(frozen=True)
class PartResult:
    read: ReadReport = field(default_factory=ReadReport)
    dropped: int = 0
    findings: tuple[Finding, ...] = ()

    def __add__(self, other: "PartResult") -> "PartResult":
        findings = self.findings + other.findings
        return PartResult(self.read + other.read, self.dropped + other.dropped, findings)


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """All that decides a part's ids, as a value that can be sent to another machine."""

    vocabulary: Vocabulary
    delimiter: Delimiter | None
    width: Width
    skip_unknown: bool
    limits: Limits


class PartEncoder:
    """Keeps its word caches warm from one part to the next."""

    def __init__(self, encoding: Encoding, context: Context, threads: int = 0) -> None:
        self._encoding, self._context, self._threads = encoding, context, usable_threads(threads)
        delimiter = encoding.delimiter
        self._separator = b""
        """The separator's id as it is stored, while documents are expected to have it between."""
        if delimiter and delimiter.position == "separator":
            self._separator = delimiter.id.to_bytes(encoding.width, "little")
        self._encoder = _core.CorpusEncoder(
            encoding.vocabulary.encoder,
            delimiter=delimiter.id if delimiter else None,
            position=delimiter.position if delimiter else "before",
            skip_unknown=encoding.skip_unknown,
        )

    def encode(
        self, part: Corpus, sink: Sink, watch: Callable[[Callable[[], ReadReport]], object] = id
    ) -> PartResult:
        """`watch` is handed a function that reports on the reading so far."""
        encoding, dropped, is_open = self._encoding, 0, False

        def consume(piece: Piece) -> None:
            nonlocal dropped, is_open
            ids, unknown = self._encoder.encode(piece.batch, encoding.width, self._context.stop)
            with piece.turn():
                position = sink.reserve(ids)
                dropped += unknown
                if self._separator and ids:
                    self._check_marked(piece, ids, part, follows_open=is_open)
                    is_open = not ids.endswith(self._separator)
            sink.write(position, ids)

        with Reader(
            part,
            encoding.vocabulary.splitter,
            self._context,
            encoding.limits,
            self._threads,
            ordered=True,
            allow_empty=True,
            quiet=True,
        ) as reader:
            watch(reader.report)
            read = reader.run(consume)
        return PartResult(read, dropped, tuple(reader.tally.findings.all()))

    def _check_marked(self, piece: Piece, ids: bytes, part: Corpus, *, follows_open: bool) -> None:
        """`is_separated` sees only some of the files, none of their ends, and nothing of a pipe.

        `follows_open`: the ids before these do not end in the separator.
        """
        batch = piece.batch
        inside = len(batch) > 1 + batch.separators
        at_start = follows_open and not batch.continues and not ids.startswith(self._separator)
        if not (inside or at_start):
            return
        cause = f"No separator divides the documents near {piece.locate(0)}."
        remedy = "Pass --delimiter-position before to mark every document."
        if inside and not part.rereadable and not batch.separators:
            raise UsageError(cause, remedy, "delimiter_position")
        self._separator = b""  # once is enough
        self._context.warn(f"{cause} {remedy}")


def is_separated(corpus: Corpus, context: Context) -> bool:
    """Whether it is the text separator that divides the documents, rather than rows or files."""
    options = corpus.options
    if not corpus.rereadable:  # a look would use the pipe up
        return options.input_format in ("auto", "text")
    found = len(corpus.files) == 1
    for file in dict.fromkeys(corpus.files[:_FILES_EXAMINED] + corpus.files[-1:]):
        with closing(Stream(file, context.check)) as stream:
            if detect(stream, options).kind != "text":
                return False
            found = found or options.separator in stream.text.peek(_BYTES_EXAMINED)
    return found
