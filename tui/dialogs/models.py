"""The Models dialog, which lists other people's tokenizers to compare with, extend or prune."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.content import Content

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.shell import command_line
from toktui.engine.hub import BASELINES, HUB_PREFIX
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.description import describe_stages
from toktui.tui.dialogs.ask import Ask
from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.dialogs.file_picker import FilePicker
from toktui.tui.dialogs.pruning import Pruning
from toktui.tui.session import USUAL_ADDITION, Session, text_options
from toktui.tui.settings import Settings
from toktui.tui.text import facts, failure, line, muted, notices, short_path
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

_COLUMNS = (Column("    Tokenizer", 30, grow=1), Column("", 18))
_HINT = "Evaluate and Inspect compare the current run with the ticked ones."


@dataclass(frozen=True)
class ModelChoice:
    reference: str
    is_current_run: bool = False

    @property
    def name(self) -> str:
        return short_path(self.reference)

    @property
    def kind(self) -> str:
        if self.is_current_run:
            return "the current run"
        if self.reference in BASELINES:
            return "OpenAI's"
        if self.reference.startswith(HUB_PREFIX):
            return "on the hub"
        path = Path(self.reference)
        if not path.is_absolute():
            return "a run"
        return "a folder" if path.is_dir() else "a file" if path.exists() else "no longer there"


def known_models(session: Session) -> list[ModelChoice]:
    """OpenAI's tokenizers, those that the user has added, and the current run."""
    settings, run = session.settings, session.run
    references = dict.fromkeys((*BASELINES, *settings.models, *settings.baselines))
    return [
        *map(ModelChoice, references),
        *([ModelChoice(run.reference, is_current_run=True)] if run else []),
    ]


class Models(Dialog[Recipe | Run]):
    """A dialog that lists tokenizers. Its result is a recipe to extend one, or a pruned run."""

    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,b", "back_out", show=False),
        Binding("space", "tick", show=False),
        Binding("a", "add", show=False),
        Binding("e", "extend", show=False),
        Binding("p", "prune", show=False),
        Binding("d", "forget", show=False),
        Binding("c", "copy_command", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__("Models", "space tick · a add · e extend · p prune · d forget · esc close")
        self._session = session
        self._table = Table(_COLUMNS, self._cells)
        self._news = Readout(muted(_HINT), id="model-news")
        self._command = Readout(classes="command")

    def body(self) -> ComposeResult:
        yield self._table
        yield self._news
        yield self._command
        with HorizontalGroup(classes="actions"):
            for label in ("Add", "Tick", "Forget", "Prune", "Extend"):
                yield Action(label, label.lower())
            yield Action("Close", "back_out", primary=True)

    def on_mount(self) -> None:
        self._list()

    def on_table_opened(self) -> None:
        self.action_tick()

    def action_tick(self) -> None:
        model, ticked = self._model, self._session.settings.baselines
        if model.is_current_run:
            self._news.show(muted("The current run is what the others are compared with."))
        elif ticked == (model.reference,):  # `eval` has no flag for none at all
            self._news.show(muted("One baseline must stay. Tick another first."))
        elif model.reference in ticked:
            self._remember(baselines=_without(ticked, model.reference))
        else:
            self._remember(baselines=(*ticked, model.reference))

    def action_forget(self) -> None:
        reference, settings = self._model.reference, self._session.settings
        if reference in settings.models:
            self._news.show(muted(f"Forgot {self._model.name}. Its files stay."))
            self._remember(
                models=_without(settings.models, reference),
                baselines=_without(settings.baselines, reference) or Settings.baselines,
            )
        else:
            self._news.show(muted("Only a tokenizer that you have added can be forgotten."))

    def action_copy_command(self) -> None:
        self.app.copy_to_clipboard(command := command_line(self._session.evaluation_command()))
        self.notify(command, title="Copied", markup=False)

    @work(exclusive=True)
    async def action_add(self) -> None:
        picker = FilePicker("Add a tokenizer", "a file, a folder, a run or hf:OWNER/NAME")
        given = await self.app.push_screen_wait(picker)
        if not given or not (loaded := await self._load(given)):
            return
        reference, settings = loaded.reference, self._session.settings
        added = () if reference in BASELINES else (reference,)
        self._news.show(_describe(loaded))
        self._remember(
            models=(*_without(settings.models, reference), *added),
            baselines=(*_without(settings.baselines, reference), reference),
        )
        self._table.move_to(self._table.items.index(ModelChoice(reference)))

    @work(exclusive=True)
    async def action_extend(self) -> None:
        model, recipe = self._model, self._session.recipe

        def extension(count: str) -> Recipe:
            options = text_options(recipe) | {"extend": model.name, "add": count}
            return make_recipe(recipe.sources, **options)

        sources = ", ".join(map(short_path, recipe.sources))
        hint = f"How many tokens to add, learned from {sources}. Train's form opens next."
        ask = Ask(f"Extend {model.name}", hint, str(USUAL_ADDITION), extension)
        if extended := await self.app.push_screen_wait(ask):
            self.answer(extended)

    @work(exclusive=True)
    async def action_prune(self) -> None:
        if (loaded := await self._load(self._model.reference)) and self.is_active:
            self._news.show(_describe(loaded))
            if run := await self.app.push_screen_wait(Pruning(loaded, self._session)):
                self.answer(run)

    @property
    def _model(self) -> ModelChoice:
        return self._table.items[self._table.cursor]

    async def _load(self, given: str) -> Loaded | None:
        self._news.show(muted(f"Loading {short_path(given)}…"))
        loaded = await self._session.jobs.fetch(lambda context: load_tokenizer(given, context))
        if isinstance(loaded, Exception):
            self._news.show(failure(loaded))
            return None
        return loaded

    def _remember(self, **choices: Any) -> None:
        try:
            self._session.remember(**choices)
        except ToktuiError as error:
            self._news.show(failure(error))
        self._list()

    def _list(self) -> None:
        self._table.show(known_models(self._session))
        self._command.show(muted(f"$ {command_line(self._session.evaluation_command())}"))
        self.set_focus(self._table)

    def _cells(self, model: ModelChoice) -> list[Cell]:
        is_ticked = model.reference in self._session.settings.baselines
        box = line("[✓] ", "$primary") if is_ticked else muted("[ ] ")
        return [
            (line("    ") if model.is_current_run else box) + line(model.name),
            muted(model.kind),
        ]


def _without(references: tuple[str, ...], unwanted: str) -> tuple[str, ...]:
    return tuple(each for each in references if each != unwanted)


def _describe(loaded: Loaded) -> Content:
    stages = [each for each in describe_stages(loaded.vocabulary) if each[0] != "Regex"]
    size = ("Size", f"{loaded.vocabulary.size:,} ids")
    return Content("\n").join([facts(size, *stages), *notices(loaded.notices)])
