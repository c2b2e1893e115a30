"""An evaluation's tables: the texts and the languages or, on request, the vocabulary's figures."""

from collections.abc import Iterator, Sequence

from textual.containers import Container
from textual.geometry import Region
from textual.widget import Widget

from toktui.engine.evaluation import Evaluation, Row
from toktui.tui.text import line, muted, token
from toktui.tui.widgets.columns import Column
from toktui.tui.widgets.figures import Drawn, Figures, in_parts
from toktui.tui.widgets.table import Table

_LONGEST_BYTES = 200


class Scoreboard(Container):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[Table[int]] = []
        self.shows_health = False
        self._active: Table[int] | None = None
        self._texts: Sequence[Sequence[Row]] = []
        self._evaluation: Evaluation | None = None
        self._layout: tuple[object, ...] = ()

    async def show(self, evaluation: Evaluation) -> None:
        self._evaluation, self._layout = evaluation, ()
        await self.fit()

    async def fit(self) -> bool:
        """Split tables that are too wide for their headings. Returns whether any were rebuilt."""
        if (evaluation := self._evaluation) is None:
            return False
        room, report = self.app.size.width, evaluation.report()
        whole = (evaluation.side_by_side(), report.languages, report.health)
        parts = [in_parts(table, room) for table in whole]
        layout = (self.shows_health, [len(part.groups) for each in parts for part in each])
        if layout == self._layout:
            return False
        self._layout = layout
        texts, languages, health = parts
        if self.shows_health:
            panels = [
                *map(Figures.of, health),
                Figures("Longest tokens", list(_longest(evaluation))),
            ]
            self._texts = []
        else:
            panels = [*map(Figures.of, (*texts, *languages))]
            self._texts = [evaluation.rows] * len(texts) + [evaluation.languages] * len(languages)
        self.tables = [panel.table for panel in panels]
        self._active = self.tables[0]
        await self.remove_children()
        await self.mount_all(panels)
        return True

    @property
    def row(self) -> Row | None:
        """The evaluated text under the cursor, or None while the vocabulary's figures show."""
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
