"""A table's columns, and how they share its width."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from rich.cells import cell_len
from textual.content import Content

Cell = Content | str
"""The content of one cell. A str is drawn as it is, never as markup."""

_GAP = 2
_NARROWEST = 3


@dataclass(frozen=True)
class Column:
    title: str
    width: int
    right: bool = False
    grow: int = 0
    """The column's weight when spare width is shared out, or a lack of width. 0 keeps it fixed."""
    optional: int = 0
    """In a narrow table, columns with the highest number are hidden first. 0 is never hidden."""
    group: str = ""
    """A heading that spans this column and the adjacent ones with the same `group`."""


def share_out(columns: Sequence[Column], room: int) -> dict[int, int]:
    """The width of each column that is shown, by its index."""
    widths = _least_widths(columns, range(len(columns)))

    def spare() -> int:
        return room - _span(widths.values())

    for rank in sorted({column.optional for column in columns} - {0}, reverse=True):
        if spare() < 0:
            widths = _least_widths(columns, [i for i in widths if columns[i].optional != rank])
    left, shares = spare(), sum(columns[index].grow for index in widths)
    for index in widths:
        if grow := columns[index].grow:
            extra = left * grow // shares
            widths[index] = max(widths[index] + extra, _NARROWEST)
            left, shares = left - extra, shares - grow
    return widths


def needed_room(columns: Sequence[Column]) -> int:
    """The width that the columns which are never hidden need, without shrinking."""
    kept = [index for index, column in enumerate(columns) if not column.optional]
    return _span(_least_widths(columns, kept).values())


def _least_widths(columns: Sequence[Column], shown: Iterable[int]) -> dict[int, int]:
    """The columns' own widths, and more where a group is narrower than its heading."""
    widths = {index: columns[index].width for index in shown}
    for title, members in groupby(list(widths), key=lambda index: columns[index].group):
        indices = list(members)
        widths[indices[0]] += max(cell_len(title) - _span([widths[i] for i in indices]), 0)
    return widths


def _span(widths: Collection[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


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
