"""The Start screen: shows a typed text cut by two tokenizers, and offers three tasks to begin."""

from functools import partial
from typing import ClassVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget

from toktui.engine.hub import BASELINES
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.tui import routes
from toktui.tui.dialogs.file_picker import FilePicker
from toktui.tui.dialogs.models import known_models
from toktui.tui.dialogs.pick import Pick
from toktui.tui.playthings import EXAMPLE, PROPER_NAMES, SHORT_EXAMPLE, stand_ins
from toktui.tui.routes import ROUTES, Route
from toktui.tui.screens.page import Page
from toktui.tui.session import Session
from toktui.tui.text import line, muted
from toktui.tui.widgets.columns import Column
from toktui.tui.widgets.controls import TextBox
from toktui.tui.widgets.cuts import Cuts, cut_by_each
from toktui.tui.widgets.table import Table

_GENERAL_KEYS = "bcq"
_HOW_TO_TYPE = "↑ to type · esc to leave"
_ANOTHER = ("A model of yours…", "a folder, a file or hf:OWNER/NAME")


class StartPage(Page):
    NAME = "Start"
    PURPOSE = "see how text becomes tokens, and choose a job"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "set_out", "begin", tooltip="Begin the job under the cursor"),
        Binding("up", "type", "type a text", key_display="↑", tooltip="Type or paste a text"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.editor = TextBox(EXAMPLE, title="Type or paste anything", id="playground")
        self.cuts = Cuts()
        self.routes: Table[Route] = Table(
            [Column("", 28), Column("", 20, grow=1)],
            lambda route: [line(route.title, "bold"), muted(route.about)],
            title="What would you like to do?",
            id="routes",
        )
        self.routes.marks_idle_cursor = False
        self._vocabularies: dict[str, Vocabulary] = {}

    def compose(self) -> ComposeResult:
        yield self.editor
        yield self.cuts
        yield self.routes

    def on_mount(self) -> None:
        self.routes.show(ROUTES)
        if self.app.size.height < 34:
            self.editor.text = SHORT_EXAMPLE

    def enter(self) -> None:
        self.session.route = None
        if self._vocabularies.keys() != set(PROPER_NAMES.values()):
            self._load()

    def command(self) -> list[str]:
        return ["toktui", "inspect", "gpt4", "--text", self.editor.text]

    def resting_focus(self) -> Widget:
        return self.routes

    def is_available(self, action: str) -> bool:
        return not self.editor.has_focus

    def on_text_area_changed(self) -> None:
        self._cut()
        self.refresh_bindings()

    def on_table_clicked(self) -> None:
        self.action_set_out()

    def on_key(self, event: events.Key) -> None:
        """Start typing in the text box on any letter that is not a shortcut."""
        letter = event.character or ""
        if not self.editor.has_focus and letter.isalpha() and letter not in _GENERAL_KEYS:
            event.stop()
            self.editor.take(letter)

    def on_paste(self, event: events.Paste) -> None:
        self.editor.take(event.text)

    def action_type(self) -> None:
        self.screen.set_focus(self.editor)
        if self.editor.text in (EXAMPLE, SHORT_EXAMPLE):
            self.editor.select_all()

    @work(exclusive=True, group="route")
    async def action_set_out(self) -> None:
        route, session = ROUTES[self.routes.cursor], self.session
        first = route.screens[0]
        if route is routes.TRAIN:
            session.choose_base(None)
        elif not (model := await self._choose_model(route.title)):
            return
        elif route is routes.ADD_LANGUAGE:
            session.choose_base(model)
        elif model.run:  # a run records its sources, so there is no text to choose
            session.run, session.audited, first = model.run, None, "Audit"
        else:
            session.audited = model
        session.route = route
        self.go(first)

    async def _choose_model(self, title: str) -> Loaded | None:
        known = known_models(self.session)
        options = [_ANOTHER, *((model.name, model.kind) for model in known)]
        index = await self.app.push_screen_wait(Pick(title, options))
        if index is None:
            return None
        picker = FilePicker("Which model?", _ANOTHER[1])
        name = known[index - 1].reference if index else await self.app.push_screen_wait(picker)
        model = await self.fetch_for_dialog(partial(load_tokenizer, name)) if name else None
        if model and not index and model.reference not in BASELINES:
            self.remember(
                models=tuple(dict.fromkeys((*self.session.settings.models, model.reference)))
            )
        return model

    @work(exclusive=True, group="baselines")
    async def _load(self) -> None:
        jobs = self.session.jobs
        await self.cuts.wait_for(list(self._vocabularies or PROPER_NAMES.values()))
        found = {}
        for name, proper in PROPER_NAMES.items():
            loaded = await jobs.fetch(partial(load_tokenizer, name))
            if isinstance(loaded, Exception):
                break
            found[proper] = loaded.vocabulary
        if missing := [name for name in PROPER_NAMES.values() if name not in found]:
            others = await jobs.fetch(stand_ins)
            if not isinstance(others, Exception):
                found = dict(list(others.items())[-len(missing) :]) | found
        note = f"{' and '.join(missing)} could not be downloaded" if missing else ""
        self._vocabularies, self.editor.border_subtitle = found, muted(note or _HOW_TO_TYPE)
        self._cut()

    @work(exclusive=True, group="cut")
    async def _cut(self) -> None:
        if vocabularies := self._vocabularies:
            text = self.editor.text
            cuts = await self.session.jobs.fetch(lambda _: cut_by_each(vocabularies, text))
            if isinstance(cuts, Exception):
                self.report(cuts)
            else:
                await self.cuts.show(cuts, show_ids=self.screen.has_class("-tall"))
