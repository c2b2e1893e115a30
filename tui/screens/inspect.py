"""Inspect: how tokenizers cut a text, what the tokens of one are, and how it renders a chat."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widget import Widget

from toktui.engine.base.shell import as_argument
from toktui.engine.evaluation.texts import unique_name
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.alignment import align
from toktui.engine.tokenizer.inspection import Inspector
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.tui.dialogs.pick import Pick
from toktui.tui.playthings import EXAMPLE, SHORT_EXAMPLE, stand_ins
from toktui.tui.screens.page import Page
from toktui.tui.session import Session
from toktui.tui.text import failure, muted
from toktui.tui.widgets.aligned_cuts import AlignedCuts, describe_counts
from toktui.tui.widgets.chat_view import ChatView
from toktui.tui.widgets.controls import TextBox
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.header import tabs
from toktui.tui.widgets.readout import Links, Readout
from toktui.tui.widgets.vocabulary_browser import KINDS, ORDERS, VocabularyBrowser

_VIEWS = {"Text": "t", "Vocabulary": "v", "Conversation": "m"}


class InspectPage(Page):
    NAME = "Inspect"
    PURPOSE = "look inside the current run, or else a baseline"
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
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.editor = TextBox(EXAMPLE, title="Type or paste anything", id="text")
        self.cuts, self.chat = AlignedCuts(), ChatView(session.jobs)
        self.browser = VocabularyBrowser(session.jobs)
        self._counts = Readout(id="counts")
        text_view = Vertical(self.editor, self._counts, self.cuts)
        self._views = dict(zip(_VIEWS, (text_view, self.browser, self.chat), strict=True))
        self._view = "Text"
        self._tabs, self._empty = Links(id="views"), Empty()
        self._wanted_for: object = None
        """The runs and the baselines that have been loaded, or are being loaded."""
        self._vocabularies: dict[str, Vocabulary] = {}
        """The tokenizers that cut the text, by name. The Vocabulary view lists only the first."""
        self._reference = ""
        self._show_ids = False

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self._tabs
        yield from self._views.values()

    def on_mount(self) -> None:
        if self.screen.has_class("-short"):
            self.editor.text = SHORT_EXAMPLE

    def enter(self) -> None:
        session = self.session
        runs = (session.run, *session.compared) if session.run else ()
        wanted = ([(run.path, run.created) for run in runs], session.baselines)
        if wanted != self._wanted_for:
            self._wanted_for = wanted
            self.add_class("-empty")
            self._empty.say("Loading")
            self._load(runs, session.baselines)

    def command(self) -> list[str]:
        words = ["toktui", "inspect", as_argument(self._reference or "gpt2")]
        return [*words, "--text", self.editor.text] if self._view == "Text" else words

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
        subject = muted(f"   of {next(iter(self._vocabularies), '')}" * (name == "Vocabulary"))
        self._tabs.show(tabs(links, name, style="bold underline") + subject)
        self.rest()
        self.changed()

    def action_type(self) -> None:
        editor = self.editor if self._view == "Text" else self.chat.editor
        self.screen.set_focus(editor)
        if editor.text in (EXAMPLE, SHORT_EXAMPLE):
            editor.select_all()

    def on_paste(self, event: events.Paste) -> None:
        """Text that is pasted outside the view's field replaces what that field holds."""
        if self._view == "Vocabulary" and self.is_available("search"):
            self.browser.search.take_paste(event.text)
        elif self.is_available("type"):
            editor = self.editor if self._view == "Text" else self.chat.editor
            editor.take(event.text)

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
        self.chat.show(self._vocabularies, show_ids=self._show_ids)
        self.refresh_bindings()

    @work(exclusive=True, group="load")
    async def _load(self, runs: Sequence[Run], baselines: Sequence[str]) -> None:
        """Load the tokenizers. The runs are shown first, since a baseline may need a download."""
        jobs = self.session.jobs
        found = await jobs.fetch(lambda _: _by_name(runs))
        if isinstance(found, Exception):
            self._wanted_for = None
            self._empty.say("A run cannot be opened", failure(found))
            return
        self._reference = runs[0].reference if runs else ""
        if runs:
            await self._show(found, runs[0])
        missing = []
        for name in baselines:
            loaded = await jobs.fetch(partial(load_tokenizer, name))
            if isinstance(loaded, Exception):
                missing.append(name)
            else:
                found = found | {unique_name(name, found): loaded.vocabulary}
                self._reference = self._reference or name
        note = f"{' and '.join(missing)} could not be loaded" if missing else ""
        self.editor.border_subtitle = muted(note)
        if runs:
            self._vocabularies = found
            self._draw_tokens()
        elif not isinstance(shown := found or await jobs.fetch(stand_ins), Exception):
            await self._show(shown if found else dict(reversed(shown.items())), None)

    async def _show(self, vocabularies: dict[str, Vocabulary], run: Run | None) -> None:
        first = next(iter(vocabularies.values()))
        inspector = await self.session.jobs.fetch(lambda _: _inspector_of(first, run))
        if isinstance(inspector, Exception):
            self._empty.say("This tokenizer cannot be opened", failure(inspector))
            return
        self._vocabularies = vocabularies
        self.browser.show(inspector)
        self.remove_class("-empty")
        self._draw_tokens()
        self.action_view(self._view)

    @work(exclusive=True, group="cut")
    async def _cut(self) -> None:
        names, vocabularies = list(self._vocabularies), list(self._vocabularies.values())
        text = self.editor.text
        stretches = await self.session.jobs.fetch(lambda _: align(vocabularies, text))
        if isinstance(stretches, Exception):
            self.report(stretches)
        else:
            self._counts.show(describe_counts(names, stretches))
            self.cuts.show(names, stretches, show_ids=self._show_ids)


def _by_name(runs: Sequence[Run]) -> dict[str, Vocabulary]:
    vocabularies: dict[str, Vocabulary] = {}
    for run in runs:
        vocabularies[unique_name(run.name, vocabularies)] = run.vocabulary
    return vocabularies


def _inspector_of(vocabulary: Vocabulary, run: Run | None) -> Inspector:
    """Make an inspector and fill its caches, which would otherwise hold up the first key."""
    frequencies = dict(enumerate(run.frequencies, run.first_merge_id)) if run else None
    inspector = Inspector(vocabulary, frequencies)
    inspector.tree(inspector.ids[0])
    inspector.search(str(len(inspector.learned_ids)))
    return inspector
