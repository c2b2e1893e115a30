"""What all dialogs share: a titled box, buttons that run actions, and Esc to back out."""

from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen

from toktui.tui.text import line
from toktui.tui.widgets.controls import Action, Field
from toktui.tui.widgets.working import Working

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None], Working):
    """The base of all dialogs. A dialog's result is None if the user backs out."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "back_out", show=False),
        Binding("left", "app.focus_previous", show=False),
        Binding("right", "app.focus_next", show=False),
    ]

    def __init__(self, title: str, keys: str = "") -> None:
        super().__init__()
        self._heading, self._keys = title, keys

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = line(self._heading)
            box.border_subtitle = line(self._keys)
            yield from self.body()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def answer(self, answer: Answer | None) -> None:
        if self.is_active:  # a second key may arrive before the dialog has gone
            self.dismiss(answer)

    def before_key(self, event: events.Key) -> None:
        """Called before a key goes to the focused widget, so that a dialog can move the focus.

        In `on_key` that would be too late: quickly typed keys would overtake each other.
        """

    def on_paste(self, event: events.Paste) -> None:
        """Text that is pasted while a list or a button has the focus goes to the dialog's field."""
        if fields := self.query(Field):
            fields.first().take_paste(event.text)

    def action_back_out(self) -> None:
        self.answer(None)

    action_leave_field = action_back_out

    async def on_button_pressed(self, event: Action.Pressed) -> None:
        if isinstance(event.button, Action):
            await self.run_action(event.button.runs)
