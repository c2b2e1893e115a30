"""Parquet: each task decodes one or more row groups, so that all threads can work on a file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.files import remote
from toktui.engine.sources.files.storage import CHUNK_BYTES, Check, open_file
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds.arrow_rows import describe_columns, read_rows, sample_rows
from toktui.engine.sources.kinds.columns import KeyPath
from toktui.engine.sources.kinds.kind import FileKind, OpenedFile
from toktui.engine.sources.kinds.not_text import has_binary_bytes
from toktui.engine.sources.kinds.tasks import ReadSetup, Schedule, TaskResult, too_long

MAGIC = b"PAR1"

# A row group larger than either of these is decoded in slices. Rows are limited as well as bytes,
# because a dictionary-encoded group looks much smaller than it is.
_WHOLE_BATCHES = 8
_WHOLE_ROWS = 1 << 14


@dataclass
class _RowGroups:
    """Consecutive row groups that make one task."""

    indices: list[int]
    first_row: int
    rows: int = 0
    text_bytes: int = 0


class _ParquetFile:
    """A Parquet file. `copy` is a temporary copy of an archive's member, for one thread only."""

    def __init__(
        self, file: SourceFile, check: Check, max_row_bytes: int, copy: IO[bytes] | None = None
    ) -> None:
        self._max_row_bytes = max_row_bytes
        self._file, self._check, self._copy = file, check, copy
        self._metadata: Any = None
        with self._open() as parquet:
            self._metadata, self._schema = parquet.metadata, parquet.schema_arrow
        self.columns = describe_columns(self._schema, self._first_rows)

    def schedule(self, paths: Sequence[KeyPath], setup: ReadSetup) -> Schedule:
        for groups in self._row_groups(paths, setup):
            is_large = groups.text_bytes > _WHOLE_BATCHES * setup.batch_bytes
            if is_large or groups.rows > _WHOLE_ROWS or self._copy:
                yield self._schedule_slices(groups, paths, setup)
            else:
                yield partial(self._read_whole, groups, paths, setup)

    def _first_rows(self) -> Any:
        names = _names(self.columns.plain + self.columns.nested)
        metadata = self._metadata
        groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
        group = next((group for group in groups if group.num_rows), None)
        if group is None:
            return self._schema.empty_table()
        size = sum(group.column(leaf).total_uncompressed_size for leaf in self._leaves(names))
        if size > group.num_rows * self._max_row_bytes:
            raise too_long(f"{self._file.name}, from row 1", "a row", self._max_row_bytes)
        with self._open(buffer_size=CHUNK_BYTES) as parquet:
            rows = sample_rows(group.num_rows, size)
            return next(parquet.iter_batches(rows, columns=names, use_threads=False))

    def _leaves(self, names: Sequence[str]) -> list[int]:
        """The indices of the leaves that make up the named columns.

        Parquet stores each field of a nested column as a column of its own, called a leaf.
        """
        schema, prefixes = self._metadata.schema, tuple(f"{name}." for name in names)
        leaves = range(self._metadata.num_columns)
        return [leaf for leaf in leaves if f"{schema.column(leaf).path}.".startswith(prefixes)]

    def _row_groups(self, paths: Sequence[KeyPath], setup: ReadSetup) -> Iterator[_RowGroups]:
        metadata, file = self._metadata, self._file
        leaves = self._leaves(_names(paths))
        groups, row = None, 0
        for index in range(metadata.num_row_groups):
            group = metadata.row_group(index)
            if group.num_rows and (file.is_whole or file.start <= self._position(row) < file.end):
                text_bytes = sum(group.column(leaf).total_uncompressed_size for leaf in leaves)
                if text_bytes > group.num_rows * setup.max_row_bytes:
                    raise too_long(f"{file.name}, from row {row + 1}", "a row", setup.max_row_bytes)
                groups = groups or _RowGroups([], row)
                groups.indices.append(index)
                groups.rows += group.num_rows
                groups.text_bytes += text_bytes
                if 8 * groups.text_bytes >= setup.batch_bytes or 8 * groups.rows >= _WHOLE_ROWS:
                    yield groups
                    groups = None
            row += group.num_rows
        if groups:
            yield groups

    def _position(self, row: int) -> int:
        """The offset that a row would have in the file if all the rows were of one size.

        When the file is divided into ranges of bytes, this decides which range reads the row.
        """
        return int((self._file.size or 0) * row // self._metadata.num_rows)

    def _read_whole(
        self, groups: _RowGroups, paths: Sequence[KeyPath], setup: ReadSetup
    ) -> TaskResult:
        with self._open() as parquet:
            table = parquet.read_row_groups(groups.indices, _names(paths), use_threads=False)
        return self._read(table, paths, groups.first_row, setup)

    def _schedule_slices(
        self, groups: _RowGroups, paths: Sequence[KeyPath], setup: ReadSetup
    ) -> Schedule:
        rows = groups.rows * setup.batch_bytes // max(groups.text_bytes, 1) + 1
        row = groups.first_row
        with self._open(buffer_size=CHUNK_BYTES) as parquet:
            for records in parquet.iter_batches(
                min(rows, _WHOLE_ROWS // 2), groups.indices, _names(paths), use_threads=False
            ):
                yield partial(self._read, records, paths, row, setup)
                row += records.num_rows

    def _read(self, table: Any, paths: Sequence[KeyPath], row: int, setup: ReadSetup) -> TaskResult:
        stored_bytes = self._position(row + table.num_rows) - self._position(row)
        return read_rows(table, paths, self._file, row, stored_bytes, setup)

    @contextmanager
    def _open(self, buffer_size: int = 0) -> Iterator[Any]:
        import pyarrow
        from pyarrow.parquet import ParquetFile

        with self._open_bytes() as source:
            try:
                yield ParquetFile(
                    source,
                    metadata=self._metadata,
                    buffer_size=buffer_size,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
            except MemoryError:
                raise
            except (OSError, UnicodeDecodeError, pyarrow.ArrowException) as error:
                reason = " ".join(str(error).split()).split(". ")[0].rstrip(".")
                cause = f"{self._file.name} is cut off, damaged or not Parquet ({reason})."
                raise ToktuiError(cause, "Download or write it again.") from error

    @contextmanager
    def _open_bytes(self) -> Iterator[Any]:
        import pyarrow

        if self._copy:
            yield self._copy
            return
        with open_file(self._file, self._check) as handle:
            if remote.is_remote(self._file.path) or not self._file.path.isprintable():
                yield handle
            else:
                with pyarrow.OSFile(self._file.path) as native:  # reads without the GIL
                    yield native


def _names(paths: Sequence[KeyPath]) -> list[str]:
    return list(dict.fromkeys(path[0] for path in paths))


def _has_magic(stream: Stream, _is_expected: bool) -> bool:
    """Whether "PAR1" and then binary bytes begin the file. A text could begin with "PAR1" too."""
    head = stream.head
    return head.startswith(MAGIC) and (head[4:5] == b"\x15" or has_binary_bytes(head))


def _open(stream: Stream, _options: ReadOptions, max_row_bytes: int) -> OpenedFile:
    file, copy = stream.file, None
    if file.in_archive:  # Parquet's index comes last, so it cannot be read from front to back
        copy = stream.copy_to_disk()
    elif file.size is None or stream.codec:
        cause = f"Parquet cannot be read through a pipe or packed again, as {file.name} is."
        raise ToktuiError(cause, "Give the .parquet file itself.")
    parquet = _ParquetFile(file, stream.check, max_row_bytes, copy)
    if not parquet.columns.names:  # which is how pandas saves an empty data frame
        return OpenedFile("parquet", remark=None if file.in_folder else "empty")
    return OpenedFile("parquet", parquet.schedule, parquet.columns, is_divisible=True)


PARQUET = FileKind(name="parquet", suffixes=(".parquet",), open=_open, has_magic=_has_magic)
