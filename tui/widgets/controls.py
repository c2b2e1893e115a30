"""Inputs and buttons that are one row high."""

from collections.abc import Iterable
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, Vertical
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Button, Input, Select, TextArea
from textual.widgets.button import ButtonVariant

from toktui.tui.text import line
from toktui.tui.widgets.readout import Readout

_LEAVE = Binding("escape", "screen.leave_field", "leave field")


def _without_controls(strip: Strip) -> Strip:
    """Draw controls and bidi marks as spaces, so that pasted ones never reach the terminal."""
    if strip.text.isprintable():
        return strip
    safe = (
        Segment("".join(c if c.isprintable() else " " * cell_len(c) for c in text), style)
        for text, style, _ in strip
    )
    return Strip(safe).adjust_cell_length(strip.cell_length)


def _as_one_line(text: str) -> str:
    return " ".join(filter(None, text.splitlines()))


class Field(Input):
    BINDINGS: ClassVar[list[BindingType]] = [_LEAVE]

    def __init__(self, value: str = "", *, placeholder: str = "", id: str) -> None:
        super().__init__(value, placeholder, id=id, compact=True)
        self.cursor_blink = False

    def render_line(self, y: int) -> Strip:
        return _without_controls(super().render_line(y))

    def on_paste(self, event: events.Paste) -> None:
        """Join pasted lines into one, since `Input`'s handler would keep only the first."""
        event.text = _as_one_line(event.text)

    def take_paste(self, text: str) -> None:
        """Take the focus, and replace the value by text that was pasted outside the field."""
        self.select_on_focus = False  # or the next key would replace the text
        self.screen.set_focus(self)
        self.value = _as_one_line(text)
        self.cursor_position = len(self.value)

    def put(self, value: str) -> None:
        """Set the value without it counting as the user's change."""
        with self.prevent(Input.Changed):
            self.value = value


class TextBox(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [_LEAVE]

    def __init__(self, text: str, *, title: str, id: str) -> None:
        super().__init__(text, id=id, classes="panel", highlight_cursor_line=False)
        self.border_title = title
        self.cursor_blink = False

    def take(self, text: str) -> None:
        """Take the focus, and replace the text by one that was typed or pasted outside the box."""
        self.screen.set_focus(self)
        self.move_cursor(self.replace(text, (0, 0), self.document.end).end_location)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()  # `TextArea` inserts it, so the page must not

    def render_line(self, y: int) -> Strip:
        return _without_controls(super().render_line(y))


class Choice(Select[str]):
    """A drop-down list. Up and down move through the form, as they do from a field."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
        Binding("enter", "show_overlay", "choose"),
        Binding("space", "show_overlay", show=False),
    ]

    def __init__(self, values: Iterable[str], *, id: str) -> None:
        options = [(line(value), value) for value in values]
        super().__init__(options, allow_blank=False, compact=True, id=id)

    def offer(self, values: Iterable[str], chosen: str) -> None:
        with self.prevent(Select.Changed):
            self.set_options((line(value), value) for value in values)
            self.value = chosen

    def put(self, value: str) -> None:
        with self.prevent(Select.Changed):
            self.value = value


class Action(Button):
    """A button that runs an action of the screen or dialog that it is on."""

    def __init__(self, label: str, action: str, *, primary: bool = False) -> None:
        variant: ButtonVariant = "primary" if primary else "default"
        name = action.partition("(")[0].replace("_", "-")
        super().__init__(Content(label), variant, classes=name, compact=True)
        self.active_effect_duration = 0
        self.runs = action


class Labelled(HorizontalGroup):
    def __init__(self, label: str, *controls: Widget, classes: str | None = None) -> None:
        super().__init__(Readout(label, classes="label"), *controls, classes=classes)

    def on_descendant_focus(self) -> None:
        self.children[0].set_class(self.has_focus_within, "-active")

    on_descendant_blur = on_descendant_focus


class Scroller(Vertical):
    """A container that scrolls with the focus and the wheel, but not with the arrow keys."""
