"""CSV and TSV: a document is a row's cell in the text column. The core parses the rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import plural
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.files.storage import CHUNK_BYTES
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds import csv_header
from toktui.engine.sources.kinds.columns import MANY_ROWS, Columns, KeyPath, Row
from toktui.engine.sources.kinds.kind import FileKind, OpenedFile
from toktui.engine.sources.kinds.rows import WholeRows, with_cells_joined
from toktui.engine.sources.kinds.tasks import (
    ReadSetup,
    Schedule,
    TaskResult,
    explain_row_error,
    ready,
    result_of_rows,
    too_long,
)
from toktui.engine.sources.report import Finding
from toktui.rustbpe import _core


class _CsvFile:
    """A CSV or TSV file. Its dialect and columns are learned from the first megabyte."""

    def __init__(self, stream: Stream, options: ReadOptions, *, tabs: bool) -> None:
        self._stream, self._wanted = stream, options.text_column
        head = stream.text.peek(CHUNK_BYTES)
        find = partial(csv_header.find_header, head, tabs=tabs, quoting=not options.no_quotes)
        layouts = options.layouts if isinstance(options, WholeRows) else [self._wanted]
        header = min(map(find, layouts), key=lambda each: (not each.has_wanted, each.rows_above))
        self._header_lines = len(head[: header.end].splitlines())
        body, is_whole = head[header.end :], len(head) < CHUNK_BYTES
        self._is_unquoted = csv_header.quotes_are_text(body, header, is_end_of_file=is_whole)
        if self._is_unquoted:
            header = header._replace(dialect=header.dialect._replace(quoting=False))
        self._header = header
        self._rows = csv_header.first_rows(body, header.dialect, is_end_of_file=is_whole)
        self._is_numeric = [
            all(csv_header.is_number(row[index]) for row in self._rows if index < len(row))
            for index in range(len(header.names))
        ]
        paths = tuple((name,) for name in header.names)
        plain = (path for path, numeric in zip(paths, self._is_numeric, strict=True) if not numeric)
        self.columns = Columns(header.names, paths, tuple(plain), (), self._first_rows)

    def is_table(self) -> bool:
        """Whether the file holds documents, rather than being a data file of a source tree."""
        if self._header.has_wanted:
            return not self._header.in_doubt
        widths = {len(self._header.names), *map(len, self._rows)}
        if len(widths) > 1 or widths == {1}:
            return False
        has_many = len(self._rows) >= MANY_ROWS and bool(self.columns.plain)
        return has_many or self.columns.find(self._wanted) is not None

    def schedule(self, paths: Sequence[KeyPath], setup: ReadSetup) -> Schedule:
        """Yield a task for each batch. Parsing happens here, since only it finds a row's end."""
        stream, header = self._stream, self._header
        yield ready(TaskResult(findings=self._header_findings()))
        stream.text.drop(header.end)
        columns = [header.names.index(path[0]) for path in paths]
        line, row, length = self._header_lines + 1, 0, setup.batch_bytes
        while data := stream.text.peek(length):
            is_last, on_error = len(data) < length, setup.options.on_error
            parse = partial(_core.Batch.from_csv, data, header.dialect, is_last, self._is_numeric)
            try:
                batch, progress = parse(columns, on_error)
            except _core.TextError as error:
                raise explain_row_error(error, stream.file, row + error.document + 1) from None
            stream.text.drop(progress.used_bytes)
            result = self._result(batch, progress, row)
            if isinstance(setup.options, WholeRows):
                cells = {header.names[each]: parse([each], on_error)[0] for each in columns}
                result = with_cells_joined(result, cells, stream.file, row, progress.rows)
            yield ready(result)
            line, row = line + progress.lines, row + progress.rows
            if progress.fault:
                raise self._malformed(line, *progress.fault)
            if not progress.used_bytes and length >= setup.max_row_bytes:
                raise too_long(f"{stream.file.name}, line {line}", "a row", setup.max_row_bytes)
            longer = min(2 * length, setup.max_row_bytes)
            length = setup.batch_bytes if progress.used_bytes else longer

    def _first_rows(self) -> list[Row]:
        return [dict(zip(self._header.names, row, strict=False)) for row in self._rows]

    def _header_findings(self) -> tuple[Finding, ...]:
        name, header = self._stream.file.name, self._header
        if header.in_doubt:
            cause = f"{name} may have its header in line {self._header_lines}, or in its first row."
            raise ToktuiError(cause, "Remove the rows above the header, or pass --text-column.")
        findings = [Finding("unquoted", name)] if self._is_unquoted else []
        if header.rows_above:
            findings.append(Finding("title", name, detail=plural(header.rows_above, "row")))
        return tuple(findings)

    def _result(self, batch: _core.Batch, progress: _core.CsvProgress, row: int) -> TaskResult:
        stream = self._stream
        result = result_of_rows(batch, stream.file, row, 1, stream.stored_progress())
        if not (rows := progress.swallowing):
            return result
        first = row + rows[0] + 1
        finding = Finding("swallowed", stream.file.name, len(rows), f"first at row {first}", first)
        return replace(result, findings=(*result.findings, finding))

    def _malformed(self, line: int, has_bad_quote: bool, cells: int) -> ToktuiError:
        if has_bad_quote:
            problem = "a quoted field is not closed where it ends"
            flag = "--no-quotes, if quotes are mere text"
        else:
            width = len(self._header.names)
            problem = f"a row has {plural(cells, 'field')}, but the header has {width}"
            flag = "--input-format text"
        cause = f"{self._stream.file.name}, line {line}: {problem}."
        return ToktuiError(cause, f"Mend it, or pass --on-error skip or {flag}.")


def _open(name: str, stream: Stream, options: ReadOptions, _max_row_bytes: int) -> OpenedFile:
    file = _CsvFile(stream, options, tabs=name == "tsv")
    return OpenedFile(name, file.schedule, file.columns)


def _open_if_table(
    name: str, stream: Stream, options: ReadOptions, _max_row_bytes: int
) -> OpenedFile | None:
    file = _CsvFile(stream, options, tabs=name == "tsv")
    return OpenedFile(name, file.schedule, file.columns) if file.is_table() else None


CSV, TSV = (
    FileKind(
        name=name,
        suffixes=(f".{name}",),
        open=partial(_open, name),
        open_if_table=partial(_open_if_table, name),
    )
    for name in ("csv", "tsv")
)
