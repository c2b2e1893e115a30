"""Runs: every tokenizer trained so far."""

from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, HorizontalGroup
from textual.content import Content
from textual.widget import Widget

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.shell import command_line
from toktui.engine.base.units import format_bytes, format_duration
from toktui.engine.runs.folders import delete_run, list_runs, rename_run
from toktui.engine.runs.run import RunSummary
from toktui.tui.curves import LOG_COUNT, frequency_curve, legend, with_rivals
from toktui.tui.dialogs.ask import Ask
from toktui.tui.dialogs.confirm import Confirm
from toktui.tui.screens.page import GO_TO_TRAIN, Page
from toktui.tui.session import Session
from toktui.tui.text import (
    counted,
    facts,
    line,
    muted,
    next_step,
    repeat_command,
    short_path,
)
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.plot import Chart, Plot
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

_COLUMNS = (
    Column("  Name", 16, grow=2),
    Column("Tokens", 7, right=True),
    Column("Text", 7, right=True),
    Column("Data", 12, grow=3),
    Column("Trained", 16, optional=1),
    Column("Took", 10, right=True, optional=2),
    Column("Peak RAM", 8, right=True, optional=2),
)


class RunsPage(Page):
    NAME = "Runs"
    PURPOSE = "go back to an earlier tokenizer"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Make this the current run, and show its curves"),
        Binding("space", "compare", "compare", tooltip="Compare this run on Train and Evaluate"),
        Binding("r", "rename", "rename", tooltip="Rename this run"),
        Binding("d", "delete", "delete", tooltip="Delete this run"),
        GO_TO_TRAIN,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = Table(_COLUMNS, self._cells, title="Runs", id="list")
        self.table.border_subtitle = muted("● current · ◆ compared")
        self.plot = Plot("Frequency of each merge", LOG_COUNT, LOG_COUNT, id="curves")
        self._empty, self._facts = Empty(), Readout(id="facts", classes="panel")
        self.add_class("-empty")

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self.table
        yield Horizontal(self._facts, self.plot)
        with HorizontalGroup(classes="actions"):
            yield Action("Delete", "delete")
            yield Action("Rename", "rename")
            yield Action("Compare", "compare")
            yield Action("Open", "open", primary=True)

    @work(exclusive=True, group="load")
    async def _list(self) -> None:
        problems: list[ToktuiError] = []
        runs = await self.session.jobs.fetch(lambda _: list_runs(problems))
        for problem in [runs] if isinstance(runs, Exception) else problems[:3]:
            self.report(problem)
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
        return bool(self.table.items)

    def on_table_moved(self) -> None:
        if (run := self.load_whole(self._run)) is None:
            return
        rivals = [rival for rival in self.session.rivals if rival.path != run.path]
        series = with_rivals(frequency_curve(run.frequencies, run.name), rivals)
        self.plot.show(Chart(series), legend(series) if len(series) > 1 else "")
        self._facts.border_title = line(run.name)
        read = f"{counted(run.documents, 'document')}, {counted(run.distinct_words, 'word')}"
        cost = f"{format_duration(run.total_seconds)}, {format_bytes(run.peak_memory)} of RAM"
        shares = [(f"{s.share:.0%}", short_path(s.name)) for s in run.sources if run.recipe.mix]
        about = facts(("read", read), *shares, ("took", cost))
        place, command = line(short_path(run.path)), muted(f"$ {command_line(repeat_command(run))}")
        self._facts.show(Content("\n\n").join([about, place, command]))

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

    def _cells(self, run: RunSummary) -> list[Cell]:
        rival = line("◆ " if self.session.is_rival(run) else "  ", "$accent")
        return [
            (line("● ", "$primary") if self.session.is_current(run) else rival) + line(run.name),
            f"{run.vocab_size:,}",
            format_bytes(run.text_bytes),
            muted(" + ".join(short_path(source.name) for source in run.sources)),
            muted(f"{run.created:%Y-%m-%d %H:%M}"),
            muted(format_duration(run.total_seconds)),
            muted(format_bytes(run.peak_memory)),
        ]
