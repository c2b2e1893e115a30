"""Inspect: how the current run cuts a text, what its tokens are, and how it renders a chat."""

from functools import partial
from typing import ClassVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widget import Widget

from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.inspection import Inspector
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.tui.dialogs.pick import Pick
from toktui.tui.screens.page import GO_TO_TRAIN, Page
from toktui.tui.session import Session
from toktui.tui.text import failure, muted
from toktui.tui.widgets.chat_view import ChatView
from toktui.tui.widgets.controls import TextBox
from toktui.tui.widgets.cuts import Cuts, cut_by_each
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.header import tabs
from toktui.tui.widgets.readout import Links
from toktui.tui.widgets.vocabulary_browser import KINDS, ORDERS, VocabularyBrowser

_SHORT_EXAMPLE = "The área is 3.14159 * r**2"
_EXAMPLE = """\
A tokenizer decides what a model sees: words, fragments or bytes.
def área(r):
    return 3.14159 * r**2  # 원의 넓이"""
_VIEWS = {"Text": "t", "Vocabulary": "v", "Conversation": "m"}


class InspectPage(Page):
    NAME = "Inspect"
    PURPOSE = "look inside the current run"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "type", "type", tooltip="Type or paste here"),
        Binding("slash", "search", "search", key_display="/", tooltip="Search the vocabulary"),
        Binding("i", "toggle_ids", "ids", tooltip="Show or hide the ids"),
        Binding("f", "filter", "filter", tooltip="List one kind of token"),
        Binding("o", "order", "sort", tooltip="Choose the vocabulary's order"),
        Binding("b", "models", "baselines", tooltip="Choose the baselines, or add one"),
        Binding("n", "next_chat", "next model", tooltip="Show the next model's chat template"),
        Binding("t", "view('Text')", show=False, tooltip="Cut a text into tokens"),
        Binding("v", "view('Vocabulary')", show=False, tooltip="Browse the vocabulary"),
        Binding("m", "view('Conversation')", show=False, tooltip="Show a conversation's loss mask"),
        GO_TO_TRAIN,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.editor = TextBox(_EXAMPLE, title="Text", id="text")
        self.cuts, self.chat = Cuts(), ChatView(session.jobs)
        self.browser = VocabularyBrowser(session.jobs)
        self._views = dict(
            zip(_VIEWS, (Vertical(self.editor, self.cuts), self.browser, self.chat), strict=True)
        )
        self._view = "Text"
        self._tabs, self._empty = Links(id="views"), Empty()
        self._inspected: Run | None = None
        self._ours: dict[str, Vocabulary] = {}
        self._baselines: dict[str, Vocabulary] = {}
        self._sought: tuple[str, ...] = ()
        self._show_ids = True

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self._tabs
        yield from self._views.values()

    def on_mount(self) -> None:
        if self.screen.has_class("-short"):
            self.editor.text = _SHORT_EXAMPLE

    def enter(self) -> None:
        run = self.session.run
        if run is None:
            self.add_class("-empty")
            self._empty.invite_training("Inspect shows its tokens, and how it cuts what you type.")
        elif run is not self._inspected:
            self.add_class("-empty")
            self._empty.say("Loading")
            self._load(run)
        elif self.session.baselines != self._sought:
            self._load_baselines()
        self._inspected = run

    def command(self) -> list[str]:
        words = ["toktui", "inspect", *([self.session.run.reference] if self.session.run else [])]
        return (
            [*words, "--text", self.editor.text] if self._view == "Text" and self._ours else words
        )

    def resting_focus(self) -> Widget:
        is_browsing = self._view == "Vocabulary" and not self.has_class("-empty")
        return self.browser.table if is_browsing else self

    def is_available(self, action: str) -> bool:
        if self.has_class("-empty"):
            return False
        if action in ("filter", "order"):
            return self._view == "Vocabulary"
        if action == "next_chat":
            return self._view == "Conversation" and self.chat.has_others
        if action in ("type", "toggle_ids"):
            return self._view == "Text" or (self._view == "Conversation" and self.chat.can_render)
        return True

    def on_text_area_changed(self) -> None:
        self._cut()
        self.refresh_bindings()

    def action_view(self, name: str) -> None:
        self._view = name
        for each, view in self._views.items():
            view.set_class(each != name, "-away")
        links = [(key, each, f"screen.on_page(\"view('{each}')\")") for each, key in _VIEWS.items()]
        self._tabs.show(tabs(links, name, style="bold underline"))
        self.rest()
        self.changed()

    def action_type(self) -> None:
        editor = self.editor if self._view == "Text" else self.chat.editor
        self.screen.set_focus(editor)
        if editor.text in (_EXAMPLE, _SHORT_EXAMPLE):
            editor.select_all()

    def on_paste(self, event: events.Paste) -> None:
        """Text that is pasted outside the view's field replaces what that field holds."""
        if self._view == "Vocabulary" and self.is_available("search"):
            self.browser.search.take_paste(event.text)
        elif self.is_available("type"):
            editor = self.editor if self._view == "Text" else self.chat.editor
            self.screen.set_focus(editor)
            editor.move_cursor(editor.replace(event.text, (0, 0), editor.document.end).end_location)

    def action_search(self) -> None:
        self.action_view("Vocabulary")
        self.screen.set_focus(self.browser.search)

    @work
    async def action_filter(self) -> None:
        if kind := await self._pick("Show", list(KINDS)):
            self.browser.relist(kind=kind)

    @work
    async def action_order(self) -> None:
        if order := await self._pick("Sort by", list(ORDERS)):
            self.browser.relist(order=order)

    async def _pick(self, title: str, names: list[str]) -> str | None:
        index = await self.app.push_screen_wait(Pick(title, [(name, "") for name in names]))
        return None if index is None else names[index]

    def action_toggle_ids(self) -> None:
        self._show_ids = not self._show_ids
        self._draw_tokens()

    def action_next_chat(self) -> None:
        self.chat.show_next()

    def _draw_tokens(self) -> None:
        self._cut()
        self.chat.show(self._ours | self._baselines, show_ids=self._show_ids)
        self.refresh_bindings()

    @work(exclusive=True, group="load")
    async def _load(self, run: Run) -> None:
        inspector = await self.session.jobs.fetch(lambda _: _inspector_of(run))
        if isinstance(inspector, Exception):
            self._inspected = None
            self._empty.say("This run cannot be opened", failure(inspector))
            return
        self._ours = {run.name: inspector.vocabulary}
        self.browser.show(inspector)
        self.remove_class("-empty")
        self._draw_tokens()
        self.action_view(self._view)
        self._load_baselines()

    @work(exclusive=True, group="baselines")
    async def _load_baselines(self) -> None:
        self._sought = wanted = self.session.baselines
        found = {name: self._baselines[name] for name in wanted if name in self._baselines}
        for name in (name for name in wanted if name not in found):
            loaded = await self.session.jobs.fetch(partial(load_tokenizer, name))
            if not isinstance(loaded, Exception):
                found[name] = loaded.vocabulary
        self._baselines = {name: found[name] for name in wanted if name in found}
        missing = [name for name in wanted if name not in found]
        note = f"{' and '.join(missing)} could not be loaded: see Evaluate" if missing else ""
        self.editor.border_subtitle = muted(note)
        self._draw_tokens()

    @work(exclusive=True, group="cut")
    async def _cut(self) -> None:
        vocabularies, text = self._ours | self._baselines, self.editor.text
        cuts = await self.session.jobs.fetch(lambda _: cut_by_each(vocabularies, text))
        if isinstance(cuts, Exception):
            self.report(cuts)
        else:
            await self.cuts.show(cuts, show_ids=self._show_ids)


def _inspector_of(run: Run) -> Inspector:
    """Fills the caches here, off the thread that draws."""
    inspector = Inspector(run.vocabulary, dict(enumerate(run.frequencies, run.first_merge_id)))
    inspector.tree(inspector.ids[0])
    inspector.search(str(len(inspector.learned_ids)))
    return inspector
