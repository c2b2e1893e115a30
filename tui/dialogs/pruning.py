"""A dialog that shows how many more tokens each smaller size needs, and prunes to one of them."""

from dataclasses import replace
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, HorizontalGroup
from textual.content import Content

from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.jobs import Job
from toktui.engine.base.shell import command_line
from toktui.engine.recipe.pruning import (
    PruningRecipe,
    make_pruning_recipe,
    prune_words,
)
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import Run
from toktui.engine.workflows.prune import Pruned, PruneRequest
from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.session import Session, text_options
from toktui.tui.text import failure, line, muted, notices, short_path
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action, Field, Labelled
from toktui.tui.widgets.cost_plot import CostPlot
from toktui.tui.widgets.progress import progress_line
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

_COLUMNS = (Column("Size", 7, right=True), Column("More tokens", 11, right=True))
_HOLDOUT = "5%"
_POLL_SECONDS = 0.25


class Pruning(Dialog[Run]):
    """A dialog that shows the cost of each size, found by a trial pruning that is not saved.

    Backing out stops the job.
    """

    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "prune", show=False),
        Binding("slash", "type_size", show=False),
        Binding("h", "toggle_holdout", show=False),
        Binding("c", "copy_command", show=False),
    ]

    def __init__(self, base: Loaded, session: Session) -> None:
        self._name_of_base = short_path(base.reference)
        sources = ", ".join(map(short_path, session.recipe.sources))
        keys = "↑↓ size · / type · enter prune · h hold out · c copy · esc cancel"
        super().__init__(f"Prune {self._name_of_base} for {sources}", keys)
        self._base, self._session = base, session
        # Hold text out, as measuring on the text that chose the tokens would understate the cost.
        self._holds_out = not (session.recipe.validation or session.recipe.holdout)
        self._job: Job[Pruned] | None = None
        self._trial: Pruned | None = None
        self._remarks: list[Content] = []
        self._plot, self._field = CostPlot(id="prune-cost"), Field(id="prune-size")
        self._sizes: Table[tuple[int, float]] = Table(_COLUMNS, _cells, id="prune-sizes")
        self._news, self._command = Readout(id="prune-news"), Readout(classes="command")

    def body(self) -> ComposeResult:
        yield Horizontal(self._plot, self._sizes)
        yield self._news
        yield self._command
        with HorizontalGroup(classes="actions"):
            yield Labelled("Size", self._field)
            yield Action("Cancel", "back_out")
            yield Action("Prune", "prune", primary=True)

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, self._poll)
        self._estimate()

    def on_table_moved(self) -> None:
        if not (self._trial and (point := self._sizes.current)):
            return
        (size, cost), whole = point, self._base.vocabulary.size
        # The plot marks the size in its report, so give it a report with the size at the cursor.
        self._plot.show_pruning(replace(self._trial, removed=whole - size, cost=cost))
        self._plot.show(self._plot.chart, muted("estimated"))
        self._field.value = str(size)
        verdict = line(f"{size:,} of {whole:,} ids", "bold")
        verdict += line(f": about {max(cost, 0):.2%} more tokens for the same text.")
        self._news.show(Content("\n").join([verdict, *self._remarks]))

    def on_input_changed(self) -> None:
        self._command.show(muted(f"$ {self._command_line()}"))

    def on_input_submitted(self) -> None:
        self.action_prune()

    def action_type_size(self) -> None:
        self.set_focus(self._field)

    def action_toggle_holdout(self) -> None:
        if not self._job:
            self._holds_out = not self._holds_out
            self._estimate()

    def action_copy_command(self) -> None:
        self.app.copy_to_clipboard(command := self._command_line())
        self.notify(command, title="Copied", markup=False)

    @work
    async def action_prune(self) -> None:
        if self._job:
            return
        pruned = await self._prune(self._field.value.strip(), save=True)
        if isinstance(pruned, Exception):
            self._news.show(failure(pruned))
        else:
            self.answer(pruned.run)

    @work
    async def _estimate(self) -> None:
        """Prune without saving, to list the cost of each size.

        The listed sizes are the trial's size times fixed ratios. So that they are round, the trial
        prunes to a power of two.
        """
        largest = self._base.vocabulary.size - 1
        trial = await self._prune(1 << largest.bit_length() - 1, save=False)
        if isinstance(trial, UsageError):  # too few for the tokens that must stay
            trial = await self._prune(largest, save=False)
        if isinstance(trial, Exception):
            self._news.show(failure(trial))
            return
        points = [point for point in reversed(trial.curve) if point[0] <= largest]
        self._trial = trial
        self._sizes.show(points, cursor=[size for size, _ in points].index(trial.vocab_size))
        self.on_table_moved()
        self.on_input_changed()

    async def _prune(self, size: int | str, *, save: bool) -> Pruned | Exception:
        try:
            recipe = self._recipe(size)
        except ToktuiError as error:
            return error
        job = self._job = PruneRequest(self._base, recipe, self._session.resources, save=save).job()
        self._poll()
        outcome = await self._session.jobs.finish(job)
        self._job, self._remarks = None, notices(job.notices)
        return outcome

    def _recipe(self, size: int | str) -> PruningRecipe:
        recipe = self._session.recipe
        options = text_options(recipe) | ({"holdout": _HOLDOUT} if self._holds_out else {})
        return make_pruning_recipe(recipe.sources, vocab_size=size, **options)

    def _command_line(self) -> str:
        try:
            recipe = self._recipe(self._field.value.strip())
        except ToktuiError:  # pruning will say why
            return "toktui prune"
        return command_line(prune_words(self._name_of_base, recipe))

    def _poll(self) -> None:
        if self._job:
            progress = self._job.context.progress
            width = self._news.size.width or self.size.width // 2
            self._news.show(progress_line(progress, width, progress.phase.capitalize()))


def _cells(point: tuple[int, float]) -> list[Cell]:
    size, cost = point
    return [f"{size:,}", f"{max(cost, 0):.2%}"]
