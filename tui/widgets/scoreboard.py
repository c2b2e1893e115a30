"""An evaluation's tables: the texts, then languages, health and longest tokens."""

from collections.abc import Iterator, Sequence

from textual.containers import Container, VerticalGroup
from textual.geometry import Region
from textual.widget import Widget

from toktui.engine.evaluation import Evaluation, Row
from toktui.tui.text import line, muted, token
from toktui.tui.widgets.columns import Column
from toktui.tui.widgets.figures import Drawn, Figures
from toktui.tui.widgets.table import Table

_LONGEST_BYTES = 200
_MOST_SIDE_BY_SIDE = 4
"""With more tokenizers, the table of languages needs the whole width."""


class Scoreboard(Container):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[Table[int]] = []
        self._active: Table[int] | None = None
        self._texts: list[Sequence[Row]] = []

    async def show(self, evaluation: Evaluation) -> None:
        report = evaluation.report()
        texts = Figures.of(evaluation.side_by_side()).add_class("-whole-row")
        languages, health = Figures.of(report.languages), Figures.of(report.health)
        longest = Figures("Longest tokens", list(_longest(evaluation)))
        self.tables = [each.table for each in (texts, languages, health, longest)]
        self._texts, self._active = [evaluation.rows, evaluation.languages], texts.table
        self.set_class(len(evaluation.columns) > _MOST_SIDE_BY_SIDE, "-crowded")
        await self.remove_children()
        await self.mount_all([texts, languages, VerticalGroup(health, longest)])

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


def _longest(evaluation: Evaluation) -> Iterator[Drawn]:
    named = evaluation.labels
    names = [line(label) for label in named.values()]
    longest = [evaluation.health[name].longest[:1] for name in named]
    tokens = [b"".join(each.data for each in found) for found in longest]
    yield Column("", max(name.cell_length for name in names)), names
    yield Column("", 11, right=True), [muted(f"{len(data):,} bytes") for data in tokens]
    yield Column("", 10, grow=1), [token(data[:_LONGEST_BYTES]) for data in tokens]
