"""Runs: every tokenizer trained so far, ranked on one shared text."""

from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, HorizontalGroup
from textual.content import Content
from textual.widget import Widget

from toktui.engine.base.context import Context, Notice
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.shell import as_argument, command_line
from toktui.engine.base.units import format_bytes, format_duration
from toktui.engine.comparing import CompareRequest, Leaderboard, compare
from toktui.engine.comparing.request import RECENT_RUNS
from toktui.engine.runs.folders import delete_run, list_runs, rename_run
from toktui.engine.runs.run import RunSummary
from toktui.engine.runs.run_file import load_run
from toktui.tui.curves import FREQUENCY, MERGE_NUMBER, frequency_curve, legend, with_rivals
from toktui.tui.dialogs.ask import Ask
from toktui.tui.dialogs.comparison import Comparison, Side
from toktui.tui.dialogs.confirm import Confirm
from toktui.tui.dialogs.file_picker import FilePicker
from toktui.tui.dialogs.note import Note
from toktui.tui.dialogs.pick import Pick
from toktui.tui.screens.page import GO_TO_TRAIN, Page
from toktui.tui.session import Session
from toktui.tui.text import (
    counted,
    explain,
    facts,
    in_app_terms,
    line,
    muted,
    next_step,
    notices,
    recipe_of,
    repeat_command,
    short_path,
    with_run_names,
)
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.cost_plot import CostPlot
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.plot import Chart, Plot
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.run_list import ORDERS, RunList

_LEAST_PANEL_ROWS = 6
_POLL_SECONDS = 0.25


class _Panels(Horizontal):
    """The panels under the list of runs. They are blank if too few rows are left for them."""

    def on_resize(self) -> None:
        self.set_class(self.size.height < _LEAST_PANEL_ROWS, "-squeezed")


class RunsPage(Page):
    NAME = "Runs"
    PURPOSE = "rank your tokenizers, and go back to one"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="Make this the current run, and show its curves"),
        Binding("x", "export", "export", tooltip="Make this the current run, and export it"),
        Binding("t", "text", "text", tooltip="Choose the text that the runs are ranked on"),
        Binding("s", "sort", "sort", tooltip="Choose the order of the runs"),
        Binding(
            "slash", "filter", "filter", key_display="/", tooltip="Show and rank only some runs"
        ),
        Binding("i", "about", "about", tooltip="Read this run's findings, sources and command"),
        Binding("space", "compare", "compare", tooltip="Compare this run on Train and Evaluate"),
        Binding("v", "differences", "versus", tooltip="Show how it differs from the current run"),
        Binding("e", "edit", "edit recipe", tooltip="Edit this run's recipe, to train again"),
        Binding("r", "rename", "rename", tooltip="Rename this run"),
        Binding("d", "delete", "delete", tooltip="Delete this run"),
        GO_TO_TRAIN,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = RunList(session)
        self.plot = Plot("Frequency of each merge", MERGE_NUMBER, FREQUENCY, id="curves")
        self._cost = CostPlot(id="pruned")
        self._data: tuple[str, ...] = ()
        self._ranking: Context | None = None
        """The context of the comparison that is under way."""
        self._is_waiting = False
        """Whether the ranking waits for another screen's job, so as not to slow it."""
        self._ranked: object = None
        """The runs and the texts that the scores in the table are for."""
        self._empty, self._facts = Empty(), Readout(id="facts", classes="panel")
        self.add_class("-empty")

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self.table
        yield self.card
        yield _Panels(self._facts, self.plot, self._cost)
        with HorizontalGroup(classes="actions"):
            yield Action("Compare", "compare")
            yield Action("Open", "open", primary=True)

    @work(exclusive=True, group="load")
    async def _list(self) -> None:
        problems: list[ToktuiError] = []
        runs = await self.session.jobs.fetch(lambda _: list_runs(problems))
        for problem in [runs] if isinstance(runs, Exception) else problems[:3]:
            self.report(problem)
        self.table.list_runs([] if isinstance(runs, Exception) else runs)
        self.set_class(not self.table.runs, "-empty")
        if self.table.runs:
            self._start_ranking()
            self.on_table_moved()
        else:
            self.card.say()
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
        runs = self.table.to_rank
        are_recent = runs == list(self.table.runs[:RECENT_RUNS])
        names = [] if are_recent else [as_argument(run.reference) for run in runs]
        return ["toktui", "compare", *names, *(w for s in self._data for w in ("--data", s))]

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, self.poll)  # `Workbench` polls only a busy screen

    def poll(self) -> None:
        if not self.display:
            if self.table.is_ranking:  # the scores so far are kept on the disk
                self.workers.cancel_group(self, "rank")
                self._ranking, self._ranked, self.table.is_ranking = None, None, False
        elif self._is_waiting and not self.session.jobs.running:
            self._start_ranking()
        elif self._ranking:
            progress = self._ranking.progress
            share = progress.done / progress.total if progress.total else 0
            amount = f" {share:.0%}" if progress.phase == "scoring" else ""
            self.card.say(muted(f"Ranking the runs on the same text…{amount}"), state="waiting")

    def resting_focus(self) -> Widget:
        return self.table if self.table.runs else self

    def is_available(self, action: str) -> bool:
        if action in ("text", "sort", "filter"):
            return bool(self.table.runs)
        if not (run := self.table.current):
            return False
        return {"edit": not run.pruning, "differences": len(self.table.items) > 1}.get(action, True)

    def on_table_moved(self) -> None:
        self.query_one(_Panels).set_class(not self.table.items, "-blank")
        if not self.table.items or (run := self.load_whole(self._run)) is None:
            self.changed()
            return
        self.plot.display, self._cost.display = not run.pruning, bool(run.pruning)
        if run.pruning:
            self._cost.show_pruning(run.pruning)
        rivals = [rival for rival in self.session.rivals if rival.path != run.path]
        series = with_rivals(frequency_curve(run.frequencies, run.name), rivals)
        self.plot.show(Chart(series), legend(series) if len(series) > 1 else "")
        self._facts.border_title = line(run.name)
        read = f"{format_bytes(run.text_bytes)}, {counted(run.documents, 'document')}"
        read += f", {counted(run.distinct_words, 'distinct word')}"
        cost = f"{format_duration(run.total_seconds)}, {format_bytes(run.peak_memory)} of RAM"
        shares = [
            (f"{s.share:.0%}", short_path(s.name)) for s in run.sources if run.recipe.is_mixture
        ]
        entry = self.table.entry(run)
        runs_in = [("runs in", ", ".join(entry.runs_in) or "toktui only")] if entry else []
        about = facts(*runs_in, *_pruning_facts(run), ("read", read), *shares, ("took", cost))
        place, command = line(short_path(run.path)), muted(f"$ {command_line(repeat_command(run))}")
        findings = [line(" ".join(entry.findings))] if entry and entry.findings else []
        self._facts.show(Content("\n\n").join([*findings, about, place, command]))
        self.changed()

    def on_table_opened(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if run := self.load_whole(self._run):
            self.session.run = run
            self.go("Train", show_run=True)

    def action_export(self) -> None:
        if run := self.load_whole(self._run):
            self.session.run = run
            self.go("Export")

    def action_compare(self) -> None:
        if run := self.load_whole(self._run):
            self.session.toggle_rival(run)
        self.table.refresh()
        self.on_table_moved()

    def action_about(self) -> None:
        self.app.push_screen(Note(self._run.name, self._facts.content))

    def action_edit(self) -> None:
        self.session.recipe = recipe_of(self._run)
        self.go("Train")

    @work(exclusive=True, group="differences")
    async def action_differences(self) -> None:
        listed = self._run
        if not (other := await self._to_compare_with(listed)):
            return

        entries = self.table.entry(other), self.table.entry(listed)
        scores = [entry.bytes_per_token if entry else None for entry in entries]

        def read_both(_: Context) -> tuple[Side, Side]:
            first, second = load_run(other.path), load_run(listed.path)
            return Side.against(first, second, scores[0]), Side.against(second, first, scores[1])

        if sides := await self.fetch_for_dialog(read_both):
            self.app.push_screen(Comparison(*sides))

    @work
    async def action_text(self) -> None:
        options = [("Held-out text", "of all the runs"), ("Another text", "a file or a folder")]
        options += [("One more text", "with the same weight as each other")] * bool(self._data)
        if (choice := await self.app.push_screen_wait(Pick("Rank on", options))) is None:
            return
        picker = FilePicker("Rank on", "a file, a folder, a glob or hf:OWNER/NAME/GLOB")
        if choice == 0:
            self._data = ()
        elif source := await self.app.push_screen_wait(picker):
            self._data = (*self._data, source) if choice == 2 else (source,)
        self._start_ranking()

    @work
    async def action_sort(self) -> None:
        choice = await self.app.push_screen_wait(Pick("Sort by", list(ORDERS.items())))
        if choice is not None:
            self.table.order = list(ORDERS)[choice]
            self.table.reorder()

    @work
    async def action_filter(self) -> None:
        hint = "Words of a name, a size or a difference. -word leaves out. Nothing shows all."
        words = await self.app.push_screen_wait(Ask("Filter", hint, self.table.filter, str))
        if words is not None:
            self.table.filter = words
            self._start_ranking()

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
        """The run to compare `run` with: the current run, or else one that the user picks."""
        if self.session.run and not self.session.is_current(run):
            return self.session.run
        others = [each for each in self.table.items if each.path != run.path]
        options = [(each.name, f"{each.vocab_size:,} tokens") for each in others]
        index = await self.app.push_screen_wait(Pick("Compare with", options)) if others[1:] else 0
        return None if index is None else others[index]

    def _start_ranking(self) -> None:
        """Rank the runs that pass the filter, unless the table has their scores already."""
        runs = self.table.to_rank
        # A new run may take an old one's folder, so the time of each counts too.
        wanted = [(run.path, run.created) for run in runs], self._data
        if wanted != self._ranked:
            self.workers.cancel_group(self, "rank")
            self._ranked, self._ranking = wanted, None
            self.table.board, self.table.is_ranking = None, bool(runs)
            self._is_waiting = bool(self.session.jobs.running)
            waiting = [muted("Ranking waits for the running job.")] if self._is_waiting else []
            self.card.say(*waiting, state="waiting")
            if runs and self.display and not self._is_waiting:
                self._rank([str(run.path) for run in runs])
            else:
                self._ranked = None
        self.table.reorder()
        self.on_table_moved()

    @work(group="rank")
    async def _rank(self, paths: list[str]) -> None:
        request = CompareRequest(
            tokenizers=paths, data=self._data, resources=self.session.resources, skip_missing=True
        )

        def rank(context: Context) -> tuple[Leaderboard, list[Notice]]:
            if not context.stop.is_set():
                self._ranking = context
            return compare(request, context), context.notices

        found = await self.session.jobs.fetch(rank)
        self._ranking, self.table.is_ranking = None, False
        if isinstance(found, Exception):
            cause = found.cause if isinstance(found, ToktuiError) else explain(found)
            said = line(f"Not ranked. {in_app_terms(cause)}", "$warning")
            steps = [("t", "Choose a text"), ("/", "Leave runs out")]
            self.card.say(said, steps=steps, state="waiting")
            self._ranked = None
        else:
            board, found_notices = found
            named = with_run_names(found_notices, self.table.runs)
            warnings = notices(each for each in named if each.level == "warning")
            first, *others = map(in_app_terms, board.verdict)
            remarks = [*warnings, line(" ".join(others))] if others else warnings
            steps = [("x", "Export the run under the cursor"), ("space", "Compare it")]
            self.card.say(line(first, "bold"), remarks=remarks, steps=steps)
            self.table.board = board
        self.table.reorder()
        self.on_table_moved()


def _pruning_facts(run: RunSummary) -> list[tuple[str, str]]:
    if not (report := run.pruning):
        return []
    text = "held-out" if report.held_out else "seen"
    return [
        ("base", f"{short_path(report.base)}, {report.base_size:,} tokens"),
        ("cost", f"{max(report.cost, 0):.2%} more tokens on {text} text"),
    ]
