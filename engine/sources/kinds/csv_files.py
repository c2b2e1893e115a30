"""CSV and TSV as tables of documents."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import plural
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.files.storage import CHUNK_BYTES
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds import csv_header as csv_dialect
from toktui.engine.sources.kinds.arrow_rows import read_rows
from toktui.engine.sources.kinds.columns import MANY_ROWS, Columns, KeyPath
from toktui.engine.sources.kinds.csv_rows import Rows
from toktui.engine.sources.kinds.tasks import ReadSetup, Schedule, TaskResult, ready
from toktui.engine.sources.report import Finding


class DelimitedSource:
    """Learns the dialect and the columns from the first rows."""

    def __init__(self, stream: Stream, options: ReadOptions, *, tabs: bool) -> None:
        self._stream, self._wanted = stream, options.text_column
        head = stream.text.peek(CHUNK_BYTES)
        lines, is_whole_file = csv_dialect.as_lines(head), len(head) < CHUNK_BYTES
        header = csv_dialect.find_header(
            lines, self._wanted, tabs=tabs, quoting=not options.no_quotes
        )
        self._header_end = stream.text.offset + sum(map(len, lines[: header.lines]))
        body = lines[header.lines : None if is_whole_file else -1]
        self._is_unquoted = csv_dialect.quotes_are_text(body, header, is_whole_file=is_whole_file)
        if self._is_unquoted:
            header = replace(header, dialect=replace(header.dialect, quoting=False))
        self._header, self._rows = header, csv_dialect.first_rows(body, header.dialect)
        self._is_numeric = [
            all(csv_dialect.is_number(row[index]) for row in self._rows if index < len(row))
            for index in range(len(header.names))
        ]
        paths = tuple((name,) for name in header.names)
        plain = (path for path, numeric in zip(paths, self._is_numeric, strict=True) if not numeric)
        self.columns = Columns(header.names, paths, tuple(plain), (), self._first_rows)

    def _first_rows(self) -> list[dict[str, str]]:
        rows = map(csv_dialect.decoded, self._rows)
        return [dict(zip(self._header.names, row, strict=False)) for row in rows]

    def is_table(self) -> bool:
        """Whether it has the text column, or rows of one width that are many or have one text."""
        if self._header.is_stated:
            return not self._header.in_doubt
        widths = {len(self._header.names), *map(len, self._rows)}
        if len(widths) > 1 or widths == {1}:
            return False
        has_many = len(self._rows) >= MANY_ROWS and bool(self.columns.plain)
        return has_many or self.columns.find(self._wanted) is not None

    def schedule(self, paths: Sequence[KeyPath], setup: ReadSetup) -> Schedule:
        name, header = self._stream.file.name, self._header
        if header.in_doubt:
            cause = f"{name} may have its header in line {header.lines}, or in its first row."
            raise ToktuiError(cause, "Remove the rows above the header, or pass --text-column.")
        findings = [Finding("unquoted", name)] if self._is_unquoted else []
        if header.rows_above:
            findings.append(Finding("title", name, detail=plural(header.rows_above, "row")))
        yield ready(TaskResult(findings=tuple(findings)))
        numbered = [(str(header.names.index(path[0])),) for path in paths]
        rows, row = Rows(self._stream, header, self._header_end, setup), 0
        with closing(iter(rows)) as batches:
            for records, stored_bytes in batches:
                yield partial(self._read, records, numbered, row, stored_bytes, setup)
                row += records.num_rows
        if rows.malformed:
            yield ready(TaskResult(findings=(Finding("malformed", name, rows.malformed),)))

    def _read(
        self, records: Any, paths: Sequence[KeyPath], row: int, stored_bytes: int, setup: ReadSetup
    ) -> TaskResult:
        file = self._stream.file
        result = read_rows(records, paths, file, row, stored_bytes, setup)
        if not self._header.dialect.quoting or len(self._header.names) == 1:
            return result
        swallowing = [
            Finding("swallowed", file.name, len(found), f"first at row {first}", first)
            for column in range(records.num_columns)
            if (found := self._swallowing_rows(records, column)) and (first := row + found[0] + 1)
        ]
        return replace(result, findings=(*result.findings, *swallowing))

    def _swallowing_rows(self, records: Any, column: int) -> list[int]:
        """Those whose field in `column` would, but for its quotes, be rows of the full width."""
        from pyarrow import compute

        if self._is_numeric[column]:
            return []
        delimiter = rf"\x{ord(self._header.dialect.delimiter):02x}"
        any_text = rf"[^{delimiter}\r\n]*"
        # In prose a space follows a comma, and in code a tab begins the line.
        cells = [
            r"[-+]?[0-9.]+" if numeric else rf"(?:[^{delimiter}\r\n ]{any_text})?"
            for numeric in self._is_numeric
        ]
        if not self._is_numeric[0]:
            cells[0] = rf"[^{delimiter}\r\n]+"
        first, whole, last = map(
            delimiter.join, ([any_text, *cells[column + 1 :]], cells, cells[: column + 1])
        )
        regex = rf"^{first}(?:[\r\n]+{whole})*[\r\n]+{last}$"
        matches = compute.match_substring_regex(records.column(column), regex)
        rows: list[int] = compute.indices_nonzero(matches).to_pylist()
        return rows
