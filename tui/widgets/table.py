"""A table that draws only the rows in view, so that 200,000 cost no more than twenty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from textual import events
from textual.actions import SkipAction
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size, clamp
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from toktui.tui.widgets.columns import Cell, Column, fit, group_row, row, share_out

Item = TypeVar("Item")


class Table(ScrollView, Generic[Item], can_focus=True):
    """A table with a row for each item. `cells` turns an item into its cells when it is drawn."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "arrow(-1)", show=False),
        Binding("down", "arrow(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "edge(False)", show=False),
        Binding("end", "edge(True)", show=False),
    ]

    @dataclass
    class Moved(Message):
        """The user moved the cursor."""

        table: "Table[Any]"

        @property
        def control(self) -> "Table[Any]":
            return self.table

    class Clicked(Moved):
        """The user clicked a row."""

    class Opened(Moved):
        """The user double-clicked a row."""

    def __init__(
        self,
        columns: Sequence[Column],
        cells: Callable[[Item], Sequence[Cell]],
        *,
        title: str = "",
        empty: str = "",
        cursor: bool = True,
        id: str | None = None,
    ) -> None:
        super().__init__(id=id, classes="panel")
        self.border_title = title
        self.can_focus = self._has_cursor = cursor
        self.columns, self.cells, self.empty = columns, cells, empty
        self.items: Sequence[Item] = ()
        self.cursor = 0
        self.marks_idle_cursor = True
        self._from_top = False

    @property
    def current(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    @property
    def in_view(self) -> Sequence[Item]:
        top = self.scroll_offset.y
        return self.items[top : top + self._rows_in_view]

    def show(
        self, items: Sequence[Item], *, cursor: int | None = None, from_top: bool = False
    ) -> None:
        """Replace the rows. With `from_top`, scroll so that the cursor's row is the first."""
        self.items = items
        self.virtual_size = Size(0, len(items) + self.header_rows if items else 1)
        self._from_top = from_top
        self.move_to(self.cursor if cursor is None else cursor)

    def move_to(self, index: int) -> None:
        self.cursor = clamp(index, 0, max(len(self.items) - 1, 0))
        self._reveal_cursor()
        self.refresh()

    def action_step(self, rows: int) -> None:
        before, self._from_top = self.cursor, False
        self.move_to(before + rows)
        if self.cursor != before:
            self.post_message(self.Moved(self))

    def action_arrow(self, rows: int) -> None:
        if not 0 <= self.cursor + rows < len(self.items):
            raise SkipAction  # the screen may take the key, to move on to the next table
        self.action_step(rows)

    def action_page(self, direction: int) -> None:
        self.action_step(direction * self._rows_in_view)

    def action_edge(self, last: bool) -> None:
        self.action_step(len(self.items) * (1 if last else -1))

    def on_resize(self) -> None:
        self._reveal_cursor()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or offset.y < self.header_rows or not self._has_cursor:
            return
        index = self.scroll_offset.y + offset.y - self.header_rows
        if index < len(self.items):
            self.action_step(index - self.cursor)
            self.post_message(self.Opened(self) if event.chain == 2 else self.Clicked(self))

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        line = fit(self._line(y, width), width)
        strips = Visual.to_strips(self, line, width, 1, self.visual_style)
        return strips[0] if strips else Strip.blank(width)

    @property
    def header_rows(self) -> int:
        return any(c.title for c in self.columns) + any(c.group for c in self.columns)

    @property
    def _rows_in_view(self) -> int:
        return max(self.scrollable_content_region.height - self.header_rows, 1)

    def _reveal_cursor(self) -> None:
        if self._has_cursor and self.size.height:
            top = clamp(self.scroll_offset.y, self.cursor - self._rows_in_view + 1, self.cursor)
            self.scroll_to(
                y=self.cursor if self._from_top else top, animate=False, force=True, immediate=True
            )

    def _line(self, y: int, width: int) -> Content:
        if not self.items:
            return Content.styled(f" {self.empty}" if y == 0 else "", "$muted")
        widths = share_out(self.columns, width - 2)
        if y < self.header_rows - 1:
            return Content(" ") + group_row(self.columns, widths)
        if y < self.header_rows:
            titles = row(self.columns, widths, [column.title for column in self.columns])
            return Content(" ") + titles.stylize("$muted")
        index = self.scroll_offset.y + y - self.header_rows
        if index >= len(self.items):
            return Content()
        cells = row(self.columns, widths, self.cells(self.items[index]))
        if index != self.cursor or not self._has_cursor:
            return Content(" ") + cells
        if not self.has_focus:
            return Content.styled("▎" if self.marks_idle_cursor else " ", "$muted") + cells
        marked = fit(Content.styled("▌", "$primary") + cells, width)
        return marked.stylize_before("bold on $selection")
