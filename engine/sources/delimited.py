"""CSV and TSV. A regex finds and checks the rows, and pyarrow takes their text out."""

import re
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, takewhile

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import plural
from toktui.engine.sources.arrow import load_column
from toktui.engine.sources.report import Finding
from toktui.engine.sources.storage import CHUNK_BYTES
from toktui.engine.sources.streams import Buffer, Stream
from toktui.engine.sources.tables import Columns
from toktui.engine.sources.tasks import (
    LONGEST_BATCH,
    ReadSetup,
    Schedule,
    TaskResult,
    ready,
    too_long,
)

_DELIMITERS = b",", b"\t", b";", b"|"
_SAMPLE_ROWS = 200
_TITLE_ROWS = 10
_EXCEL_HINT = re.compile(rb'"?sep=([,;|\t])"?(?:\r\n?|\n)', re.IGNORECASE)
_NUMBER = re.compile(rb"\s*(?:[-+]?[\d.,]+(?:e[-+]?\d+)?|true|false|nan|n/?a|null)?\s*", re.I)
_LINE_END = rb"(?:\r\n?+|\n)"
_BLANK = rb"[ \t]*+" + _LINE_END
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'


@dataclass(frozen=True)
class Dialect:
    delimiter: bytes
    padded: bool = False  # spaces after a delimiter are not text
    quoting: bool = True

    @cached_property
    def field(self) -> bytes:
        bare = rb"[^\r\n%b]*+" % re.escape(self.delimiter)
        value = rb'(?:%b|(?!")%b)' % (_QUOTED, bare) if self.quoting else bare
        return rb" *+(%b)" % value if self.padded else rb"(%b)" % value

    def row(self, more_fields: bytes = b"*+") -> bytes:
        """A regex for a row whose first field is followed `more_fields` (a quantifier) times."""
        field = self.field.replace(b"(", b"(?:", 1)
        rest = rb"(?:%b%b)%b" % (re.escape(self.delimiter), field, more_fields)
        return rb"(?!%b)%b%b%b" % (_BLANK, field, rest, _LINE_END)

    def raw_fields(self, row: bytes) -> list[bytes]:
        return re.findall(self.field + rb"(?:%b|%b)" % (re.escape(self.delimiter), _LINE_END), row)

    def first_rows(self, head: bytes) -> list[tuple[list[bytes], int]]:
        """Each row's raw fields and its end, up to the first that does not parse."""
        row_regex = re.compile(rb"(?:%b)*+(%b)" % (_BLANK, self.row()))
        rows: list[tuple[list[bytes], int]] = []
        while len(rows) < _SAMPLE_ROWS and (
            row := row_regex.match(head, rows[-1][1] if rows else 0)
        ):
            rows.append((self.raw_fields(row[1]), row.end()))
        return rows

    def decode(self, field: bytes) -> str:
        if self.quoting and field.startswith(b'"'):
            field = field[1:-1].replace(b'""', b'"')
        return field.decode(errors="replace")


class DelimitedSource:
    """Learns the dialect and the columns from the first rows."""

    def __init__(self, stream: Stream, wanted: str, *, tabs: bool) -> None:
        self._stream = stream
        head = _ended(stream.text, CHUNK_BYTES)
        hint = _EXCEL_HINT.match(head)
        skipped = hint.end() if hint else 0
        self._dialect = _detect(head[skipped:], [hint[1]] if hint else _preferred(tabs), wanted)
        self._rows = self._dialect.first_rows(head[skipped:])
        header, header_end = self._rows[0] if self._rows else ([], 0)
        self._header_bytes = skipped + header_end
        self.columns = self._columns(header, [fields for fields, _ in self._rows[1:]])

    def _columns(self, header: list[bytes], rows: list[list[bytes]]) -> Columns:
        names = tuple(map(self._dialect.decode, header))
        numeric = [
            name
            for index, name in enumerate(names)
            if all(_NUMBER.fullmatch(row[index].strip(b'"')) for row in rows if index < len(row))
        ]
        return Columns(names, names, tuple(numeric))

    def is_plain_table(self, wanted: str) -> bool:
        """Whether the rows are of one width, and one column stands out as the text."""
        widths = {len(fields) for fields, _ in self._rows}
        return len(widths) == 1 and widths != {1} and self.columns.find(wanted) is not None

    def require_header_first(self, wanted: str) -> None:
        """A title above the header would otherwise pass for the header."""
        if self.columns.named(wanted) is not None:
            return
        for number, (fields, _) in enumerate(self._rows[1:_TITLE_ROWS], 2):
            if Columns(tuple(map(self._dialect.decode, fields))).named(wanted) is not None:
                cause = f"{self._stream.file.name} seems to have its header in row {number}."
                raise ToktuiError(cause, "Remove the rows above it, or pass --text-column.")

    def schedule(self, column: str, setup: ReadSetup) -> Schedule:
        text = self._stream.text
        text.drop(min(self._header_bytes, len(text.peek(self._header_bytes))))
        row = self._dialect.row(b"{%d}" % (len(self.columns.names) - 1))
        good_rows = re.compile(rb"(?:%b|%b)*+" % (row, _LINE_END))
        data, start = b"", 0
        while text.peek(1):
            setup.check()
            if start >= len(data):
                data, start = _ended(text, setup.batch_bytes), 0
            end = match.end() if (match := good_rows.match(data, start)) else start
            if end > start:
                offset, rows = text.offset, data[start:end]
                text.read(len(rows))
                stored = self._stream.stored_progress()
                yield partial(self._load, rows, offset, stored, column, setup)
                start = end
            else:
                before = text.offset
                yield from self._schedule_odd_row(good_rows, column, setup)
                start += text.offset - before

    def _schedule_odd_row(
        self, good_rows: re.Pattern[bytes], column: str, setup: ReadSetup
    ) -> Schedule:
        """Take one row that is blank, malformed, or goes on past what had been looked at."""
        text, offset = self._stream.text, self._stream.text.offset
        row, is_row = self._next_row()
        if row.strip(b" \t\r\n") and good_rows.fullmatch(row):
            yield partial(self._load, row, offset, 0, column, setup)
        elif row.strip(b" \t\r\n" + self._dialect.delimiter):
            if setup.options.on_error != "skip":
                raise self._malformed(row if is_row else None)
            yield ready(TaskResult(findings=(Finding("malformed", self._stream.file.name),)))
        text.read(len(row))

    def _next_row(self) -> tuple[bytes, bool]:
        """The next row of any width or, if its quotes are wrong, the next line."""
        field, delimiter = self._dialect.field, re.escape(self._dialect.delimiter)
        whole = re.compile(rb"%b|%b" % (_BLANK, self._dialect.row()))
        begun = re.compile(rb'(?:%b%b)*+(?:%b| *"[^"]*+(?:""[^"]*+)*+)' % (field, delimiter, field))
        length = 1 << 12
        while length <= LONGEST_BATCH:
            data = _ended(self._stream.text, length)
            if row := whole.match(data):
                return row[0], True
            if (
                len(data) != length
                or not begun.fullmatch(data)
                or not self._stream.text.peek(1, length)
            ):
                return data.splitlines(keepends=True)[0], False
            length *= 4
        raise too_long(self._stream.file.name, "the end of a row")

    def _malformed(self, row: bytes | None) -> ToktuiError:
        if row is None:
            problem = "a quoted field is not closed where it ends"
        else:
            width = plural(len(self._dialect.raw_fields(row)), "field")
            problem = f"a row has {width}, but the header has {len(self.columns.names)}"
        place = f"{self._stream.file.name}, {self._stream.line(self._stream.text.offset)}"
        remedy = "Mend it, or pass --on-error skip or --input-format text."
        return ToktuiError(f"{place}: {problem}.", remedy)

    def _load(
        self, rows: bytes, offset: int, stored: int, column: str, setup: ReadSetup
    ) -> TaskResult:
        row_regex = re.compile(self._dialect.row())

        def name_row(index: int) -> str:
            row = next(islice(row_regex.finditer(rows), index, None))
            return self._stream.line(offset + row.start())

        texts = _parse(rows, self._dialect, self.columns.names, column)
        name = self._stream.file.name
        return load_column(texts, name, name_row, position=offset, stored_bytes=stored, setup=setup)


def _ended(text: Buffer, length: int) -> bytes:
    """Look ahead, giving the file's last line a line end."""
    data = text.peek(length)
    return data if data.endswith((b"\n", b"\r")) or text.peek(1, length) else data + b"\n"


def _preferred(tabs: bool) -> list[bytes]:
    return sorted(_DELIMITERS, key=lambda delimiter: not (tabs and delimiter == b"\t"))


def _detect(head: bytes, delimiters: list[bytes], wanted: str) -> Dialect:
    """The first delimiter that divides the header, best if into the wanted column."""

    def merit(dialect: Dialect) -> tuple[bool, bool]:
        fields = dialect.raw_fields(row[0]) if (row := re.match(dialect.row(), header)) else []
        names = Columns(tuple(map(dialect.decode, fields)))
        return names.named(wanted) is not None, len(fields) > 1

    header = head.lstrip(b" \r\n")
    best = max((Dialect(delimiter, padded=True) for delimiter in delimiters), key=merit)
    first_line = header.partition(b"\n")[0]
    padded = 0 < first_line.count(best.delimiter + b" ") >= first_line.count(best.delimiter) - 1
    quoted, bare = Dialect(best.delimiter, padded), Dialect(best.delimiter, padded, quoting=False)
    # Many programs write TSV without quoting, so that a quote may begin a field as mere text.
    if best.delimiter == b"\t":
        telling = _from_first_quote(header)
        if _even_rows(bare, telling) > _even_rows(quoted, telling):
            return bare
    return quoted


def _from_first_quote(head: bytes) -> bytes:
    """The header and the rows from the first that begins a field with a quote."""
    quote = re.search(rb'(?:^|[\t\n]) *"', head[: CHUNK_BYTES // 2])
    row_start = head.rfind(b"\n", 0, quote.end()) + 1 if quote else 0
    return head[: head.find(b"\n") + 1] + head[row_start:] if row_start else head


def _even_rows(dialect: Dialect, head: bytes) -> int:
    """How far into `head` the rows are as wide as the first."""
    rows = dialect.first_rows(head)
    even = [end for fields, end in takewhile(lambda row: len(row[0]) == len(rows[0][0]), rows)]
    return len(head) if len(even) == _SAMPLE_ROWS else max(even, default=0)


def _parse(rows: bytes, dialect: Dialect, names: tuple[str, ...], column: str) -> object:
    import pyarrow
    from pyarrow import csv

    if dialect.padded:
        rows = re.sub(dialect.field, rb"\1", rows)
    wanted = str(names.index(column))
    table = csv.read_csv(
        pyarrow.BufferReader(b"\n" + rows),  # pyarrow would strip a leading U+FEFF
        csv.ReadOptions(
            column_names=[str(index) for index in range(len(names))],
            block_size=min(len(rows) + 2, 2**31 - 1),
            use_threads=False,
        ),
        csv.ParseOptions(
            delimiter=dialect.delimiter.decode(),
            quote_char='"' if dialect.quoting else False,
            newlines_in_values=True,
        ),
        csv.ConvertOptions(
            include_columns=[wanted],
            column_types={wanted: pyarrow.large_binary()},
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return table.column(0)
