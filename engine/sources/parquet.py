"""Parquet: row groups, decoded by whichever thread takes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.sources import remote
from toktui.engine.sources.arrow import holds_strings, load_column
from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.storage import CHUNK_BYTES, Check, open_file
from toktui.engine.sources.tables import Columns
from toktui.engine.sources.tasks import ReadSetup, Schedule, TaskResult

MAGIC = b"PAR1"

# Larger row groups are decoded in slices. Rows count too, as a dictionary hides a group's size.
_WHOLE_BATCHES = 8
_WHOLE_ROWS = 1 << 14


@dataclass
class _Run:
    """Consecutive row groups that make one task."""

    groups: list[int]
    first_row: int
    rows: int = 0
    text_bytes: int = 0


class ParquetSource:
    def __init__(self, file: SourceFile, check: Check) -> None:
        self._file, self._check = file, check
        self._metadata: Any = None
        with self._open() as parquet:
            self._metadata = parquet.metadata
            fields = list(parquet.schema_arrow)
        strings = [field for field in fields if holds_strings(field.type)]
        # Bytes are as likely an image as a text, so they are read only when named.
        self.columns = Columns(
            tuple(field.name for field in fields),
            tuple(field.name for field in strings),
            tuple(field.name for field in strings if "string" not in str(field.type)),
        )

    def schedule(self, column: str, setup: ReadSetup) -> Schedule:
        for run in self._runs(column, setup.batch_bytes):
            if run.text_bytes > _WHOLE_BATCHES * setup.batch_bytes or run.rows > _WHOLE_ROWS:
                yield self._schedule_slices(run, column, setup)
            else:
                yield partial(self._load_whole, run, column, setup)

    def _runs(self, column: str, batch_bytes: int) -> Iterator[_Run]:
        metadata = self._metadata
        leaves = [metadata.schema.column(leaf).path for leaf in range(metadata.num_columns)]
        leaf = leaves.index(column)
        run, row = None, 0
        for index in range(metadata.num_row_groups):
            group = metadata.row_group(index)
            if group.num_rows and self._file.start <= self._position(row) < self._file.end:
                run = run or _Run([], row)
                run.groups.append(index)
                run.rows += group.num_rows
                run.text_bytes += group.column(leaf).total_uncompressed_size
                if 8 * run.text_bytes >= batch_bytes or 8 * run.rows >= _WHOLE_ROWS:
                    yield run
                    run = None
            row += group.num_rows
        if run:
            yield run

    def _position(self, row: int) -> int:
        """Where a row would be stored if all were of one size."""
        return int((self._file.size or 0) * row // self._metadata.num_rows)

    def _load_whole(self, run: _Run, column: str, setup: ReadSetup) -> TaskResult:
        with self._open() as parquet:
            table = parquet.read_row_groups(run.groups, [column], use_threads=False)
        return self._load(table.column(column), run.first_row, setup)

    def _schedule_slices(self, run: _Run, column: str, setup: ReadSetup) -> Schedule:
        rows = min(run.rows * setup.batch_bytes // max(run.text_bytes, 1) + 1, _WHOLE_ROWS // 2)
        row = run.first_row
        with self._open(buffer_size=CHUNK_BYTES) as parquet:
            for records in parquet.iter_batches(rows, run.groups, [column], use_threads=False):
                yield partial(self._load, records.column(column), row, setup)
                row += records.num_rows

    def _load(self, column: Any, first_row: int, setup: ReadSetup) -> TaskResult:
        return load_column(
            column,
            self._file.name,
            lambda row: f"row {first_row + row + 1}",
            position=first_row,
            stored_bytes=self._position(first_row + len(column)) - self._position(first_row),
            setup=setup,
        )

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

        with open_file(self._file, self._check) as handle:
            if remote.is_remote(self._file.path) or not self._file.path.isprintable():
                yield handle
            else:
                with pyarrow.OSFile(self._file.path) as native:  # reads without the GIL
                    yield native
