"""The Train screen: a form of options, then the training's progress, then the finished run."""

import asyncio
import textwrap
from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from toktui.engine.base.context import Context
from toktui.engine.base.jobs import Job
from toktui.engine.base.units import format_duration
from toktui.engine.counting.budget import MemoryLimitError
from toktui.engine.counting.inputs import absolute_source
from toktui.engine.hub.datasets import DATASETS
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.selection import TextSelection
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.run import Run
from toktui.engine.runs.summary import run_facts
from toktui.engine.training.progress import ROUND
from toktui.engine.training.replay import Replay
from toktui.engine.workflows.train import Trained
from toktui.tui.dialogs.ask import Ask
from toktui.tui.dialogs.mixture import MixtureDialog
from toktui.tui.dialogs.note import Note
from toktui.tui.plan import describe_plan
from toktui.tui.screens.page import Page
from toktui.tui.session import Session
from toktui.tui.text import (
    describe_remedy,
    facts,
    failure,
    in_app_terms,
    line,
    muted,
    next_step,
    recipe_of,
    repeat_command,
    short_path,
    warning,
    with_short_paths,
)
from toktui.tui.verdict import sentence_of, verdict
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.recipe_form import RecipeForm
from toktui.tui.widgets.run_view import RunView

_TYPING_SECONDS = 0.3
_FACT_WIDTH = 60


class TrainPage(Page):
    """The Train screen. Its form shows the options being edited, or those of the run in view."""

    NAME = "Train"
    PURPOSE = "make a tokenizer from the chosen data"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "train", "train", tooltip="Train with the recipe in the form"),
        Binding("enter", "evaluate", "evaluate", tooltip="Evaluate the finished run"),
        Binding("left", "step(-1)", show=False, key_display="←", tooltip="Step back a merge"),
        Binding("right", "step(1)", show=False, key_display="→", tooltip="Step on a merge"),
        Binding("space", "play", show=False, tooltip="Replay the merges on the sentence"),
        Binding("t", "sentence", show=False, tooltip="Type another sentence to replay"),
        Binding("i", "details", show=False, tooltip="Show what was read, the times and the RAM"),
        Binding("f", "fix", "fix", tooltip="Apply a warning's remedy, and train again"),
        Binding("w", "read_remarks", show=False, tooltip="Read the run's warnings in full"),
        Binding("x", "export", "export", tooltip="Export the finished run"),
        Binding("n", "edit", "new recipe", tooltip="Go back to the form"),
        Binding("m", "remix", "mixture", tooltip="Choose the sources' shares"),
        Binding("e", "edit_run", "edit", tooltip="Edit this run's recipe, to train again"),
        Binding("o", "overlay", show=False, tooltip="Overlay an earlier run's curve"),
        Binding("plus", "more", "all options", key_display="+", tooltip="Unfold all the options"),
        Binding("v", "show_run", "view run", tooltip="View the current run"),
        Binding("down", "next_row", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.form, self.view = RecipeForm(), RunView(self.card)
        self._plan = Readout(id="plan", classes="panel")
        self._plan.border_title = "What will happen"
        self._failure: Exception | None = None
        self._draft: Recipe | None = None
        self._listed: datetime | None = None
        """The creation time of the run whose merges are in the list, which identifies it."""
        self._verdicts: dict[tuple[datetime, tuple[str, ...]], list[Content] | None] = {}
        """Sentences on how good a run is, by creation time and baselines. None while measuring."""
        self._notes: dict[datetime, list[str]] = {}
        """The last training's notes, other than warnings, by the creation time of its run."""
        self._sentences: dict[tuple[str, ReadOptions], str] = {}
        self._sentence = ""
        self.add_class("-editing")

    def compose(self) -> ComposeResult:
        yield self.form
        yield self._plan
        yield self.view

    def enter(self) -> None:
        is_new = self.session.recipe is not self._draft
        if not self.is_busy and (is_new or self.session.run is None):
            self._draft, self._failure = self.session.recipe, None
            self.add_class("-editing")
        self._draw()
        if self._is_editing:
            self._prepare()

    def poll(self) -> None:
        if self.job:
            self.view.show_progress(self.job.context, self._sentence)

    def command(self) -> list[str]:
        if run := self._viewed:
            return repeat_command(run)
        name = self.form.order.name if self.form.order else None
        return self.session.command("train") + (["--name", name] if name else [])

    def resting_focus(self) -> Widget:
        return self.view.feed if self._viewed and not self._viewed.pruning else self

    def is_available(self, action: str) -> bool:
        run, order = self._viewed, self.form.order
        if action in ("fold", "next_row") or self.is_busy:
            return action in ("fold", "next_row")
        has_form = not (run and run.pruning)
        return {
            "train": self._is_editing,
            "more": self._is_editing,
            **dict.fromkeys(("step", "play", "sentence"), bool(run and self.view.replay)),
            "show_run": self._is_editing and self.session.run is not None,
            "edit_run": bool(run) and has_form,
            "remix": has_form and bool(order and len(order.recipe.sources) > 1),
            "fix": bool(order and self._remedies),
            "overlay": bool(run) and has_form,
        }.get(action, bool(run))

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_recipe_form_edited(self) -> None:
        self._failure = None
        self._take_form()
        self._measure_base()

    async def on_input_submitted(self) -> None:
        await self.run_action("train")

    def action_next_row(self) -> None:
        if self.has_focus and self._is_editing:
            self.form.focus_first()
        else:
            self.screen.focus_next()

    def action_train(self) -> None:
        if self.form.order:
            self._train()
        else:
            self.form.focus_error()

    def action_more(self) -> None:
        self._take_form()
        self.form.toggle_all()

    def action_edit(self) -> None:
        self.set_class(not self.is_busy, "-editing")
        self._draw()
        if not self.form.has_focus_within:
            self.rest()
        self.changed()

    def action_edit_run(self) -> None:
        self._take_form()

    def action_show_run(self) -> None:
        self.remove_class("-editing")
        self._failure = None
        self._draw()
        self.rest()
        self.changed()

    def action_step(self, direction: int) -> None:
        self.view.step(direction)

    def action_play(self) -> None:
        self.view.toggle_playing()

    @work
    async def action_sentence(self) -> None:
        ask = Ask("Replay a sentence", "Type or paste a short one.", "", str)
        if (sentence := await self.app.push_screen_wait(ask)) and (run := self._viewed):
            self._list_merges(run, sentence)

    def action_details(self) -> None:
        if run := self._viewed:
            rows = [
                ("" if index else label, part)
                for label, text in run_facts(run)
                for index, part in enumerate(textwrap.wrap(text, _FACT_WIDTH))
            ]
            self.app.push_screen(Note(run.name, facts(*rows)))

    def action_evaluate(self) -> None:
        self.go("Evaluate")

    def action_export(self) -> None:
        self.go("Export")

    @work
    async def action_overlay(self) -> None:
        if await self.pick_rival():
            self._draw()

    @work
    async def action_fix(self) -> None:
        if (order := self.form.order) and (
            recipe := await self.pick_remedy(order.recipe, self._remedies)
        ):
            self._edit(recipe)
            self.action_train()

    @work
    async def action_remix(self) -> None:
        if not (order := self.form.order):
            return
        dialog = MixtureDialog(order.recipe, self.session)
        if recipe := await self.app.push_screen_wait(dialog):
            self._edit(recipe)
            if dialog.is_live:
                self.action_train()

    @work
    async def follow(self, job: Job[Trained]) -> None:
        """Run the training that the command line asked for."""
        self._find_sentence()
        trained = await self.perform(lambda: job)
        if not isinstance(trained, Exception):
            self.session.adopt(trained)
        self._conclude(trained)

    def begin(self) -> None:
        self.remove_class("-editing")
        self._failure = self._listed = None
        self.workers.cancel_group(self, "verdict")
        self._verdicts = {each: said for each, said in self._verdicts.items() if said is not None}
        self.card.say()
        self.view.forget_run()
        self._draw()
        self.rest()

    @property
    def _is_editing(self) -> bool:
        return self.has_class("-editing")

    @property
    def _viewed(self) -> Run | None:
        return None if self._is_editing or self.is_busy else self.session.run

    @property
    def _remedies(self) -> Mapping[str, Mapping[str, Any]]:
        if isinstance(error := self._failure, MemoryLimitError) and error.sample_mb:
            return {str(error): {"sample_mb": error.sample_mb}}
        return self._viewed.remedies if self._viewed else {}

    def _take_form(self) -> None:
        """Make the form's values the session's recipe and resources, and go back to editing."""
        if order := self.form.order:
            self.session.recipe = self._draft = self.form.filled_from = order.recipe
            self.session.resources = order.resources
        self.action_edit()

    def _edit(self, recipe: Recipe) -> None:
        self.session.recipe = recipe
        self.enter()
        self.changed()

    @work
    async def _train(self) -> None:
        if await self.session.fill_holdout():
            self._draw()
        if not self.is_busy and (order := self.form.order):
            self._find_sentence()
            self._conclude(await self.train(order.recipe, order.name))

    @work(exclusive=True, group="prepare")
    async def _prepare(self) -> None:
        """Choose a `--holdout`, load the size of any tokenizer to extend, and find a sentence.

        The sentence is the one on which the merges are shown. This runs while the form is in view.
        """
        if await self.session.fill_holdout():
            self._draft = self.session.recipe
            self._draw()
            self.changed()
        self._measure_base()
        self._find_sentence()

    @work(exclusive=True, group="base")
    async def _measure_base(self) -> None:
        recipe = self.form.order.recipe if self.form.order else None
        if not (recipe and recipe.add and (name := recipe.extend)) or name in self.form.base_sizes:
            return
        await asyncio.sleep(_TYPING_SECONDS)
        # Offline, because the name may be only half typed.
        base = await self.session.jobs.fetch(
            lambda context: load_tokenizer(name, Context(offline=True, stop=context.stop))
        )
        if not isinstance(base, Exception):
            self.form.learn_base(name, base.vocabulary.size)

    @work(group="sentence")
    async def _find_sentence(self) -> None:
        self._sentence = ""
        self._sentence = await self._sentence_of(self.session.recipe)

    async def _sentence_of(self, recipe: TextSelection) -> str:
        source = (absolute_source(recipe.sources[0]) if recipe.sources else "", recipe.reading)
        if source not in self._sentences:
            found = await self.session.jobs.fetch(partial(sentence_of, *source))
            self._sentences[source] = "" if isinstance(found, Exception) else found
        return self._sentences[source]

    def _conclude(self, trained: Trained | Exception) -> None:
        if isinstance(trained, Exception):
            self._failure = trained
            self.action_edit()
            return
        self.form.forget_name()
        notes = [f"Exported {short_path(exported.path)}." for exported in trained.exports]
        for notice in self.notices:
            is_round = trained.run.balance and notice.text.startswith(ROUND)
            if notice.level == "note" and not is_round:
                notes.append(in_app_terms(notice.text))
        self._notes = {trained.run.created: notes}
        self.action_show_run()

    def _draw(self) -> None:
        self._fill_form()
        run, order = self.session.run, self.form.order
        # The last result helps with editing only if it came from the same data.
        is_beside = run and with_short_paths(run.recipe).sources == self.session.recipe.sources
        shows_run = self.is_busy or self._viewed or (is_beside and not self._failure)
        self.set_class(bool(shows_run), "-has-run")
        has_counts = bool(order and self.session.can_remix(order.recipe))
        self._plan.show(describe_plan(order, self._describe_failure(), has_counts=has_counts))
        if self.is_busy:
            self.poll()
        elif run and shows_run:
            self.view.show_run(run, self.session.compared)
            self._show_card(run)
            if self._listed != run.created and not run.pruning:
                self._listed = run.created
                self._list_merges(run)

    def _show_card(self, run: Run) -> None:
        made = f"{'pruned' if run.pruning else 'trained'} in {format_duration(run.total_seconds)}"
        title = line("✓ ", "$success") + line(f"{run.name} has {run.vocab_size:,} tokens, {made}.")
        asked = (run.created, self.session.baselines)
        if asked not in self._verdicts:
            self._verdicts[asked] = None
            self._judge(run, self.session.baselines)
        said = self._verdicts[asked] or [muted("Measuring how good it is…")]
        steps = [("enter", "Evaluate"), ("x", "Export"), ("i", "Details")]
        if recipe := run.training_recipe:
            remedies = dict.fromkeys(
                describe_remedy(recipe, each) for each in run.remedies.values()
            )
            steps[:0] = [("f", f"Train again with {' or '.join(remedies)}")] * bool(remedies)
        remarks = [warning(text) for text in run.warnings]
        if run.balance:
            remarks.insert(0, line(f"Balanced: {run.balance.headline()}."))
        is_expected = run.recipe.validation or set(run.recipe.sources) <= DATASETS.keys()
        if run.held_out and run.held_out.files and not is_expected:
            remarks.append(muted(f"Held out {run.held_out.describe()}."))
        remarks += map(muted, self._notes.get(run.created, ()))
        self.card.say(title, *said, remarks=remarks, steps=steps if self._viewed else ())

    @work(group="verdict")
    async def _judge(self, run: Run, baselines: tuple[str, ...]) -> None:
        found = await self.session.jobs.fetch(partial(verdict, run, baselines))
        if isinstance(found, Exception):
            said = [muted("It could not be measured. Evaluate says why.")]
        else:
            said = [line(found[0], "bold"), *(muted(in_app_terms(s)) for s in found[1:])]
        self._verdicts[run.created, baselines] = said
        if run is self.session.run and not self.is_busy:
            self._show_card(run)

    def _fill_form(self) -> None:
        self.form.introduce("Recipe", "↓ or tab changes the recipe. Enter on a heading unfolds it.")
        form, session, run = self.form, self.session, self._viewed
        if run and not run.pruning:
            if (recipe := recipe_of(run)) != form.filled_from or form.error:
                if recipe.extend:
                    form.base_sizes[recipe.extend] = run.first_merge_id
                form.fill(recipe, session.resources)
        else:
            form.suggested_holdout = session.suggested_holdout
            if session.recipe != form.filled_from:
                form.fill(session.recipe, session.resources)

    def _describe_failure(self) -> Content:
        if self._failure is None:
            return Content()
        changes = (describe_remedy(self.session.recipe, each) for each in self._remedies.values())
        steps = (next_step(("f", f"Train with {each}")) for each in changes)
        return Content("\n").join([failure(self._failure), *steps])

    @work(exclusive=True, group="merges")
    async def _list_merges(self, run: Run, sentence: str = "") -> None:
        sentence = sentence or await self._sentence_of(run.recipe)
        replay = await self.session.jobs.fetch(
            lambda _: Replay.of_finished(run.vocabulary, run.first_merge_id, sentence)
        )
        if isinstance(replay, Exception):
            self.report(replay)
        elif not self.is_busy:
            self.view.list_merges(run, run.vocabulary, replay)
            self.changed()
