"""Train: a recipe, then the training live, then the finished run."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.run import Run
from toktui.engine.workflows.remix import RemixJob
from toktui.engine.workflows.train import Trained, TrainJob
from toktui.tui.dialogs.mixture import MixtureDialog
from toktui.tui.dialogs.note import Note
from toktui.tui.plan import describe_plan
from toktui.tui.screens.page import Page
from toktui.tui.session import Session
from toktui.tui.text import failure, paragraphs, repeat_command, short_path
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.recipe_form import Order, RecipeForm
from toktui.tui.widgets.run_view import RunView


@dataclass(frozen=True)
class _Counts:
    """A training whose word counts are still in memory, and its recipe as the form had it."""

    trained: Trained
    recipe: Recipe


class TrainPage(Page):
    NAME = "Train"
    PURPOSE = "make a tokenizer from the chosen data"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "train", "train", tooltip="Train with the recipe in the form"),
        Binding("enter", "evaluate", "evaluate", tooltip="Evaluate the finished run"),
        Binding("w", "warnings", "warnings", tooltip="Read the run's warnings in full"),
        Binding("x", "export", "export", tooltip="Export the finished run"),
        Binding("n", "edit", "new recipe", tooltip="Go back to the form"),
        Binding("m", "remix", "mixture", tooltip="Try other shares, from the counts in memory"),
        Binding("o", "overlay", "overlay", tooltip="Overlay an earlier run's curve"),
        Binding("plus", "more", "more options", key_display="+", tooltip="Fold the rare options"),
        Binding("v", "show_run", "view run", tooltip="View the current run"),
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.form, self.view = RecipeForm(), RunView()
        self._plan = Readout(id="plan", classes="panel")
        self._plan.border_title = "What will happen"
        self._outcome = Content()
        self._counts: _Counts | None = None
        self._listed: Path | None = None
        self.add_class("-editing")

    def compose(self) -> ComposeResult:
        yield self.form
        yield self._plan
        yield self.view

    def enter(self) -> None:
        if self.session.recipe is not self.form.filled_from:
            self.form.fill(self.session.recipe, self.session.resources)
            self.set_class(not self.is_busy, "-editing")
        if self.session.run is None and not self.is_busy:
            self.add_class("-editing")
        self._draw()

    def poll(self) -> None:
        if isinstance(self.job, TrainJob):
            self.view.show_job(self.job, self.session.rivals)

    def command(self) -> list[str]:
        if self.session.run and not self._is_editing and not self.is_busy:
            return repeat_command(self.session.run)
        name = self.form.order.name if self.form.order else None
        return self.session.command("train") + (["--name", name] if name else [])

    def resting_focus(self) -> Widget:
        return self if self._is_editing or self.is_busy else self.view.feed

    def is_available(self, action: str) -> bool:
        finished = not self.is_busy and not self._is_editing
        return {
            "train": not self.is_busy and self._is_editing,
            "more": self._is_editing or not self.is_busy,
            "show_run": self._is_editing and not self.is_busy and self.session.run is not None,
            "remix": finished
            and bool(self._counts and self.session.is_current(self._counts.trained.run)),
            "warnings": finished and bool(self.session.run and self.session.run.warnings),
        }.get(action, finished)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_recipe_form_edited(self) -> None:
        if order := self.form.order:
            self.session.recipe = self.form.filled_from = order.recipe
            self.session.resources = order.resources
        self._outcome = Content()
        self.action_edit()

    def on_descendant_focus(self) -> None:
        if self.form.has_focus_within and not self._is_editing and not self.is_busy:
            self.action_edit()

    async def on_input_submitted(self) -> None:
        await self.run_action("train")

    async def action_train(self) -> None:
        if self.form.order:
            self._train(self.form.order)
        else:
            await self.form.focus_error()

    async def action_more(self) -> None:
        self.action_edit()
        await self.form.toggle_rare()

    def action_edit(self) -> None:
        self.set_class(not self.is_busy, "-editing")
        self._draw()
        self.changed()

    def action_show_run(self) -> None:
        self.remove_class("-editing")
        self._outcome = Content()
        self._draw()
        self.rest()
        self.changed()

    def action_warnings(self) -> None:
        if run := self.session.run:
            self.app.push_screen(Note("Warnings", paragraphs("\n\n".join(run.warnings))))

    def action_evaluate(self) -> None:
        self.go("Evaluate")

    def action_export(self) -> None:
        self.go("Export")

    @work
    async def action_overlay(self) -> None:
        if await self.pick_rival():
            self._draw()

    @work
    async def action_remix(self) -> None:
        if not (counts := self._counts):
            return
        dialog = MixtureDialog(counts.trained, self.session.jobs)
        if shares := await self.app.push_screen_wait(dialog):
            self.session.recipe = replace(counts.recipe, mix=shares)
            self.enter()
            await self.action_train()

    @work
    async def follow(self, job: TrainJob) -> None:
        """Run a training that was made elsewhere."""
        self._conclude(await self.perform(lambda: job), self.session.recipe)

    def begin(self) -> None:
        self.remove_class("-editing")
        self._outcome, self._listed = Content(), None
        self._draw()
        self.rest()

    @property
    def _is_editing(self) -> bool:
        return self.has_class("-editing")

    @work
    async def _train(self, order: Order) -> None:
        if not self.is_busy:
            outcome = await self.perform_asking(lambda force: self._job_for(order, force))
            self._conclude(outcome, order.recipe)

    def _job_for(self, order: Order, force: bool) -> TrainJob:
        """Where only the shares have changed, the counts in memory spare reading again."""
        recipe, counts = order.recipe, self._counts
        only_shares = counts and recipe.mix and replace(counts.recipe, mix=recipe.mix) == recipe
        if counts and only_shares and (mixture := counts.trained.mixture):
            return RemixJob(mixture, recipe.mix, name=order.name, force=force, save=True)
        self._counts = None
        keep = len(recipe.sources) > 1
        return TrainJob(recipe, order.resources, name=order.name, force=force, keep_counts=keep)

    def _conclude(self, trained: Trained | Exception, recipe: Recipe) -> None:
        if isinstance(trained, Exception):
            self._outcome = failure(trained)
            self.action_edit()
            return
        self.session.run = trained.run
        self._counts = _Counts(trained, recipe) if trained.mixture else None
        self.form.forget_name()
        for notice in self.notices:
            if notice.level == "note":
                self.report(notice.text)
        for exported in trained.exports:
            self.report(f"Exported {short_path(exported.path)}.")
        self.action_show_run()

    def _draw(self) -> None:
        run = self.session.run
        self.set_class(self.is_busy or (run is not None and not self._outcome), "-has-run")
        self._plan.show(describe_plan(self.form.order, self._outcome))
        if self.is_busy:
            self.poll()
        elif run:
            self.view.show_run(run, self.session.compared)
            if self._listed != run.path:
                self._listed = run.path
                self._list_merges(run)

    @work(exclusive=True, group="merges")
    async def _list_merges(self, run: Run) -> None:
        vocabulary = await self.session.jobs.fetch(lambda _: run.vocabulary)
        if isinstance(vocabulary, Exception):
            self.report(vocabulary)
        elif not self.is_busy:
            self.view.list_merges(run, vocabulary)
