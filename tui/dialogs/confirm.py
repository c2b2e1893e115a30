"""Asks before work would be lost."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup

from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.text import paragraphs
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.readout import Readout


class Confirm(Dialog[bool]):
    """A yes-or-no dialog. Enter means no, so that one press too many loses nothing."""

    AUTO_FOCUS = ".back-out"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "agree", show=False),
        Binding("n", "back_out", show=False),
    ]

    def __init__(self, question: str, detail: str, *, yes: str, no: str = "Cancel") -> None:
        super().__init__(question, "y yes · n no")
        self._detail, self._yes, self._no = detail, yes, no

    def body(self) -> ComposeResult:
        yield Readout(paragraphs(self._detail))
        with HorizontalGroup(classes="actions"):
            yield Action(self._no, "back_out")
            yield Action(self._yes, "agree")

    def action_agree(self) -> None:
        self.answer(True)
