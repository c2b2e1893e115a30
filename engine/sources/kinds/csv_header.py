"""How a CSV or TSV file is written: its delimiter, its quoting, and where its header is."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from toktui.engine.sources.kinds.columns import Columns

_DELIMITERS = ",", "\t", ";", "|"
_TITLE_ROWS = 30
_TITLE_LINES = 10  # above a single column
_SAMPLE_ROWS = 200
_EXCEL_HINT = re.compile(r'"?sep=([,;|\t])"?[,;\t]*[\r\n]+', re.IGNORECASE)
_NUMBER = re.compile(r"\s*(?:[-+]?[\d.,]+(?:e[-+]?\d+)?|true|false|nan|n/?a|null)?\s*", re.I)

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # the default is less than a chapter


def as_lines(data: bytes) -> list[str]:
    """In Latin-1, which keeps every byte as it is for the core to check."""
    return [line.decode("latin-1") for line in data.splitlines(keepends=True)]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: bool = True
    padded: bool = False  # spaces after a delimiter are not text

    def reader(self, lines: Iterable[str], *, strict: bool = True) -> Any:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        )

    def rows(self, lines: Sequence[str], *, strict: bool) -> Iterator[tuple[list[str], int]]:
        """Each row that is not blank, and the number of lines up to its end."""
        reader = self.reader(lines, strict=strict)
        with suppress(csv.Error):
            for fields in reader:
                if "".join(fields).strip():
                    yield fields, reader.line_num


@dataclass(frozen=True)
class Header:
    dialect: Dialect
    names: tuple[str, ...] = ()
    lines: int = 0  # up to its end
    rows_above: int = 0
    evenness: float = 0  # the fraction of the next rows that are as wide
    in_doubt: bool = False  # the rows above it look like a table too
    is_stated: bool = False  # it has the wanted columns


def find_header(
    lines: Sequence[str], wanted: Sequence[str], *, tabs: bool, quoting: bool
) -> Header:
    """The first row that names the wanted columns under some delimiter, else the first row."""
    hint = _EXCEL_HINT.fullmatch(lines[0]) if lines else None
    delimiters = sorted(_DELIMITERS, key=lambda delimiter: not (tabs and delimiter == "\t"))
    below = lines[1:] if hint else lines
    headers = [
        _header(below, Dialect(delimiter, quoting, padded=True), wanted)
        for delimiter in ([hint[1]] if hint else delimiters)
    ]
    best = max(headers, key=_merit)
    line, delimiter = below[best.lines - 1] if best.lines else "", best.dialect.delimiter
    padded = 0 < line.count(delimiter + " ") >= line.count(delimiter) - 1
    dialect = replace(best.dialect, padded=padded)
    return replace(best, dialect=dialect, lines=best.lines + bool(hint))


def _merit(header: Header) -> tuple[bool, ...]:
    """Under the wrong delimiter, a document's ", text," could pass for a header below a title."""
    is_wide, is_first = len(header.names) > 1, not header.rows_above
    return (
        is_first and header.is_stated,
        is_first and is_wide and header.evenness == 1,
        header.is_stated,
        is_wide,
    )


def _header(lines: Sequence[str], dialect: Dialect, wanted: Sequence[str]) -> Header:
    rows = list(islice(dialect.rows(lines, strict=False), 2 * _TITLE_ROWS))

    def at(index: int) -> Header:
        fields, end = rows[index]
        below = [len(row) == len(fields) for row, _ in rows[index + 1 :]]
        return Header(dialect, decoded(fields), end, index, sum(below) / len(below) if below else 1)

    for index, (fields, end) in enumerate(rows[:_TITLE_ROWS]):
        if not all(map(Columns(decoded(fields)).named, wanted)):
            continue
        has_rival = any(_could_be_header(row, len(fields)) for row, _ in rows[:index])
        # "1,text,Hello" is a row of data whose type is "text", and a list of words may have it too.
        is_data = _has_number(fields) if has_rival else len(fields) == 1 and index >= _TITLE_LINES
        if index and (is_data or at(index).evenness < 0.5):
            break
        in_doubt = has_rival and rows[index - 1][1] == end - 1  # no blank line sets it apart
        return replace(at(index), in_doubt=in_doubt, is_stated=True)
    return at(0) if rows else Header(dialect)


def _could_be_header(row: list[str], width: int) -> bool:
    """pandas leaves its first column without a name."""
    return len(row) == width > 1 and all(map(str.strip, row[1:])) and not _has_number(row)


def _has_number(row: list[str]) -> bool:
    return any(field.strip() and is_number(field) for field in row)


def decoded(fields: list[str]) -> tuple[str, ...]:
    return tuple(field.encode("latin-1").decode(errors="replace") for field in fields)


def is_number(field: str) -> bool:
    """Or anything else that is never a document, such as a blank or NaN."""
    return _NUMBER.fullmatch(field) is not None


def first_rows(lines: Sequence[str], dialect: Dialect) -> list[list[str]]:
    return [fields for fields, _ in islice(dialect.rows(lines, strict=True), _SAMPLE_ROWS)]


def quotes_are_text(lines: Sequence[str], header: Header, *, is_whole_file: bool) -> bool:
    """Many programs write TSV without quoting, so that a quote may begin a field as mere text."""
    if not header.dialect.quoting or header.dialect.delimiter != "\t":
        return False

    def even_lines(dialect: Dialect) -> int:
        reached = 0
        for fields, end in dialect.rows(lines, strict=True):
            if len(fields) != len(header.names):
                break
            reached = end
        return reached

    if not any('"' in line for line in lines):
        return False
    quoted = even_lines(header.dialect)
    # Late in a mere beginning, a quote may be open only because the rest has not been seen.
    is_telling = is_whole_file or 2 * sum(map(len, lines[:quoted])) < sum(map(len, lines))
    return is_telling and even_lines(replace(header.dialect, quoting=False)) > quoted
