"""Tune: measure how much text is enough, which size to choose, and what each would cost."""

from collections.abc import Mapping
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, HorizontalGroup
from textual.content import Content
from textual.widget import Widget

from toktui.engine.base.units import format_bytes, format_duration
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.workflows.tuning.results import (
    SamplePoint,
    Tuning,
    TuningSoFar,
    VocabularyPoint,
)
from toktui.tui.screens.page import Page
from toktui.tui.session import Session
from toktui.tui.text import failure, in_app_terms, line, muted, next_step, notices
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.progress import bar, progress_line
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table
from toktui.tui.widgets.tuning_plots import TuningPlots

_SAMPLE_COLUMNS = (
    Column("Text", 7, right=True),
    Column("Bytes/token", 11, right=True),
    Column("Same tokens", 11, right=True, optional=1),
    Column("RAM", 7, right=True),
    Column("Time", 6, right=True),
    Column("", 11, grow=1),
)
_BAR_WIDTH = 24
_VOCABULARY_COLUMNS = (
    Column("Tokens", 7, right=True),
    Column("Bytes/token", 11, right=True),
    Column("Diff %", 6, right=True, optional=1),
    Column("", _BAR_WIDTH, optional=2),
)
_INTRODUCTION = (
    "Tune trains on twice as much text at each step, and scores each result on held-out text. "
    "It shows where more data stops helping, and what each size costs in time and RAM."
)


class TunePage(Page):
    NAME = "Tune"
    PURPOSE = "measure how much text is enough"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "take", "take to Train", tooltip="Take the chosen sizes to Train"),
        Binding("enter", "start", "start", tooltip="Start measuring"),
        Binding("enter", "skip", "go on to Train"),
        Binding("f", "fix", "fix", tooltip="Apply a warning's remedy, and measure again"),
        Binding("p", "flip", "other plots", tooltip="Show the other two plots, where two fit"),
        Binding("r", "again", "run again", tooltip="Measure again"),
        Binding("right", "app.focus_next", show=False),
        Binding("left", "app.focus_previous", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tuning: Tuning | None = None
        self._tuned: Recipe | None = None
        self.plots, self._status = TuningPlots(), Readout(id="sweep")
        self.samples = Table(
            _SAMPLE_COLUMNS, self._sample_cells, title="Amount of text", id="samples"
        )
        self.sizes: Table[VocabularyPoint] = Table(
            _VOCABULARY_COLUMNS, self._size_cells, title="Vocabulary", id="sizes"
        )
        self._empty = Empty()
        self._has_failed = False

    def compose(self) -> ComposeResult:
        yield self._empty

    def _compose_results(self) -> ComposeResult:
        """The widgets for results. They are mounted only when tuning starts, as that is slow."""
        yield self._status
        yield self.card
        yield self.plots
        yield Horizontal(self.samples, self.sizes, id="steps")
        buttons = Action("Cancel", "cancel"), Action("Take to Train", "take", primary=True)
        yield HorizontalGroup(*buttons, classes="actions")

    def enter(self) -> None:
        is_stale = self._tuned is None or self._tuned.sources != self.session.recipe.sources
        if is_stale and not self.is_busy:
            self._invite(Content())

    def begin(self) -> None:
        self.remove_class("-empty")
        self._status.remove_class("-away")
        self.card.say()
        self.poll()
        self.rest()

    def poll(self) -> None:
        if self.job and self._tuned:
            progress = self.job.context.progress
            self._status.show(progress_line(progress, self._status.size.width, "Tuning"))
            so_far = progress.detail(TuningSoFar)
            self._show(so_far.tuning if so_far else Tuning(recipe=self._tuned))

    def command(self) -> list[str]:
        return self.session.command("tune")

    def resting_focus(self) -> Widget:
        return self if self.has_class("-empty") else self.samples

    def is_available(self, action: str) -> bool:
        if self.has_class("-empty"):
            is_stuck = self._has_failed and self.session.route is not None
            return action == ("skip" if is_stuck else "start")
        if action == "flip":
            return self.screen.has_class("-short")
        if action == "fix":
            return not self.is_busy and bool(self._remedies)
        return action not in ("start", "skip") and not self.is_busy

    def on_resize(self) -> None:
        self.changed()

    def on_table_moved(self) -> None:
        self.plots.mark(self.samples.current, self.sizes.current)

    def on_descendant_focus(self) -> None:
        self.plots.set_class(self.sizes.has_focus, "-flipped")

    def action_flip(self) -> None:
        self.plots.toggle_class("-flipped")

    def action_skip(self) -> None:
        self.go("Train")

    def action_take(self) -> None:
        if self.tuning and (sample := self.samples.current):
            size = self.sizes.current
            untouched = size is None or size is self._asked_size(self.tuning)
            vocab_size = None if untouched or size is None else size.vocab_size
            self.session.recipe = self.tuning.recipe_for(sample, vocab_size)
            self.go("Train")

    @work
    async def action_start(self) -> None:
        from toktui.engine.workflows.tuning.tune import TuneRequest

        if self.plots.parent is None:
            await self.mount_all(self._compose_results())
        await self.session.fill_holdout()
        if self.is_busy:  # a second Enter came meanwhile
            return
        self._tuned = recipe = self.session.recipe
        tuning = await self.perform(TuneRequest(recipe, self.session.resources).job)
        if isinstance(tuning, Exception):
            self._invite(failure(tuning))
            return
        self._show(tuning)
        self._status.add_class("-away")
        if best := tuning.recommended:
            self.samples.move_to(tuning.samples.index(best))
            verdict = line(f"Train on {format_bytes(best.text_bytes)}. ", "bold")
            warnings = notices(each for each in self.notices if each.level == "warning")
            steps = [("enter", "Take it to Train"), *[("f", "Fix it")] * bool(self._remedies)]
            self.card.say(
                verdict + line(in_app_terms(tuning.reason)), remarks=warnings, steps=steps
            )
        if size := self._asked_size(tuning):
            self.sizes.move_to(tuning.vocabulary_sizes.index(size))
        self.on_table_moved()

    action_again = action_start

    @work
    async def action_fix(self) -> None:
        if recipe := await self.pick_remedy(self.session.recipe, self._remedies):
            self.session.recipe = recipe
            self.action_start()

    @property
    def _remedies(self) -> dict[str, Mapping[str, Any]]:
        return {notice.text: notice.remedy for notice in self.notices if notice.remedy}

    def _invite(self, outcome: Content) -> None:
        self.tuning = self._tuned = None
        self.add_class("-empty")
        self._has_failed = bool(outcome)
        step, action = ("Skip it, and train", "skip") if self.can("skip") else ("Measure", "start")
        steps = next_step(("enter", step), *[("3", "Skip it, and train")] * (action == "start"))
        about = outcome or muted(_INTRODUCTION)
        self._empty.say("How much text is enough?", about, steps, button=(step, action))

    def _show(self, tuning: Tuning) -> None:
        if tuning != self.tuning:
            self.tuning = tuning
            self.samples.show(
                tuning.samples, cursor=sum(not p.forecast for p in tuning.samples) - 1
            )
            self.sizes.show(tuning.vocabulary_sizes)
            self.plots.show(tuning)

    @staticmethod
    def _asked_size(tuning: Tuning) -> VocabularyPoint | None:
        """The measured vocabulary size that is nearest to the recipe's `vocab_size`."""
        asked = tuning.recipe.vocab_size
        return min(tuning.vocabulary_sizes, key=lambda p: abs(p.vocab_size - asked), default=None)

    def _sample_cells(self, point: SamplePoint) -> list[Cell]:
        if self.tuning and point == self.tuning.recommended:
            note = line("★ suggested", "$accent")
        elif not point.fits:
            note = line("✗ won't fit", "$error")
        else:
            note = muted("forecast" if point.forecast else "measured")
        figures = [
            format_bytes(point.text_bytes),
            f"{point.bytes_per_token:.3f}" if point.bytes_per_token else "–",
            "–" if point.overlap is None else f"{point.overlap:.0%}",
            format_bytes(point.memory),
            format_duration(point.seconds)
            if point.seconds < 60
            else f"{point.seconds / 60:.0f} min",
        ]
        return [*(map(muted, figures) if point.forecast else figures), note]

    def _size_cells(self, point: VocabularyPoint) -> list[Cell]:
        points = self.sizes.items
        before = points[max(points.index(point) - 1, 0)]
        saving = 1 - before.bytes_per_token / (point.bytes_per_token or 1)
        return [
            f"{point.vocab_size:,}",
            f"{point.bytes_per_token:.3f}",
            muted("" if point is before else f"{saving:+.1%}"),
            bar(point.bytes_per_token / (points[-1].bytes_per_token or 1), _BAR_WIDTH),
        ]
