"""Prints tables with headings that span columns. One too wide for the terminal is split up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from toktui.engine.base.tables import Group, ReportTable, Series

STYLES = {"plain": "", "good": "green", "bad": "red", "muted": "dim"}
_INDENT = 2
_BAR_WIDTHS = (21, 17, 13, 9, 0)
_NAME_WIDTHS = (60, 40, 32, 26, 22, 19, 16, 12)


@dataclass(frozen=True)
class _Fit:
    name_width: int
    bar_width: int = 0
    group_gap: int = 2
    gap: int = 1


def print_table(console: Console, table: ReportTable) -> None:
    console.print(Text(table.title, "bold"))
    room = console.width - _INDENT
    fit = _choose_fit(table, room, with_bars=console.is_terminal)
    for index, groups in enumerate(_parts(table, fit, room)):
        if index:
            console.print()
        for line in _lines([*table.lead, *groups], fit):
            line.rstrip()
            console.print(Text(" " * _INDENT) + line, soft_wrap=True)
    for note in table.notes:
        console.print(Padding(Text(note, "dim"), (0, 0, 0, _INDENT), expand=False))
    console.print()


def _choose_fit(table: ReportTable, room: int, *, with_bars: bool) -> _Fit:
    """Choose the roomiest layout that fits.

    As the terminal narrows, the bars go first, then white space, then optional columns and the
    middle of long names. At last the table is split into several.
    """
    widest = _NAME_WIDTHS[0]
    roomy = [_Fit(widest, bar, 4, 2) for bar in (_BAR_WIDTHS if with_bars else [0])]
    tight = [_Fit(widest, 0, 3, 2), _Fit(widest, 0, 2, 2), *map(_Fit, _NAME_WIDTHS)]
    needed = [group for group in table.groups if not group.is_optional]
    choices: list[tuple[_Fit, Sequence[Sequence[Group]]]] = [
        *((fit, [table.groups]) for fit in roomy + tight[:-2]),
        *((fit, [needed]) for fit in tight),
        *((fit, [[group] for group in needed]) for fit in tight),
    ]
    for fit, parts in choices:
        if all(_width([*table.lead, *part], fit) <= room for part in parts):
            return fit
    return tight[-1]


def _parts(table: ReportTable, fit: _Fit, room: int) -> Iterator[list[Group]]:
    part: list[Group] = []
    for group in table.groups:
        if part and _width([*table.lead, *part, group], fit) > room:
            if group.is_optional:
                continue
            yield part
            part = []
        part.append(group)
    yield part


def _width(groups: Sequence[Group], fit: _Fit) -> int:
    return max(line.cell_len for line in _lines(groups, fit))


def _lines(groups: Sequence[Group], fit: _Fit) -> list[Text]:
    blocks = [_block(group, fit) for group in groups]
    lines = [Text(" " * fit.group_gap).join(row) for row in zip(*blocks, strict=True)]
    return lines if any(group.title for group in groups) else lines[1:]


def _block(group: Group, fit: _Fit) -> list[Text]:
    """The lines of a group of columns, all of one width: title, headings, a rule, and the rows."""
    columns = [column for series in group.series for column in _columns(series, fit)]
    heading, *rows = (Text(" " * fit.gap).join(row) for row in zip(*columns, strict=True))
    width = max(heading.cell_len, min(cell_len(group.title), fit.name_width))
    title = Text.assemble((abridged(group.title, width), "bold cyan"))
    if group.title and (rest := width - title.cell_len - 1) > 0:
        title.append(" " + "─" * rest, "dim")
    lines = [
        _aligned(line, width, right=True) for line in (heading, Text("─" * width, "dim"), *rows)
    ]
    return [_aligned(title, width, right=False), *lines]


def _columns(series: Series, fit: _Fit) -> Iterator[list[Text]]:
    cells = [Text(abridged(series.heading, fit.name_width), "bold")]
    cells += (Text(abridged(c.text, fit.name_width), STYLES[c.tone]) for c in series.cells)
    width = max(series.width, *(cell.cell_len for cell in cells))
    yield [_aligned(cell, width, right=series.is_numeric) for cell in cells]
    if series.bars and fit.bar_width:
        draw = _signed_bar if series.is_signed else _bar
        yield [Text(" " * fit.bar_width), *(draw(value, fit.bar_width) for value in series.bars)]


def _bar(value: float, width: int) -> Text:
    halves = round(value * width * 2)
    return Text(("━" * (halves // 2) + "╸" * (halves % 2)).ljust(width), "cyan")


def _signed_bar(value: float, width: int) -> Text:
    side = width // 2
    halves = round(abs(value) * side * 2)
    whole = "━" * (halves // 2)
    left = "╺" * (halves % 2) + whole if value < 0 else ""
    right = whole + "╸" * (halves % 2) if value > 0 else ""
    return Text.assemble((left.rjust(side), "red"), ("│", "dim"), (right.ljust(side), "green"))


def _aligned(text: Text, width: int, *, right: bool) -> Text:
    space = " " * (width - text.cell_len)
    return Text.assemble(space, text) if right else Text.assemble(text, space)


def abridged(text: str, width: int) -> str:
    """Shorten a name by cutting out its middle, since names tend to differ at their ends."""
    head, tail = text[: width // 3], text[width // 3 :]
    while cell_len(text) > width and tail:
        tail = tail[1:]
        text = f"{head}…{tail}"
    return text
