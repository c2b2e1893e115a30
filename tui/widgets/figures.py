"""Draws the engine's report tables, whose cells are already formatted, as panels in the app."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.cells import cell_len
from textual.containers import VerticalGroup
from textual.content import Content

from toktui.engine.base import tables
from toktui.tui.text import in_app_terms, muted
from toktui.tui.widgets.columns import Cell, Column, needed_room
from toktui.tui.widgets.progress import bar
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

_TONES = {"plain": "", "good": "$success", "bad": "$error", "muted": "$muted"}
_OPTIONAL_BY_ROLE = {"background": 3, "derived": 2, "verdict": 1, "main": 0}
_BAR_WIDTH = 9
_FRAME_WIDTH = 5
"""A panel's border, its margins for the cursor, and the screen's scrollbar."""

Drawn = tuple[Column, Sequence[Cell]]


class Figures(VerticalGroup):
    """A titled panel that is as tall as its table and its notes."""

    def __init__(
        self, title: str, drawn: Sequence[Drawn], notes: Sequence[str] = (), *, cursor: bool = True
    ) -> None:
        table: Table[int] = Table(
            [column for column, _ in drawn],
            lambda index: [cells[index] for _, cells in drawn],
            cursor=cursor,
        )
        table.items = range(len(drawn[0][1]))
        table.styles.height = len(table.items) + table.header_rows
        table.marks_idle_cursor = False
        remarks = [Readout(muted(in_app_terms(" ".join(notes))))] if notes else []
        super().__init__(table, *remarks, classes="panel score")
        self.table, self.border_title = table, Content(title)

    @classmethod
    def of(cls, table: tables.ReportTable, *, cursor: bool = True) -> "Figures":
        return cls(table.title, list(_columns(table)), table.notes, cursor=cursor)


def _columns(table: tables.ReportTable) -> Iterator[Drawn]:
    for group in (*table.lead, *table.groups):
        for series in group.series:
            cells = [_cell(cell, series) for cell in series.cells]
            widths = (cell_len(series.heading), series.width, *(c.cell_length for c in cells))
            right, optional = series.is_numeric, _OPTIONAL_BY_ROLE[series.role]
            grow = not right
            yield Column(series.heading, max(widths), right, grow, optional, group.title), cells
            if series.bars:
                draw = _signed_bar if series.is_signed else _plain_bar
                column = Column("", _BAR_WIDTH, optional=4, group=group.title)
                yield column, [draw(value) for value in series.bars]


def toned(cell: tables.Cell) -> Content:
    return Content.styled(cell.text, _TONES[cell.tone])


def least_width(groups: Sequence[tables.Group]) -> int:
    """The width that a panel needs to show these groups' main columns and their whole titles."""
    columns = [column for column, _ in _columns(tables.ReportTable("", [], groups))]
    return needed_room(columns) + _FRAME_WIDTH


def in_parts(table: tables.ReportTable, room: int) -> list[tables.ReportTable]:
    """Divide a table that is too wide. Each part repeats the names of the rows."""
    parts: list[list[tables.Group]] = [[]]
    for group in table.groups:
        if parts[-1] and least_width([*table.lead, *parts[-1], group]) > room:
            parts.append([])
        parts[-1].append(group)
    if len(parts) == 1:
        return [table]
    return [
        replace(
            table,
            title=f"{table.title} ({number} of {len(parts)})",
            groups=groups,
            notes=table.notes if number == len(parts) else (),
        )
        for number, groups in enumerate(parts, start=1)
    ]


def _cell(cell: tables.Cell, series: tables.Series) -> Content:
    """Style a cell. A winner in an unsigned column gets a star, so that it shows without colour."""
    star = "★ " if cell.tone == "good" and not series.is_signed else ""
    return Content.styled(star + cell.text, _TONES[cell.tone])


def _plain_bar(value: float) -> Content:
    return bar(value, _BAR_WIDTH)


def _signed_bar(value: float) -> Content:
    half = _BAR_WIDTH // 2
    length = min(round(abs(value) * half * 2 + 0.4), half)
    left, right = ("━" * length * (value < 0)).rjust(half), "━" * length * (value > 0)
    return Content.assemble(
        (left, "$error"), ("┼" if length else "│", "$line"), (right, "$success")
    )
