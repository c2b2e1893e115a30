"""The keys of the screen in view, the keys that work everywhere, and a glossary."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content

from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.glossary import BASICS, BY_SCREEN
from toktui.tui.text import key, line
from toktui.tui.widgets.footer import key_name
from toktui.tui.widgets.readout import Readout

if TYPE_CHECKING:
    from toktui.tui.screens.page import Page

_WIDTH, _FRAME, _TERM_WIDTH = 80, 5, 15


class Help(Dialog[None]):
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,f1", "back_out", show=False)]

    def __init__(self, page: "Page", names: Sequence[str]) -> None:
        super().__init__("Help", "↓ for the glossary · esc close")
        self._page, self._names = page, names

    def body(self) -> ComposeResult:
        own = [(key_name(each), each.tooltip) for each in self._page.explained_bindings()]
        own_words = BY_SCREEN.get(self._page.NAME, BASICS)
        everywhere = [
            (f"0 to {len(self._names) - 1}", ", ".join(self._names)),
            ("tab", "Move between panels and fields"),
            ("esc", "Leave a field, or cancel the screen's job"),
            ("b", "Models: add a baseline, or a base to extend or prune"),
            ("c", "Copy the headless command"),
            ("^p", "The palette: every action, and the themes"),
            ("!", "Read a result's warnings in full"),
            ("q ^q", "Quit"),
        ]
        width = max(min(self.app.size.width, _WIDTH) - _FRAME, 2 * _TERM_WIDTH)
        with VerticalScroll():
            yield from _section(f"{self._page.NAME}: {self._page.PURPOSE}", own, width)
            yield from _section("Its words", own_words.items(), width)
            yield from _section("Everywhere", everywhere, width)
            others = (words for words in (BASICS, *BY_SCREEN.values()) if words is not own_words)
            entries = [entry for words in others for entry in words.items()]
            entries.sort(key=lambda entry: entry[0].lower())
            yield from _section("Glossary", entries, width)


def _section(title: str, entries: Iterable[tuple[str, str]], width: int) -> ComposeResult:
    yield Readout(Content.styled(title, "bold"), classes="heading")
    rows = (
        key(term.ljust(_TERM_WIDTH) if index == 0 else " " * _TERM_WIDTH) + row
        for term, meaning in entries
        for index, row in enumerate(line(meaning).wrap(width - _TERM_WIDTH))
    )
    yield Readout(Content("\n").join(rows))  # a widget for each entry would take a second to open
