"""The rows of a CSV file, as Arrow record batches whose columns are called "0", "1" and so on.

pyarrow's streaming reader parses them. It cannot name a faulty line, grow to a long row, drop the
spaces after delimiters or be interrupted on a silent pipe, so there `csv` carries on from it.
"""

import csv
import io
import os
import re
import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import plural
from toktui.engine.sources.files.storage import HEAD_BYTES
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds.csv_header import Header, as_lines
from toktui.engine.sources.kinds.tasks import LONGEST_ROW, ReadSetup, too_long

_BLOCK_BYTES = 1 << 19  # pyarrow reads 32 blocks ahead
_OVERLAP_BYTES = 1 << 13
_MOST_ROWS = 1 << 14


class Rows:
    def __init__(self, stream: Stream, header: Header, header_end: int, setup: ReadSetup) -> None:
        self._stream, self._header, self._setup = stream, header, setup
        self._header_end = header_end
        self._names = [str(index) for index in range(len(header.names))]
        self.malformed = 0

    def __iter__(self) -> Generator[tuple[Any, int], None, None]:
        """Each record batch, and the stored bytes that it stands for."""
        given = 0
        # With one column, pyarrow would take a line of spaces for a row.
        if self._stream.file.size and len(self._names) > 1 and not self._header.dialect.padded:
            with suppress(_HandOver), closing(self._by_pyarrow()) as batches:
                for records, stored_bytes in batches:
                    given += records.num_rows
                    yield records, stored_bytes
                return
        yield from self._by_csv_module(given)

    def _by_pyarrow(self) -> Generator[tuple[Any, int], None, None]:
        import pyarrow
        from pyarrow import csv as arrow_csv

        dialect, stream = self._header.dialect, self._stream
        with _Blocks(stream, self._header, self._header_end) as blocks:
            try:
                for records in arrow_csv.open_csv(
                    blocks,
                    arrow_csv.ReadOptions(
                        column_names=self._names, block_size=2 * _BLOCK_BYTES, use_threads=False
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=dialect.delimiter,
                        quote_char='"' if dialect.quoting else False,
                        newlines_in_values=True,
                    ),
                    arrow_csv.ConvertOptions(
                        column_types=dict.fromkeys(self._names, pyarrow.large_binary()),
                        null_values=[""],
                        strings_can_be_null=True,
                    ),
                ):
                    last = (records.num_rows and records.columns[-1][-1].as_py()) or b""
                    if last == blocks.end_mark:
                        records = records.slice(0, records.num_rows - 1)
                    elif blocks.end_mark in last:  # a quote was never closed
                        raise _HandOver
                    yield records, stream.stored_progress(blocks.stream.stored.offset)
            except pyarrow.ArrowInvalid:
                raise _HandOver from None

    def _by_csv_module(self, given: int) -> Iterator[tuple[Any, int]]:
        rows: list[list[str]] = []
        text = self._stream.text
        start = text.offset
        for number, fields in enumerate(self._checked_rows()):
            if number < given:
                start = text.offset
                continue
            rows.append(fields)
            if text.offset - start >= self._setup.batch_bytes or len(rows) >= _MOST_ROWS:
                yield self._as_records(rows)
                rows, start = [], text.offset
        if rows:
            yield self._as_records(rows)

    def _as_records(self, rows: list[list[str]]) -> tuple[Any, int]:
        import pyarrow

        columns = [
            pyarrow.array([field.encode("latin-1") or None for field in fields], "large_binary")
            for fields in zip(*rows, strict=True)
        ]
        return pyarrow.record_batch(columns, self._names), self._stream.stored_progress()

    def _checked_rows(self) -> Iterator[list[str]]:
        self._stream.text.read(self._header_end - self._stream.text.offset)
        lines = _Lines(self._stream, self._header.lines, self._setup)
        reader, width = self._header.dialect.reader(lines), len(self._names)
        while True:
            lines.begin_row()
            try:
                fields = next(reader)
            except StopIteration:
                return
            except csv.Error:
                problem = "a quoted field is not closed where it ends"
                self._pass_over(lines, problem, "--no-quotes, if quotes are mere text")
                lines.take_back_all_but_first()
                continue
            if len(fields) == width and (width > 1 or lines.row[0].strip(" \t\r\n")):
                yield fields
            elif "".join(fields).strip():
                problem = f"a row has {plural(len(fields), 'field')}, but the header has {width}"
                self._pass_over(lines, problem, "--input-format text")

    def _pass_over(self, lines: "_Lines", problem: str, flag: str) -> None:
        if self._setup.options.on_error != "skip":
            remedy = f"Mend it, or pass --on-error skip or {flag}."
            raise ToktuiError(f"{lines.where}: {problem}.", remedy)
        self.malformed += 1


class _HandOver(Exception):
    """pyarrow cannot go on, or would misread what follows."""


class _Blocks(io.RawIOBase):
    """The text for pyarrow, which reads on a thread of its own. A row of `end_mark`s closes it."""

    def __init__(self, original: Stream, header: Header, header_end: int) -> None:
        self._lock = threading.Lock()
        self.stream = Stream(original.file, original.check, original.encoding)
        self.stream.text.read(header_end - self.stream.text.offset)
        self.end_mark = os.urandom(16).hex().encode()
        delimiter = header.dialect.delimiter.encode()
        self._before = b"\n"  # pyarrow would strip a leading U+FEFF
        self._last_row = b"\n" + delimiter.join([self.end_mark] * len(header.names))
        # A field that goes on after its closing quote, which pyarrow would read without its quotes.
        edge = re.escape(delimiter) + rb"\r\n"
        stray_quote = rb'"(?<![^%b]")[^"%b][^"]*"[^"%b]' % (edge, edge, edge)
        self._stray_quote = re.compile(stray_quote) if header.dialect.quoting else None
        self._is_first = True

    def read(self, _length: int = -1, /) -> bytes:
        with self._lock:
            if self.closed:
                return b""
            text = self.stream.text
            ahead = self._before + text.peek(_BLOCK_BYTES + _OVERLAP_BYTES)
            if self._stray_quote and self._stray_quote.search(ahead, 1):
                raise _HandOver
            if len(ahead) <= _BLOCK_BYTES:
                length, last_row, self._last_row = len(ahead) - 1, self._last_row, b""
            else:
                # pyarrow drops a "\n" that follows a block's last "\r", even within quotes.
                length, last_row = len(ahead[1 : _BLOCK_BYTES + 1].rstrip(b"\r")), b""
                if not length:
                    raise _HandOver
            text.drop(length)
            block = ahead[not self._is_first : length + 1]
            self._before, self._is_first = block[-1:] or b"\n", False
            return block + last_row

    def readable(self) -> bool:
        return True

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.stream.close()
            self.close()


class _Lines:
    """Lines for `csv`. It keeps those of the current row, to name them or to try them again."""

    def __init__(self, stream: Stream, lines_before: int, setup: ReadSetup) -> None:
        self._stream, self._setup = stream, setup
        self._ahead: deque[str] = deque()
        self._lines_before, self._row_bytes = lines_before, 0
        self.row: list[str] = []
        is_limited = setup.max_row_bytes < LONGEST_ROW  # `csv` takes four bytes a character
        self._longest_row = setup.max_row_bytes // 3 if is_limited else LONGEST_ROW

    @property
    def where(self) -> str:
        return f"{self._stream.file.name}, line {self._lines_before + 1}"

    def begin_row(self) -> None:
        self._lines_before += len(self.row)
        self.row, self._row_bytes = [], 0

    def take_back_all_but_first(self) -> None:
        self._ahead.extendleft(reversed(self.row[1:]))
        del self.row[1:]

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if not self._ahead and not self._read_on():
            raise StopIteration
        self.row.append(line := self._ahead.popleft())
        self._row_bytes += len(line)
        return line

    def _read_on(self) -> bool:
        text, length = self._stream.text, HEAD_BYTES
        while True:
            self._setup.check()
            data = text.peek(length)
            # A last "\r" may be the first half of a line end.
            end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            if self._row_bytes + len(data) * (not end) > self._longest_row:
                raise too_long(self.where, "a row", self._longest_row)
            if end or len(data) < length:
                self._ahead += as_lines(text.read(end or len(data)))
                return bool(data)
            length *= 2
