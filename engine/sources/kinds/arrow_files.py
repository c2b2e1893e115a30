"""Reads Arrow files: the streams that Hugging Face's `datasets` saves, and Feather files."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds.arrow_rows import describe_columns, schedule_rows
from toktui.engine.sources.kinds.columns import KeyPath
from toktui.engine.sources.kinds.kind import FileKind, OpenedFile
from toktui.engine.sources.kinds.tasks import ReadSetup, Schedule, too_long

_FILE_MAGIC = b"ARROW1\0\0"
_STREAM_MAGIC = b"\xff\xff\xff\xff"
_OLD_FEATHER = b"FEA1"
_LONGEST_FOOTER = 1 << 28


class _BoundedInput(io.RawIOBase):
    """A file for pyarrow that refuses a read of over `max_row_bytes`.

    pyarrow fetches each record batch in one read, so this limits the size of a record batch.
    """

    def __init__(self, stream: Stream, max_row_bytes: int) -> None:
        self._stream, self._limit = stream, max_row_bytes

    def read(self, length: int = -1, /) -> bytes:
        if length > self._limit:
            raise too_long(self._stream.file.name, "a record batch", self._limit)
        return self._stream.unpacked.read(length)

    def readable(self) -> bool:
        return True


class _ArrowFile:
    """An Arrow file. It is read from front to back, so it may be a pipe or compressed."""

    def __init__(self, stream: Stream, max_row_bytes: int) -> None:
        import pyarrow

        self._stream = stream
        if stream.head.startswith(_OLD_FEATHER):
            cause = f"{stream.file.name} is in version 1 of Feather."
            raise ToktuiError(cause, "Write it again with a current pyarrow, or as Parquet.")
        self._has_footer = stream.head.startswith(_FILE_MAGIC)
        start = stream.head.find(_STREAM_MAGIC, 0, 68)  # writers pad the magic number differently
        if start < 0 or (start and not self._has_footer):
            raise self._damaged("it does not begin as one")
        stream.unpacked.drop(start)
        with self._explained():
            self._reader = pyarrow.ipc.open_stream(_BoundedInput(stream, max_row_bytes))
        self._read_ahead: list[Any] = []
        self.columns = describe_columns(self._reader.schema, self._first_rows)

    def schedule(self, paths: Sequence[KeyPath], setup: ReadSetup) -> Schedule:
        stream, row = self._stream, 0
        while (records := self._read_ahead.pop() if self._read_ahead else self._next()) is not None:
            yield from schedule_rows(
                records, paths, stream.file, row, stream.stored_progress(), setup
            )
            row += records.num_rows
        if self._has_footer and not stream.unpacked.read(_LONGEST_FOOTER).endswith(
            _FILE_MAGIC.rstrip(b"\0")
        ):
            raise self._damaged("its footer is missing")

    def _first_rows(self) -> Any:
        if (records := self._next()) is None:
            return self._reader.schema.empty_table()
        self._read_ahead.append(records)
        return records

    def _next(self) -> Any:
        with self._explained():
            records = next(iter(self._reader), None)
            if records is not None:
                _check_offsets(records)
        return records

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import pyarrow

        try:
            yield
        except MemoryError:
            raise
        except (OSError, UnicodeDecodeError, pyarrow.ArrowException) as error:
            raise self._damaged(" ".join(str(error).split())[:200]) from error

    def _damaged(self, reason: str) -> ToktuiError:
        cause = f"{self._stream.file.name} is cut off, damaged or not an Arrow file ({reason})."
        return ToktuiError(cause, "Download or write it again.")


def _check_offsets(records: Any) -> None:
    """Validate a record batch, since pyarrow would crash on wrong offsets.

    Invalid UTF-8 is let through, for the core to mend.
    """
    import pyarrow

    as_bytes = {"string": pyarrow.binary(), "large_string": pyarrow.large_binary()}
    records.validate()
    for column in records.columns:
        binary = as_bytes.get(str(column.type))
        (column.view(binary) if binary else column).validate(full=True)


def _has_magic(stream: Stream, is_expected: bool) -> bool:
    """Whether the file begins as an Arrow file does or, if `is_expected`, as an Arrow stream.

    A stream begins with only four 0xFF bytes, which any binary file in a folder might have.
    """
    head = stream.head
    return head.startswith(_FILE_MAGIC) or (is_expected and head.startswith(_STREAM_MAGIC))


def _open(stream: Stream, _options: ReadOptions, max_row_bytes: int) -> OpenedFile:
    file = _ArrowFile(stream, max_row_bytes)
    return OpenedFile("arrow", file.schedule, file.columns)


ARROW = FileKind(name="arrow", suffixes=(".arrow", ".feather"), open=_open, has_magic=_has_magic)
