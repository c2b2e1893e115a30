"""Runs: every tokenizer trained so far."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, HorizontalGroup
from textual.content import Content
from textual.widget import Widget

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.shell import command_line
from toktui.engine.base.units import format_bytes, format_duration
from toktui.engine.runs.folders import delete_run, list_runs, rename_run
from toktui.engine.runs.run import RunSummary
from toktui.engine.runs.run_file import load_run
from toktui.tui.curves import LOG_COUNT, frequency_curve, legend, with_rivals
from toktui.tui.dialogs.ask import Ask
from toktui.tui.dialogs.comparison import Comparison, Side
from toktui.tui.dialogs.confirm import Confirm
from toktui.tui.dialogs.pick import Pick
from toktui.tui.screens.page import GO_TO_TRAIN, Page
from toktui.tui.session import Session
from toktui.tui.text import (
    counted,
    facts,
    line,
    muted,
    next_step,
    recipe_of,
    repeat_command,
    short_path,
)
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.cost_plot import CostPlot
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.plot import Chart, Plot
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

_COLUMNS = (
    Column("  Name", 16, grow=1),
    Column("Tokens", 7, right=True),
    Column("Held-out", 8, right=True),
    Column("Text", 7, right=True),
    Column("Data", 12, grow=3),
    Column("Made", 12, optional=1),
    Column("Took", 10, right=True, optional=2),
    Column("Peak RAM", 8, right=True, optional=2),
)


class RunsPage(Page):
    NAME = "Runs"
    PURPOSE = "go back to an earlier tokenizer"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Make this the current run, and show its curves"),
        Binding("space", "compare", "compare", tooltip="Compare this run on Train and Evaluate"),
        Binding("v", "differences", "versus", tooltip="Show how it differs from the current run"),
        Binding("e", "edit", "edit recipe", tooltip="Edit this run's recipe, to train again"),
        Binding("r", "rename", "rename", tooltip="Rename this run"),
        Binding("d", "delete", "delete", tooltip="Delete this run"),
        GO_TO_TRAIN,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = Table(_COLUMNS, self._cells, title="Runs", id="list")
        self.table.border_subtitle = muted("● current · ◆ compared · held-out is bytes per token")
        self.plot = Plot("Frequency of each merge", LOG_COUNT, LOG_COUNT, id="curves")
        self._cost = CostPlot(id="pruned")
        self._scores: dict[tuple[Path, datetime], float | None] = {}
        self._is_scoring = False
        self._empty, self._facts = Empty(), Readout(id="facts", classes="panel")
        self.add_class("-empty")

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self.table
        yield Horizontal(self._facts, self.plot, self._cost)
        with HorizontalGroup(classes="actions"):
            yield Action("Delete", "delete")
            yield Action("Rename", "rename")
            yield Action("Edit recipe", "edit")
            yield Action("Differences", "differences")
            yield Action("Compare", "compare")
            yield Action("Open", "open", primary=True)

    @work(exclusive=True, group="load")
    async def _list(self) -> None:
        problems: list[ToktuiError] = []
        runs = await self.session.jobs.fetch(lambda _: list_runs(problems))
        for problem in [runs] if isinstance(runs, Exception) else problems[:3]:
            self.report(problem)
        self._scores = {run: score for run, score in self._scores.items() if score}
        self.table.show([] if isinstance(runs, Exception) else runs)
        self.table.styles.height = max(len(self.table.items), 3) + 3
        self.set_class(not self.table.items, "-empty")
        if self.table.items:
            self.on_table_moved()
        else:
            about = muted("Each training is saved here, with its recipe and its curves.")
            button = ("Go to Train", "go('Train')")
            self._empty.say(
                "There are no runs yet", about, next_step(("3", "Train one")), button=button
            )
        self.rest()
        self.changed()

    def enter(self) -> None:
        self._list()

    def command(self) -> list[str]:
        return ["toktui", "runs"]

    def resting_focus(self) -> Widget:
        return self.table if self.table.items else self

    def is_available(self, action: str) -> bool:
        if not (run := self.table.current):
            return False
        return {"edit": not run.pruning, "differences": len(self.table.items) > 1}.get(action, True)

    def on_table_moved(self) -> None:
        if (run := self.load_whole(self._run)) is None:
            return
        self.plot.display, self._cost.display = not run.pruning, bool(run.pruning)
        if run.pruning:
            self._cost.show_pruning(run.pruning)
        rivals = [rival for rival in self.session.rivals if rival.path != run.path]
        series = with_rivals(frequency_curve(run.frequencies, run.name), rivals)
        self.plot.show(Chart(series), legend(series) if len(series) > 1 else "")
        self._facts.border_title = line(run.name)
        read = f"{counted(run.documents, 'document')}, {counted(run.distinct_words, 'word')}"
        cost = f"{format_duration(run.total_seconds)}, {format_bytes(run.peak_memory)} of RAM"
        shares = [(f"{s.share:.0%}", short_path(s.name)) for s in run.sources if run.recipe.mix]
        about = facts(*_pruning_facts(run), ("read", read), *shares, ("took", cost))
        place, command = line(short_path(run.path)), muted(f"$ {command_line(repeat_command(run))}")
        self._facts.show(Content("\n\n").join([about, place, command]))
        self.changed()

    def on_table_opened(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if run := self.load_whole(self._run):
            self.session.run = run
            self.go("Train", show_run=True)

    def action_compare(self) -> None:
        if run := self.load_whole(self._run):
            self.session.toggle_rival(run)
        self.table.refresh()
        self.on_table_moved()

    def action_edit(self) -> None:
        self.session.recipe = recipe_of(self._run)
        self.go("Train")

    @work(exclusive=True, group="differences")
    async def action_differences(self) -> None:
        listed = self._run
        if not (other := await self._to_compare_with(listed)):
            return

        def compare(context: Context) -> tuple[Side, Side]:
            from toktui.engine.evaluation.held_out import held_out_bytes_per_token as score

            first, second = load_run(other.path), load_run(listed.path)
            return (
                Side.against(first, second, score(first, context)),
                Side.against(second, first, score(second, context)),
            )

        sides = await self.session.jobs.fetch(compare)
        if isinstance(sides, Exception):
            self.report(sides)
        else:
            self.app.push_screen(Comparison(*sides))

    @work
    async def action_rename(self) -> None:
        run = self._run
        ask = Ask(
            "Rename the run",
            "Letters, digits, dots and dashes.",
            run.name,
            lambda name: rename_run(run, name),
        )
        if renamed := await self.app.push_screen_wait(ask):
            self.session.replace_run(run, renamed)
            self._list()

    @work
    async def action_delete(self) -> None:
        run = self._run
        detail = (
            f"The tokenizer in {short_path(run.path)} and its exports there will be gone for good. "
            "Other files stay."
        )
        if await self.app.push_screen_wait(Confirm(f"Delete {run.name}?", detail, yes="Delete")):
            try:
                kept = delete_run(run)
            except ToktuiError as error:
                self.report(error)
            else:
                self.session.replace_run(run, None)
                if kept:
                    names = ", ".join(path.name for path in kept[:3]) + ", …" * (len(kept) > 3)
                    self.report(f"{short_path(run.path)} stays, since it also holds {names}.")
            self._list()

    @property
    def _run(self) -> RunSummary:
        return self.table.items[self.table.cursor]

    async def _to_compare_with(self, run: RunSummary) -> RunSummary | None:
        """The current run. From the current run itself, it asks."""
        if self.session.run and not self.session.is_current(run):
            return self.session.run
        others = [each for each in self.table.items if each.path != run.path]
        options = [(each.name, f"{each.vocab_size:,} tokens") for each in others]
        index = await self.app.push_screen_wait(Pick("Compare with", options)) if others[1:] else 0
        return None if index is None else others[index]

    @work
    async def _score_rows_in_view(self) -> None:
        """Each score reads a tokenizer, so a long list gets only those that can be seen."""
        from toktui.engine.evaluation.held_out import held_out_bytes_per_token

        jobs = self.session.jobs

        def score(path: Path, context: Context) -> float | None:
            return held_out_bytes_per_token(load_run(path), context)

        while self.display and not jobs.running:
            unscored = (run for run in self.table.in_view if _identity(run) not in self._scores)
            if (run := next(unscored, None)) is None:
                break
            found = await jobs.fetch(partial(score, run.path))
            self._scores[_identity(run)] = None if isinstance(found, Exception) else found
            self.table.refresh()
        self._is_scoring = False

    def _score_cell(self, run: RunSummary) -> Cell:
        if _identity(run) in self._scores:
            return f"{score:.3f}" if (score := self._scores[_identity(run)]) else muted("–")
        if not self._is_scoring:
            self._is_scoring = True
            self.call_after_refresh(self._score_rows_in_view)
        return muted("…")

    def _cells(self, run: RunSummary) -> list[Cell]:
        data = " + ".join(Path(source).name or source for source in run.recipe.sources)
        rival = line("◆ " if self.session.is_rival(run) else "  ", "$accent")
        return [
            (line("● ", "$primary") if self.session.is_current(run) else rival) + line(run.name),
            f"{run.vocab_size:,}",
            self._score_cell(run),
            format_bytes(run.text_bytes),
            muted(f"pruned on {data}" if run.pruning else data),
            muted(_when(run.created)),
            muted(format_duration(run.total_seconds)),
            muted(format_bytes(run.peak_memory)),
        ]


def _pruning_facts(run: RunSummary) -> list[tuple[str, str]]:
    if not (report := run.pruning):
        return []
    text = "held-out" if report.held_out else "seen"
    return [
        ("base", f"{short_path(report.base)}, {report.base_size:,} tokens"),
        ("cost", f"{report.cost:+.2%} tokens on {text} text"),
    ]


def _identity(run: RunSummary) -> tuple[Path, datetime]:
    """A new run may take an old one's folder."""
    return run.path, run.created


def _when(made: datetime) -> str:
    return f"{made:%b %d %H:%M}" if made.year == datetime.now().year else f"{made:%Y-%m-%d}"
