"""Asks for one of a list."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.text import line, muted
from toktui.tui.widgets.columns import Column
from toktui.tui.widgets.table import Table


class Pick(Dialog[int]):
    """A dialog that lists names with descriptions. Its result is the chosen one's index."""

    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "choose", show=False)]

    def __init__(self, title: str, options: Sequence[tuple[str, str]]) -> None:
        super().__init__(title, "enter choose · esc cancel")
        width = min(max(line(name).cell_length for name, _ in options), 30)
        self._table: Table[tuple[str, str]] = Table(
            [Column("", width), Column("", 10, grow=1)],
            lambda option: (line(option[0]), muted(option[1])),
        )
        self._options = options

    def body(self) -> ComposeResult:
        self._table.styles.height = min(len(self._options), 14)
        self._table.show(self._options)
        yield self._table

    def on_table_clicked(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        self.answer(self._table.cursor)
