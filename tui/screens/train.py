"""Train: a recipe, then the training live, then the finished run."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from toktui.engine.base.jobs import Job
from toktui.engine.counting.budget import MemoryLimitError
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.run import Run
from toktui.engine.workflows.train import Trained
from toktui.tui.dialogs.mixture import MixtureDialog
from toktui.tui.dialogs.note import Note
from toktui.tui.plan import describe_plan
from toktui.tui.screens.page import Page
from toktui.tui.session import Session
from toktui.tui.text import (
    failure,
    next_step,
    paragraphs,
    recipe_of,
    remedy_flags,
    repeat_command,
    short_path,
    with_short_paths,
)
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.recipe_form import RecipeForm
from toktui.tui.widgets.run_view import RunView


class TrainPage(Page):
    """While editing, the form holds the session's recipe. Otherwise it holds the run's."""

    NAME = "Train"
    PURPOSE = "make a tokenizer from the chosen data"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "train", "train", tooltip="Train with the recipe in the form"),
        Binding("enter", "evaluate", "evaluate", tooltip="Evaluate the finished run"),
        Binding("f", "fix", "fix", tooltip="Apply a warning's remedy, and train again"),
        Binding("w", "warnings", "warnings", tooltip="Read the run's warnings in full"),
        Binding("x", "export", "export", tooltip="Export the finished run"),
        Binding("n", "edit", "new recipe", tooltip="Go back to the form"),
        Binding("m", "remix", "mixture", tooltip="Choose the sources' shares"),
        Binding("e", "edit_run", "edit", tooltip="Edit this run's recipe, to train again"),
        Binding("o", "overlay", "overlay", tooltip="Overlay an earlier run's curve"),
        Binding("plus", "more", "all options", key_display="+", tooltip="Unfold all the options"),
        Binding("v", "show_run", "view run", tooltip="View the current run"),
        Binding("down", "next_row", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.form, self.view = RecipeForm(), RunView()
        self._plan = Readout(id="plan", classes="panel")
        self._plan.border_title = "What will happen"
        self._failure: Exception | None = None
        self._draft: Recipe | None = None
        self._listed: datetime | None = None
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

    def poll(self) -> None:
        if self.job:
            self.view.show_progress(self.job.context, self.session.rivals)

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
            "more": has_form,
            "show_run": self._is_editing and self.session.run is not None,
            "edit_run": bool(run) and has_form,
            "remix": has_form and bool(order and len(order.recipe.sources) > 1),
            "warnings": bool(run and run.warnings),
            "fix": bool(order and self._remedies),
            "overlay": bool(run) and has_form,
        }.get(action, bool(run))

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_recipe_form_edited(self) -> None:
        self._failure = None
        self._take_form()

    def on_descendant_focus(self) -> None:
        if self.form.has_focus_within and self._viewed:
            self._take_form()

    async def on_input_submitted(self) -> None:
        await self.run_action("train")

    def action_next_row(self) -> None:
        if self.has_focus and self._is_editing:
            self.form.focus_first()
        else:
            self.screen.focus_next()

    def action_train(self) -> None:
        if order := self.form.order:
            self._train(order.recipe, order.name)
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
        if shares := await self.app.push_screen_wait(dialog):
            self._edit(replace(order.recipe, mix=shares))
            if dialog.is_live:
                self.action_train()

    @work
    async def follow(self, job: Job[Trained]) -> None:
        """Run a training that was made elsewhere."""
        trained = await self.perform(lambda: job)
        if not isinstance(trained, Exception):
            self.session.adopt(trained)
        self._conclude(trained)

    def begin(self) -> None:
        self.remove_class("-editing")
        self._failure = self._listed = None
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
        """Go on editing whatever the form holds."""
        if order := self.form.order:
            self.session.recipe = self._draft = self.form.filled_from = order.recipe
            self.session.resources = order.resources
        self.action_edit()

    def _edit(self, recipe: Recipe) -> None:
        self.session.recipe = recipe
        self.enter()
        self.changed()

    @work
    async def _train(self, recipe: Recipe, name: str | None) -> None:
        if not self.is_busy:
            self._conclude(await self.train(recipe, name))

    def _conclude(self, trained: Trained | Exception) -> None:
        if isinstance(trained, Exception):
            self._failure = trained
            self.action_edit()
            return
        self.form.forget_name()
        for notice in self.notices:
            if notice.level == "note":
                self.report(notice.text)
        for exported in trained.exports:
            self.report(f"Exported {short_path(exported.path)}.")
        self.action_show_run()

    def _draw(self) -> None:
        self._fill_form()
        run, order = self.session.run, self.form.order
        # The last result helps with editing only if it came from the same data.
        is_beside = run and with_short_paths(run.recipe).sources == self.session.recipe.sources
        shows_run = self.is_busy or self._viewed or (is_beside and not self._failure)
        self.set_class(bool(shows_run), "-has-run")
        self.set_class(bool(self._viewed and self._viewed.pruning), "-pruned")
        has_counts = bool(order and self.session.can_remix(order.recipe))
        self._plan.show(describe_plan(order, self._describe_failure(), has_counts=has_counts))
        if self.is_busy:
            self.poll()
        elif run and shows_run:
            self.view.show_run(run, self.session.compared, can_fix=self._viewed is not None)
            if self._listed != run.created and not run.pruning:
                self._listed = run.created
                self._list_merges(run)

    def _fill_form(self) -> None:
        form, session, run = self.form, self.session, self._viewed
        if run and not run.pruning:
            form.introduce(f"Recipe of {run.name}", "e edits it, to train again.")
            if (recipe := recipe_of(run)) != form.filled_from or form.error:
                form.fill(recipe, session.resources)
        else:
            form.introduce("Recipe", "↓ or tab changes the recipe. Enter on a heading unfolds it.")
            if session.recipe != form.filled_from:
                form.fill(session.recipe, session.resources)

    def _describe_failure(self) -> Content:
        if self._failure is None:
            return Content()
        flags = (remedy_flags(self.session.recipe, each) for each in self._remedies.values())
        steps = (next_step(("f", f"Train with {each}")) for each in flags)
        return Content("\n").join([failure(self._failure), *steps])

    @work(exclusive=True, group="merges")
    async def _list_merges(self, run: Run) -> None:
        vocabulary = await self.session.jobs.fetch(lambda _: run.vocabulary)
        if isinstance(vocabulary, Exception):
            self.report(vocabulary)
        elif not self.is_busy:
            self.view.list_merges(run, vocabulary)
