"""Tables of finished text, which a terminal, the app, a report or a notebook lays out."""

import csv
import html
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from toktui.engine.base.display import visible

Tone = Literal["plain", "good", "bad", "muted"]
Role = Literal["main", "derived", "background", "verdict"]

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$]")
_NO_MATHS = "tex2jax_ignore mathjax_ignore"
"""CSS classes that keep Jupyter from typesetting text between two dollar signs as maths."""


class Cell(NamedTuple):
    text: str
    """The text to print. Control characters in a user's text are already escaped by `visible`."""
    tone: Tone = "plain"


class Series(NamedTuple):
    """One column of a table."""

    heading: str
    cells: Sequence[Cell]
    is_numeric: bool = True
    bars: Sequence[float] = ()
    """The length of each row's bar, from 0 to 1. A front end draws the bars if it has room."""
    is_signed: bool = False
    """Whether the bars run from -1 to 1, with zero in the middle."""
    width: int = 0
    """The column's least width, so that it lines up with the same column of another table."""
    role: Role = "main"
    """A narrow screen hides "background" columns first, and then those "derived" from others."""


class Group(NamedTuple):
    """Columns under one title, or under none."""

    title: str
    series: Sequence[Series]
    is_optional: bool = False
    """Whether the group only sums up other groups, so that a narrow screen may hide it."""


@dataclass(frozen=True)
class ReportTable:
    title: str
    lead: Sequence[Group]
    """The columns that name the rows. A table that is too wide is split, and repeats these."""
    groups: Sequence[Group]
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, title: str, series: Sequence[Series], notes: Sequence[str] = ()) -> "ReportTable":
        """Make a table with no group titles. Its first column names the rows."""
        lead, *groups = (Group("", [each]) for each in series)
        return cls(title, [lead], groups, notes)

    @property
    def columns(self) -> list[tuple[str, Series]]:
        """Each column with its full name, which is its group's title and then its heading."""
        groups = [*self.lead, *self.groups]
        return [(f"{g.title} {each.heading}".strip(), each) for g in groups for each in g.series]

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(series.cells for _, series in self.columns), strict=True))


class Tabular(ABC):
    """A result that a notebook shows as its tables."""

    @abstractmethod
    def tables(self) -> Sequence[ReportTable]: ...

    def _repr_html_(self) -> str:
        return to_html(self.tables())


NO_VALUE = Cell("–", "muted")


def number(value: float | None, style: str = ",", tone: Tone = "plain") -> Cell:
    """A cell for a number, or a dash for None. `style` is a format such as ".1%"."""
    return NO_VALUE if value is None else Cell(format(value, style), tone)


def words(heading: str, texts: Iterable[str]) -> Series:
    """A column of plain text, which is made safe to print."""
    return Series(heading, [Cell(visible(text)) for text in texts], is_numeric=False)


def numbers(heading: str, values: Iterable[float | None], style: str = ",") -> Series:
    return Series(heading, [number(value, style) for value in values])


def to_markdown(tables: Iterable[ReportTable]) -> str:
    return "\n\n".join(map(_markdown_table, tables))


def escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)


def to_html(tables: Iterable[ReportTable], lead: Iterable[str] = ()) -> str:
    """Write the paragraphs of `lead` and then the tables as HTML."""
    paragraphs = (f'<p class="{_NO_MATHS}">{html.escape(text)}</p>' for text in lead)
    return "\n".join([*paragraphs, *map(_html_table, tables)])


def to_csv(headings: Sequence[str], rows: Iterable[Iterable[object]], decimals: int = 4) -> str:
    """Turn rows of raw values into CSV. Strings are made safe for terminals and spreadsheets."""
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerows([_csv_cell(value, decimals) for value in row] for row in (headings, *rows))
    return file.getvalue()


def _csv_cell(value: object, decimals: int) -> object:
    """Round a float, and put a quote before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return round(value, decimals) if isinstance(value, float) else value
    text = visible(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _markdown_table(table: ReportTable) -> str:
    rows = [
        [escape_markdown(heading) for heading, _ in table.columns],
        ["---:" if series.is_numeric else "---" for _, series in table.columns],
        *([escape_markdown(cell.text) for cell in row] for row in table.rows),
    ]
    body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    title = f"## {escape_markdown(table.title)}"
    return "\n\n".join([title, body, *map(escape_markdown, table.notes)])


def _html_table(table: ReportTable) -> str:
    sides = ["right" if series.is_numeric else "left" for _, series in table.columns]

    def line(tag: str, texts: Iterable[str]) -> str:
        cells = (
            f'<{tag} style="text-align:{side}">{html.escape(text)}</{tag}>'
            for side, text in zip(sides, texts, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    head = line("th", (heading for heading, _ in table.columns))
    body = "".join(line("td", (cell.text for cell in row)) for row in table.rows)
    notes = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in table.notes)
    return (
        f'<div class="{_NO_MATHS}"><h4>{html.escape(table.title)}</h4>'
        f"<table><thead>{head}</thead><tbody>{body}</tbody></table>{notes}</div>"
    )
