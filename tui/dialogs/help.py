"""The keys of the screen in view, the keys that work everywhere, and a glossary."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalScroll
from textual.content import Content

from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.text import key, line
from toktui.tui.widgets.footer import key_name
from toktui.tui.widgets.readout import Readout

if TYPE_CHECKING:
    from toktui.tui.screens.page import Page

GLOSSARY = {
    "token": "A run of bytes with an id. A model reads and writes ids.",
    "merge": "Joining the most frequent pair of tokens into a new one. Training repeats it.",
    "frequency": "How often a merge's pair stood together when it was chosen.",
    "vocabulary": "All the tokens: the 256 bytes, one for each merge, and the specials.",
    "pattern": "The regex that first cuts text into words. No merge crosses a word's edge.",
    "special": "A token such as <|bos|> that marks structure. Plain text never becomes one.",
    "bytes/token": "Compression. The higher it is, the fewer tokens a text needs.",
    "held-out": "Text that was kept out of training, so that it measures fairly.",
    "baseline": "Another tokenizer that a run is compared with.",
    "suspect": "A token that the text hardly uses, or that a few documents account for.",
    "shard": "One of the files that a large dataset comes in.",
    "run": "One trained tokenizer, saved with its recipe and its curves.",
    "mixture": "Several sources, each weighted to a share of the training bytes.",
    "superword": "A token that spans spaces, such as “of the”.",
    "loss mask": "Marks the tokens of a conversation that a model is trained to write.",
    "· ↵ →": "A space, a line end and a tab in a token. \\xNN is part of a character.",
}


class Help(Dialog[None]):
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,f1", "back_out", show=False)]

    def __init__(self, page: "Page", names: Sequence[str]) -> None:
        super().__init__("Help", "↓ for the glossary · esc close")
        self._page, self._names = page, names

    def body(self) -> ComposeResult:
        own = [(key_name(each), each.tooltip) for each in self._page.explained_bindings()]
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
        with VerticalScroll():
            yield from _section(f"{self._page.NAME}: {self._page.PURPOSE}", own)
            yield from _section("Everywhere", everywhere)
            yield from _section("Glossary", GLOSSARY.items())


def _section(title: str, entries: Iterable[tuple[str, str]]) -> ComposeResult:
    yield Readout(Content.styled(title, "bold"), classes="heading")
    for term, meaning in entries:
        yield HorizontalGroup(Readout(key(term), classes="term"), Readout(line(meaning)))
