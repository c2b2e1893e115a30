"""A dialog that shows how each tokenizer cuts the text of one row of an evaluation into tokens."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from toktui.engine.evaluation import Evaluation, Row
from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.widgets.cuts import EXCERPT_CHARS, Cuts, cuts_of
from toktui.tui.widgets.token_flow import TokenFlow


class CutsDialog(Dialog[None]):
    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "-narrow"), (124, "-wide")]  # type: ignore[misc]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("i", "toggle_ids", show=False),
        Binding("enter", "back_out", show=False),
        Binding("down", "scroll(1)", show=False),
        Binding("up", "scroll(-1)", show=False),
    ]
    AUTO_FOCUS = ""

    def __init__(self, row: Row, evaluation: Evaluation) -> None:
        extent = f", its first {EXCERPT_CHARS:,} characters" * (len(row.text) > EXCERPT_CHARS)
        super().__init__(row.name + extent, "↑↓ scroll · i ids · esc close")
        self._cuts = cuts_of(row, evaluation)
        self._show_ids = False

    def body(self) -> ComposeResult:
        yield Cuts()

    async def on_mount(self) -> None:
        await self.query_one(Cuts).show(self._cuts, show_ids=self._show_ids)

    async def action_toggle_ids(self) -> None:
        self._show_ids = not self._show_ids
        await self.on_mount()

    def action_scroll(self, rows: int) -> None:
        for flow in self.query(TokenFlow):
            flow.scroll_relative(y=rows * (1 + self._show_ids), animate=False)
