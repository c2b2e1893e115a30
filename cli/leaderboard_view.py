"""Prints the result of `toktui compare`, with one line for each tokenizer at any width.

The last column, "the differences", says how each tokenizer's training options differ.
"""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from toktui.cli.tables import STYLES, abridged, print_table
from toktui.engine.base.tables import Series
from toktui.engine.comparing import Leaderboard
from toktui.engine.comparing.recipes import describe
from toktui.engine.comparing.verdict import labels

_MOST_LINES_OF_TEXT = 8
"""The lines of verdict and notes that fit below a table of ten rows on a screen of 24 lines."""
_NARROWEST_WORDS = 10
"""The fewest cells that the column of names or of differences may be narrowed to."""
_SHORT_RUNTIMES = {"tiktoken hf": "tik hf", "all three": "all", "hf llama.cpp": "hf cpp"}


def print_summary(console: Console, board: Leaderboard, *, has_details: bool) -> None:
    table = board.summary()
    console.print(Text(table.title, "bold"), no_wrap=True, overflow="ellipsis")
    fitted, gap_width = _lay_out([each for _, each in table.columns], console.width)
    for cells in zip(*(_column(*each) for each in fitted), strict=True):
        line = Text(" " * gap_width).join(cells)
        line.rstrip()
        if line:
            console.print(line, soft_wrap=True)
    verdict = Text(" ".join(board.verdict)).wrap(console, console.width)
    hint = "" if has_details else f" --details adds {_what_details_add(board)}."
    notes = Text(" ".join(table.notes) + hint, "dim").wrap(console, console.width)
    gap = [Text()]
    if len(verdict) + len(notes) > _MOST_LINES_OF_TEXT:
        gap, notes = [], Text(" ".join(table.notes), "dim").wrap(console, console.width)
    for line in (*gap, *verdict, *notes):
        line.rstrip()
        console.print(line, soft_wrap=True)


def print_details(console: Console, board: Leaderboard) -> None:
    for table in board.breakdowns():
        print_table(console, table)
    for entry, label in zip(board.ranking, labels(board).values(), strict=True):
        differences = describe(entry.differs_by)
        lines = [*entry.findings, *[f"Its recipe differs by: {differences}."] * bool(differences)]
        if lines:
            console.print(Text(label, "bold"))
            console.print(Padding(Text("\n".join(lines)), (0, 0, 1, 2), expand=False))


def _what_details_add(board: Leaderboard) -> str:
    return "each text, language and finding" if board.parallel else "each text and finding"


def _lay_out(columns: Sequence[Series], room: int) -> tuple[list[tuple[Series, int]], int]:
    """Choose the columns, their widths and the gap between them.

    The gap is 2 cells, or 1 if only then is there room for the column of differences.
    """
    roomy, tight = _fit(columns, room, 2), _fit(list(map(_shortened, columns)), room, 1)
    loses_differences = tight[-1][0].role == "derived" != roomy[-1][0].role
    return (tight, 1) if loses_differences else (roomy, 2)


def _shortened(series: Series) -> Series:
    if series.heading != "Runs in":
        return series
    cells = [cell._replace(text=_SHORT_RUNTIMES.get(cell.text, cell.text)) for cell in series.cells]
    return series._replace(cells=cells)


def _fit(columns: Sequence[Series], room: int, gap: int) -> list[tuple[Series, int]]:
    """The columns that fit in `room` cells, with their widths.

    To make room it drops the columns whose role is "background", then narrows or drops the column
    of differences, and then narrows that of names.
    """

    def excess() -> int:
        return sum(width + gap for _, width in fitted) - gap - room

    fitted = [(each, max(map(cell_len, _texts(each)))) for each in columns]
    if excess() > 0:
        fitted = [(each, width) for each, width in fitted if each.role != "background"]
    last, width = fitted[-1]
    if excess() > 0 and last.role == "derived":
        left = width - excess()
        fitted[-1:] = [(last, left)] if left >= _NARROWEST_WORDS else []
    if excess() > 0:
        names, width = fitted[0]
        fitted[0] = names, max(width - excess(), _NARROWEST_WORDS)
    return fitted


def _texts(series: Series) -> list[str]:
    """The two lines of the heading, which is broken after a slash, and then the cells."""
    upper, slash, lower = series.heading.rpartition("/")
    return [upper + slash, lower, *(cell.text for cell in series.cells)]


def _column(series: Series, width: int) -> list[Text]:
    styles = ["bold", "bold", *(STYLES[cell.tone] for cell in series.cells)]
    cells = []
    for content, style in zip(_texts(series), styles, strict=True):
        cell = Text(content if series.role == "derived" else abridged(content, width), style)
        cell.truncate(width, overflow="ellipsis")
        cell.align("right" if series.is_numeric else "left", width)
        cells.append(cell)
    return cells
