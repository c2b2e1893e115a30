"""Shows text that is too long for its place on a screen."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content

from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.widgets.readout import Readout


class Note(Dialog[None]):
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "back_out", show=False)]

    def __init__(self, title: str, text: Content) -> None:
        super().__init__(title, "esc close")
        self._text = text

    def body(self) -> ComposeResult:
        yield VerticalScroll(Readout(self._text))
