"""A table's columns, and how they share its width."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from textual.content import Content

Cell = Content | str
"""A str is never markup."""

_GAP = 2
_NARROWEST = 3


@dataclass(frozen=True)
class Column:
    title: str
    width: int
    right: bool = False
    grow: int = 0
    """Its share of the spare room, or of the shortfall."""
    optional: int = 0
    """Where room is short, the columns with the highest number go first. 0 always stays."""
    group: str = ""
    """A heading over this column and those neighbours that have the same."""


def share_out(columns: Sequence[Column], room: int) -> dict[int, int]:
    """The width of each column that is shown, by its index."""
    widths = {index: column.width for index, column in enumerate(columns)}

    def spare() -> int:
        return room - sum(widths.values()) - _GAP * (len(widths) - 1)

    for rank in sorted({column.optional for column in columns} - {0}, reverse=True):
        if spare() < 0:
            widths = {i: width for i, width in widths.items() if columns[i].optional != rank}
    left, shares = spare(), sum(columns[index].grow for index in widths)
    for index in widths:
        if grow := columns[index].grow:
            extra = left * grow // shares
            widths[index] = max(widths[index] + extra, _NARROWEST)
            left, shares = left - extra, shares - grow
    return widths


def row(columns: Sequence[Column], widths: Mapping[int, int], cells: Sequence[Cell]) -> Content:
    fitted = (fit(cells[i], width, right=columns[i].right) for i, width in widths.items())
    return Content(" " * _GAP).join(fitted)


def group_row(columns: Sequence[Column], widths: Mapping[int, int]) -> Content:
    headings = []
    for title, members in groupby(widths, key=lambda index: columns[index].group):
        span = sum(widths[index] + _GAP for index in members) - _GAP
        heading = Content(title).truncate(span, ellipsis=True)
        rule = " " + "─" * span if title else ""
        headings.append(fit((heading + Content.styled(rule, "$line")).truncate(span), span))
    return Content(" " * _GAP).join(headings)


def fit(cell: Cell, width: int, *, right: bool = False) -> Content:
    content = Content(cell) if isinstance(cell, str) else cell
    if content.cell_length > width:
        content = content.truncate(width, ellipsis=True)
    gap = max(width - content.cell_length, 0)
    return content.pad_left(gap) if right else content.pad_right(gap)
