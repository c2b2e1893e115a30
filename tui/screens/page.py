"""What every screen has in common.

The screens are widgets inside one Textual screen, which never removes them. So their jobs go on
while another is in view, and switching costs only a layout.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from toktui.engine.base.context import Context, Notice
from toktui.engine.base.display import visible
from toktui.engine.base.errors import AlreadyExistsError, Cancelled, ToktuiError
from toktui.engine.base.jobs import AnyJob, Job
from toktui.engine.base.units import format_bytes
from toktui.engine.recipe.keywords import with_options
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.folders import list_runs
from toktui.engine.runs.run import Run, RunSummary
from toktui.engine.runs.run_file import load_run
from toktui.engine.workflows.train import Trained
from toktui.tui.dialogs.confirm import Confirm
from toktui.tui.dialogs.note import Note
from toktui.tui.dialogs.pick import Pick
from toktui.tui.session import Session
from toktui.tui.text import describe_remedy, explain, in_app_terms
from toktui.tui.widgets.card import Card
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.working import Working

Result = TypeVar("Result")

GO_TO_TRAIN = Binding("enter", "go('Train')", "go to Train")
"""Makes Enter go to Train, on a screen that has nothing to show until a tokenizer is trained."""


class Page(Working, can_focus=True):
    """The base of all screens.

    A binding's description goes in the key bar, and its tooltip in the help and the palette.
    """

    NAME: ClassVar[str]
    PURPOSE: ClassVar[str]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "cancel", tooltip="Cancel this screen's job"),
        Binding("exclamation_mark", "read_remarks", show=False),
    ]

    @dataclass
    class Go(Message):
        name: str
        show_run: bool = False

    def __init__(self, session: Session) -> None:
        super().__init__(id=self.NAME.lower())
        self.session = session
        self.job: AnyJob | None = None
        self.notices: tuple[Notice, ...] = ()
        """The notices of the last job that ended."""
        self.card = Card()
        """The box that shows the result of the screen's job. A subclass puts it in its layout."""
        self._wanted: AnyJob | None = None

    @classmethod
    def explained_bindings(cls) -> list[Binding]:
        return [each for each in cls.BINDINGS if isinstance(each, Binding) and each.tooltip]

    @property
    def is_busy(self) -> bool:
        return self.job is not None

    def enter(self) -> None:
        """Redraw from the session. Called when the screen comes into view, or the run changes."""

    def leave(self) -> None:
        """Cancel any loading for a dialog. Called when the user goes to another screen."""
        if self._wanted:
            self._wanted.cancel()
            self._wanted = None

    def begin(self) -> None:
        """Prepare the screen for the job that is about to start. Subclasses override this."""

    def poll(self) -> None:
        """Draw the job's progress. Called a few times a second while the screen is in view."""

    def command(self) -> list[str]:
        """The words of the `toktui` command that does the same as this screen, without the app."""
        raise NotImplementedError

    def commands(self) -> list[list[str]]:
        """All the commands that do the same as this screen. Override it if there are several."""
        return [self.command()]

    def resting_focus(self) -> Widget:
        """The widget to focus when the screen opens and after Esc. It is never a text field."""
        return self

    def is_available(self, action: str) -> bool:
        return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "go":
            has_subject = self.session.run or (self.NAME == "Audit" and self.session.audited)
            return not has_subject and self.has_class("-empty")
        if action == "cancel":
            return self.is_busy or self._wanted is not None
        return bool(self.card.remarks) if action == "read_remarks" else self.is_available(action)

    def can(self, call: str) -> bool:
        return self.check_action(call.partition("(")[0], ())

    def watch_has_focus(self, _has_focus: bool) -> None:
        """Do nothing. Textual would restyle every widget here, though no style needs that."""

    def changed(self) -> None:
        """Bring the buttons, the key bar, the header and the command up to date."""
        for button in self.query(Action):
            button.display = self.can(button.runs)
        focused = self.screen.focused
        if self.display and (focused is None or not _is_shown(focused)):
            self.rest()
        self.refresh_bindings()

    def rest(self) -> None:
        if self.display:
            self.screen.set_focus(self.resting_focus())

    def go(self, name: str, *, show_run: bool = False) -> None:
        self.post_message(self.Go(name, show_run))

    def next_screen(self, usual: str) -> str:
        """The screen that Enter leads to: the next of the task chosen on Start, or else `usual`."""
        route = self.session.route
        return (route and route.after(self.NAME)) or usual

    async def on_button_pressed(self, event: Action.Pressed) -> None:
        if isinstance(event.button, Action):
            self.rest()
            await self.run_action(event.button.runs)

    def action_cancel(self) -> None:
        if self._wanted:
            self.leave()
            self.changed()
        elif self.job:
            self.job.cancel()

    def action_read_remarks(self) -> None:
        self.app.push_screen(Note("Warnings and remarks", Content("\n\n").join(self.card.remarks)))

    def remember(self, **choices: Any) -> None:
        try:
            self.session.remember(**choices)
        except ToktuiError as error:
            self.report(error)

    async def fetch_for_dialog(self, work: Callable[[Context], Result]) -> Result | None:
        """Run `work` on a thread to load what a dialog needs, and return its result.

        Returns None if it fails, or if the user presses Esc or goes to another screen meanwhile.
        """
        self.leave()
        self._wanted = job = self.session.resources.job(work, "Loading")
        self.changed()
        outcome = await self.session.jobs.finish(job)
        if self._wanted is not job:
            return None
        self._wanted = None
        self.changed()
        if isinstance(outcome, Exception):
            self.report(outcome)
            return None
        return outcome if self.screen.is_active else None

    async def action_models(self) -> None:
        await self.run_action("screen.models")

    def action_go(self, name: str) -> None:
        self.go(name)

    async def perform(self, make: Callable[[], Job[Result]]) -> Result | Exception:
        """Run the job that `make` creates as this screen's job. Returns its result or error."""
        try:
            self.job = job = make()
        except Exception as error:
            return error
        self.begin()
        self.changed()
        try:
            outcome = await self.session.jobs.finish(job)
        finally:
            if self.job is job:
                self.job = None
        self.notices = job.notices
        self.call_later(self.changed)
        if not self.display and not isinstance(outcome, Cancelled):
            self.report(job.error or f"{job.title} finished.")
        return outcome

    async def perform_asking(self, make: Callable[[bool], Job[Result]]) -> Result | Exception:
        """Run the job `make(False)`. If its output exists, ask the user, then run `make(True)`."""
        outcome = await self.perform(lambda: make(False))
        if not isinstance(outcome, AlreadyExistsError):
            return outcome
        question = Confirm("Replace it?", outcome.cause, yes="Replace", no="Keep it")
        agreed = await self.app.push_screen_wait(question)
        return await self.perform(lambda: make(True)) if agreed else Cancelled()

    async def train(self, recipe: Recipe, name: str | None = None) -> Trained | Exception:
        """Train as this screen's job, from the counts in memory if they will do.

        The result becomes the current run.
        """
        session = self.session
        trained = await self.perform_asking(
            lambda force: session.training_job(recipe, name=name, force=force)
        )
        if not isinstance(trained, Exception):
            session.adopt(trained)
        return trained

    async def pick_remedy(
        self, recipe: Recipe, remedies: Mapping[str, Mapping[str, Any]]
    ) -> Recipe | None:
        """Apply a warning's remedy to the recipe. If there are several, ask the user which."""
        distinct = {describe_remedy(recipe, each): (text, each) for text, each in remedies.items()}
        options = [(flags, text) for flags, (text, _) in distinct.items()]
        index = await self.app.push_screen_wait(Pick("Apply", options)) if options[1:] else 0
        if index is None:
            return None
        try:
            return with_options(recipe, **distinct[options[index][0]][1])
        except ToktuiError as error:
            self.report(error)
            return None

    async def pick_rival(self) -> bool:
        """Ask which earlier run to start or stop comparing with. True if that changed anything."""
        found = await self.fetch_for_dialog(lambda _: list_runs())
        if found is None:
            return False
        runs = [run for run in found if not self.session.is_current(run)]
        if not runs:
            self.report("There is no other run yet. Train another, and compare them then.")
            return False
        options = [(f"{'✓' if self.session.is_rival(r) else ' '} {r.name}", _sum(r)) for r in runs]
        clearing = [("  none", "clear the marks")] if self.session.rivals else []
        index = await self.app.push_screen_wait(Pick("Compare with", options + clearing))
        if index == len(runs):
            self.session.rivals = ()
            return True
        run = None if index is None else self.load_whole(runs[index])
        if run:
            self.session.toggle_rival(run)
        return run is not None

    def load_whole(self, listed: RunSummary) -> Run | None:
        """Load a listed run in full. If it is gone or damaged, tell the user and return None."""
        try:
            return load_run(listed.path)
        except ToktuiError as error:
            self.report(error)
            return None

    def report(self, news: BaseException | str) -> None:
        if isinstance(news, str):
            self.notify(visible(in_app_terms(news)), markup=False)
        else:
            message = visible(explain(news), multiline=True)
            self.notify(message, title=self.NAME, severity="error", timeout=12, markup=False)


def _is_shown(widget: Widget) -> bool:
    return all(node.display for node in widget.ancestors_with_self)


def _sum(run: RunSummary) -> str:
    return f"{run.vocab_size:,} tokens from {format_bytes(run.text_bytes)}"
