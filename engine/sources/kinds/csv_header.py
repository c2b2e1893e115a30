"""Works out the delimiter and the quoting of a CSV or TSV file, and finds its header."""

import re
import sys
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from toktui.engine.sources.kinds.columns import Columns
from toktui.rustbpe import _core

_DELIMITERS = ",", "\t", ";", "|"
_MOST_TITLE_ROWS = 30
_MOST_TITLE_ROWS_OVER_ONE_COLUMN = 10
_SAMPLE_ROWS = 200
_EXCEL_HINT = re.compile(rb'"?sep=([,;|\t])"?[,;\t]*(?:\r\n|[\r\n])', re.IGNORECASE)
_NUMBER = re.compile(r"\s*(?:[-+]?[\d.,]+(?:e[-+]?\d+)?|true|false|nan|n/?a|null)?\s*", re.I)


class CsvRow(NamedTuple):
    cells: list[str]
    start: int
    end: int
    has_bad_quote: bool


class CsvDialect(NamedTuple):
    delimiter: str
    quoting: bool = True
    padded: bool = False
    """Whether the spaces after a delimiter are padding, rather than text."""

    def rows(self, data: bytes, most: int, *, is_end_of_file: bool) -> list[CsvRow]:
        """The first rows that are not blank."""
        return [CsvRow(*row) for row in _core.csv_rows(data, self, is_end_of_file, most)]


class CsvHeader(NamedTuple):
    dialect: CsvDialect
    names: tuple[str, ...] = ()
    end: int = 0
    """The offset of the byte that follows the header."""
    rows_above: int = 0
    evenness: float = 0
    """The fraction of the rows just below the header that have as many cells as it has."""
    in_doubt: bool = False
    """Whether a row above the header could be the header too."""
    has_wanted: bool = False
    """Whether the header names the wanted columns."""


def find_header(head: bytes, wanted: Sequence[str], *, tabs: bool, quoting: bool) -> CsvHeader:
    """Find the header and the delimiter in `head`, the first bytes of a file.

    The header is the first row that names the `wanted` columns under some delimiter, or else the
    first row. `tabs` says to prefer a tab as the delimiter.
    """
    hint = _EXCEL_HINT.match(head)
    start = hint.end() if hint else 0
    delimiters = sorted(_DELIMITERS, key=lambda delimiter: not (tabs and delimiter == "\t"))
    headers = [
        _header(head[start:], CsvDialect(delimiter, quoting, padded=True), wanted)
        for delimiter in ([hint[1].decode()] if hint else delimiters)
    ]
    best = max(headers, key=_likelihood)
    end, delimiter = start + best.end, best.dialect.delimiter.encode()
    line = b"".join(head[start:end].splitlines()[-1:])
    padded = 0 < line.count(delimiter + b" ") >= line.count(delimiter) - 1
    return best._replace(dialect=best.dialect._replace(padded=padded), end=end)


def _likelihood(header: CsvHeader) -> tuple[bool, ...]:
    """A sort key for the headers found under different delimiters. The greatest is the likeliest.

    A header in the first row is preferred, because under a wrong delimiter, any later row that
    contains ", text," would seem to name a column.
    """
    is_wide, is_first = len(header.names) > 1, not header.rows_above
    return (
        is_first and header.has_wanted,
        is_first and is_wide and header.evenness == 1,
        header.has_wanted,
        is_wide,
    )


def _header(head: bytes, dialect: CsvDialect, wanted: Sequence[str]) -> CsvHeader:
    rows = dialect.rows(head, 2 * _MOST_TITLE_ROWS, is_end_of_file=True)

    def header_at(index: int) -> CsvHeader:
        row = rows[index]
        as_wide = [len(below.cells) == len(row.cells) for below in rows[index + 1 :]]
        evenness = sum(as_wide) / len(as_wide) if as_wide else 1
        return CsvHeader(dialect, tuple(row.cells), row.end, index, evenness)

    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if not all(map(Columns(tuple(row.cells)).named, wanted)):
            continue
        has_rival = any(_could_be_header(above.cells, len(row.cells)) for above in rows[:index])
        # Data can contain a column's name too: the row "1,text,Hello", or "text" in a word list.
        is_in_word_list = len(row.cells) == 1 and index >= _MOST_TITLE_ROWS_OVER_ONE_COLUMN
        is_data = _has_number(row.cells) if has_rival else is_in_word_list
        if index and (is_data or header_at(index).evenness < 0.5):
            break
        in_doubt = has_rival and rows[index - 1].end == row.start  # no blank line sets it apart
        return header_at(index)._replace(in_doubt=in_doubt, has_wanted=True)
    return header_at(0) if rows else CsvHeader(dialect)


def _could_be_header(cells: list[str], width: int) -> bool:
    """Whether a row has `width` cells, none of them a number or blank.

    The first cell may be blank, since pandas gives its index no name.
    """
    return len(cells) == width > 1 and all(map(str.strip, cells[1:])) and not _has_number(cells)


def _has_number(cells: list[str]) -> bool:
    return any(cell.strip() and is_number(cell) for cell in cells)


def is_number(cell: str) -> bool:
    """Whether a cell is a number, or another value that is no document, such as a blank or NaN."""
    return _NUMBER.fullmatch(cell) is not None


def first_rows(body: bytes, dialect: CsvDialect, *, is_end_of_file: bool) -> list[list[str]]:
    """The cells of the first rows below the header, up to any row with a bad quote."""
    rows = dialect.rows(body, _SAMPLE_ROWS, is_end_of_file=is_end_of_file)
    return [row.cells for row in takewhile(lambda row: not row.has_bad_quote, rows)]


def quotes_are_text(body: bytes, header: CsvHeader, *, is_end_of_file: bool) -> bool:
    """Whether the file is TSV without quoting, so a cell's opening quote is part of its text."""
    dialect = header.dialect
    if not dialect.quoting or dialect.delimiter != "\t" or b'"' not in body:
        return False

    def sound_bytes(dialect: CsvDialect) -> int:
        rows = dialect.rows(body, sys.maxsize, is_end_of_file=is_end_of_file)
        sound = takewhile(lambda r: len(r.cells) == len(header.names) and not r.has_bad_quote, rows)
        return max((row.end for row in sound), default=0)

    with_quoting = sound_bytes(dialect)
    # Near the end of a sample, a quote may be open only because the rest has not been read.
    fails_early = is_end_of_file or 2 * with_quoting < len(body)
    return fails_early and sound_bytes(dialect._replace(quoting=False)) > with_quoting
