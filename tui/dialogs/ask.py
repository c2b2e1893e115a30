"""Asks for one line of text."""

from collections.abc import Callable
from typing import TypeVar

from textual.app import ComposeResult
from textual.containers import HorizontalGroup

from toktui.engine.base.errors import ToktuiError
from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.text import failure, muted
from toktui.tui.widgets.controls import Action, Field
from toktui.tui.widgets.readout import Readout

Answer = TypeVar("Answer")


class Ask(Dialog[Answer]):
    """A dialog with one field. While `accept` refuses the text, it stays open and shows why."""

    AUTO_FOCUS = "Field"

    def __init__(
        self,
        title: str,
        hint: str | Callable[[str], str],
        value: str,
        accept: Callable[[str], Answer],
    ) -> None:
        """`hint` may be a function of the text that is in the field."""
        super().__init__(title)
        self._hint, self._value, self._accept = hint, value, accept

    def body(self) -> ComposeResult:
        yield Field(self._value, id="answer")
        yield Readout(muted(self._hint_for(self._value)))
        with HorizontalGroup(classes="actions"):
            yield Action("Cancel", "back_out")
            yield Action("OK", "accept", primary=True)

    def on_input_changed(self, event: Field.Changed) -> None:
        self.query_one(Readout).show(muted(self._hint_for(event.value.strip())))

    def _hint_for(self, text: str) -> str:
        return self._hint(text) if callable(self._hint) else self._hint

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        if not self.is_active:  # `accept` may act, as a rename does, so it must not run twice
            return
        try:
            self.answer(self._accept(self.query_one(Field).value.strip()))
        except ToktuiError as error:
            self.query_one(Readout).show(failure(error))
