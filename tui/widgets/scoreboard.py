"""An evaluation's tables: one against each baseline, then languages, health and longest tokens."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from textual.containers import Container, VerticalGroup
from textual.content import Content
from textual.geometry import Region
from textual.widget import Widget

from toktui.engine.base import tables
from toktui.engine.evaluation import Evaluation, Row
from toktui.engine.evaluation.tables import labels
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
        self._active: Table[int] | None = None
        self._texts: list[Sequence[Row]] = []

    async def show(self, evaluation: Evaluation) -> None:
        report = evaluation.report()
        self.tables = []
        self._texts = [*[evaluation.rows] * len(report.comparisons), evaluation.languages]
        *comparisons, languages, health = (
            self._panel(each.title, list(_columns(each)), each.notes)
            for each in (*report.comparisons, report.languages, report.health)
        )
        notes = Readout(muted(" ".join(report.notes)), classes="-whole-row")
        longest = self._panel("Longest tokens", list(_longest(evaluation)), ())
        comparisons[0].set_class(len(comparisons) == 1, "-whole-row")
        self.set_class(len(evaluation.subjects) > 1, "-crowded")
        self._active = self.tables[0]
        await self.remove_children()
        await self.mount_all([*comparisons, notes, languages, VerticalGroup(health, longest)])

    @property
    def row(self) -> Row | None:
        """The text under the cursor, in a table of texts."""
        pairs = zip(self.tables, self._texts, strict=False)
        return next((texts[table.cursor] for table, texts in pairs if table is self._active), None)

    def on_descendant_focus(self) -> None:
        self._active = next((table for table in self.tables if table.has_focus), self._active)

    def reveal_cursor(self) -> None:
        """Scroll to the whole of the active table if it fits, and in any case to its cursor."""
        table, scroller = self._active, self.parent
        if table and isinstance(scroller, Widget) and isinstance(panel := table.parent, Widget):
            shift = scroller.scroll_offset - scroller.content_region.offset
            top = table.region.y + table.header_rows + table.cursor
            fits = panel.region.height <= scroller.size.height
            region = panel.region if fits else Region(0, top - 3, 1, 6)
            scroller.scroll_to_region(region.translate(shift), animate=False, x_axis=False)

    def _panel(self, title: str, drawn: Sequence[_Drawn], notes: Sequence[str]) -> VerticalGroup:
        table: Table[int] = Table(
            [column for column, _ in drawn], lambda index: [cells[index] for _, cells in drawn]
        )
        table.items = range(len(drawn[0][1]))
        table.styles.height = len(table.items) + table.header_rows
        table.marks_idle_cursor = False
        self.tables.append(table)
        remarks = [Readout(muted(" ".join(notes)))] if notes else []
        panel = VerticalGroup(table, *remarks, classes="panel score")
        panel.border_title = Content(title)
        return panel


def _columns(table: tables.Table) -> Iterator[_Drawn]:
    is_crowded = len(table.groups) > 2
    optional_by_role = {"background": 3, "derived": 2 * is_crowded, "verdict": 1, "main": 0}
    for group in (*table.lead, *table.groups):
        for series in group.series:
            cells = [_cell(cell, series) for cell in series.cells]
            widths = (cell_len(series.heading), series.width, *(c.cell_length for c in cells))
            optional = optional_by_role[series.role]
            grow = not series.is_numeric and not group.is_optional
            right = series.is_numeric
            yield Column(series.heading, max(widths), right, grow, optional, group.title), cells
            if series.bars:
                draw = _signed_bar if series.is_signed else _plain_bar
                column = Column("", _BAR_WIDTH, optional=4, group=group.title)
                yield column, [draw(value) for value in series.bars]


def _cell(cell: tables.Cell, series: tables.Series) -> Content:
    """A winner has a star, and a difference its sign, so that neither rests on colour."""
    if cell.tone == "good" and not series.is_signed:
        return Content.styled(f"★ {cell.text}", _TONES["good"])
    if series.role == "verdict":
        return muted(f"  {cell.text}")
    return Content.styled(cell.text, _TONES[cell.tone])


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
    named = labels(evaluation)
    names = [line(label) for label in named.values()]
    longest = [evaluation.health[name].longest[:1] for name in named]
    tokens = [b"".join(each.data for each in found) for found in longest]
    yield Column("", max(name.cell_length for name in names)), names
    yield Column("", 11, right=True), [muted(f"{len(data):,} bytes") for data in tokens]
    yield Column("", 10, grow=1), [token(data[:_LONGEST_BYTES]) for data in tokens]
