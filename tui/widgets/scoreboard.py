"""An evaluation's tables: one against each baseline, then languages, health and longest tokens."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from textual.containers import Container, VerticalGroup
from textual.content import Content

from toktui.engine.evaluation import tables as report
from toktui.engine.evaluation.results import Evaluation, Row
from toktui.tui.text import line, muted, token
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.progress import bar
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

_TONES = {"plain": "", "good": "$success", "bad": "$error", "muted": "$muted"}
_BAR_WIDTH = 9
_LONGEST_BYTES = 200

_Drawn = tuple[Column, Sequence[Cell]]


class Scoreboard(Container):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[Table[int]] = []
        self._texts: list[Sequence[Row]] = []

    async def show(self, evaluation: Evaluation) -> None:
        found = report.tables(evaluation)
        comparisons = len(found) - 2
        self.tables = []
        self._texts = [*[evaluation.rows] * comparisons, evaluation.languages]
        panels = [self._panel(each.title, list(_columns(each)), each.notes) for each in found]
        longest = self._panel("Longest tokens", list(_longest(evaluation)), ())
        panels[0].set_class(comparisons == 1, "-whole-row")
        self.set_class(len(evaluation.subjects) > 1, "-crowded")
        await self.remove_children()
        await self.mount_all([*panels[:-1], VerticalGroup(panels[-1], longest)])

    @property
    def row(self) -> Row | None:
        """The text under the cursor, in a table of texts."""
        pairs = zip(self.tables, self._texts, strict=False)
        return next((texts[table.cursor] for table, texts in pairs if table.has_focus), None)

    def _panel(self, title: str, drawn: Sequence[_Drawn], notes: Sequence[str]) -> VerticalGroup:
        table: Table[int] = Table(
            [column for column, _ in drawn], lambda index: [cells[index] for _, cells in drawn]
        )
        table.items = range(len(drawn[0][1]))
        table.styles.height = len(table.items) + table.header_rows
        self.tables.append(table)
        remarks = [Readout(muted(" ".join(notes)))] if notes else []
        panel = VerticalGroup(table, *remarks, classes="panel")
        panel.border_title = Content(title)
        return panel


def _columns(table: report.Table) -> Iterator[_Drawn]:
    is_crowded = len(table.groups) > 2
    for group in (*table.lead, *table.groups):
        for series in group.series:
            cells = [_cell(cell, series) for cell in series.cells]
            width = max(cell_len(series.heading), *(cell.cell_length for cell in cells))
            optional = {"Bytes": 2, "Ratio": int(is_crowded)}.get(series.heading, 0)
            grow = 0 if series.is_numeric else 1
            heading = (
                series.heading.lower() if group.title or not series.is_numeric else series.heading
            )
            yield Column(heading, width, series.is_numeric, grow, optional, group.title), cells
            if series.bars:
                draw = _signed_bar if series.is_signed else _plain_bar
                column = Column("", _BAR_WIDTH, optional=3, group=group.title)
                yield column, [draw(value) for value in series.bars]


def _cell(cell: report.Cell, series: report.Series) -> Content:
    """A winner has a star, and a difference its sign, so that neither rests on colour."""
    star = "★ " if cell.tone == "good" and not series.is_signed else ""
    indent = "  " if series.heading == "Better" and not star else ""
    is_loser = series.heading == "Better" and cell.tone == "bad"
    return Content.styled(indent + star + cell.text, "$muted" if is_loser else _TONES[cell.tone])


def _plain_bar(value: float) -> Content:
    return bar(value, _BAR_WIDTH)


def _signed_bar(value: float) -> Content:
    half = _BAR_WIDTH // 2
    length = min(round(abs(value) * half * 2 + 0.4), half)
    left, right = ("━" * length * (value < 0)).rjust(half), "━" * length * (value > 0)
    return Content.assemble(
        (left, "$error"), ("┼" if length else "│", "$line"), (right, "$success")
    )


def _longest(evaluation: Evaluation) -> Iterator[_Drawn]:
    labels = report.labels(evaluation)
    names = [line(label) for label in labels.values()]
    longest = [evaluation.health[name].longest[:1] for name in labels]
    tokens = [b"".join(each.data for each in found) for found in longest]
    yield Column("", max(name.cell_length for name in names)), names
    yield Column("", 11, right=True), [muted(f"{len(data):,} bytes") for data in tokens]
    yield Column("", 10, grow=1), [token(data[:_LONGEST_BYTES]) for data in tokens]
