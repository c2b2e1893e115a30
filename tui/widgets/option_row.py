"""One row of a form, made from an entry in the engine's table of options."""

from dataclasses import dataclass
from typing import Any, ClassVar

from textual import work
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import Input, Select

from toktui.engine.recipe.kinds import SWITCH
from toktui.engine.recipe.options import Option
from toktui.tui.dialogs.ask import Ask
from toktui.tui.option_text import Typed, spell
from toktui.tui.widgets.controls import Choice, Field, Labelled
from toktui.tui.widgets.working import Working

_OTHER = "other…"


class _OptionField(Field):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit", "train")]


class OptionRow(Labelled, Working):
    """An option's row: a list if it has choices, or else a field that shows the default faintly."""

    @dataclass
    class Changed(Message):
        option: Option
        value: Typed | bool | None
        """None for the default."""

    def __init__(self, option: Option) -> None:
        self.option = option
        self._choices = ("no", "yes") if option.kind is SWITCH else option.choices
        self._choices += option.suggested
        name = option.name
        self.control = Choice(self._choices, id=name) if self._choices else _OptionField(id=name)
        self._text, self._default = "", ""
        super().__init__(option.label, self.control)

    def show(self, value: Any, default: Any, inherited: str = "") -> None:
        """Show the option's value, or its default if `value` is None.

        `inherited`, if given, is shown in place of the default.
        """
        self._text = "" if value is None else spell(self.option, value)
        self._default = inherited or spell(self.option, default, is_default=True)
        if self.is_mounted:
            self._draw()

    def on_mount(self) -> None:
        self._draw()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value != self._text and event.input.has_focus:  # it also reports being mounted
            self._change(event.value)

    def on_select_changed(self, event: Select.Changed) -> None:
        if event.value != self.control.value or event.value == (self._text or self._default):
            return  # a Select also reports being mounted
        if event.value == _OTHER:
            self._ask()
        else:
            self._change("" if event.value == self._default else str(event.value))

    @work
    async def _ask(self) -> None:
        own = "" if self._text in self._choices else self._text
        text = await self.app.push_screen_wait(Ask(self.option.label, self.option.help, own, str))
        if text is not None:
            self._change(text)
        self._draw()

    def _change(self, text: str) -> None:
        self._text = text
        value = text == "yes" if self.option.kind is SWITCH else Typed(text)
        self.post_message(self.Changed(self.option, value if text else None))

    def _draw(self) -> None:
        if isinstance(self.control, Field):
            self.control.placeholder = self._default
            if self.control.value != self._text:
                self.control.put(self._text)
            return
        chosen = self._text or self._default
        first = () if self._default in self._choices else (self._default,)
        other = (_OTHER,) if self.option.suggested else ()
        self.control.offer(dict.fromkeys((*first, *self._choices, chosen, *other)), chosen)
