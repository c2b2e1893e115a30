"""Evaluate: the current run against the baselines and earlier runs."""

from functools import partial
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.widget import Widget

from toktui.engine.base.errors import Cancelled
from toktui.engine.evaluation import DEFAULT_BASELINES, EvaluateRequest, Evaluation, evaluate
from toktui.engine.runs.run import Run
from toktui.tui.dialogs.cuts import CutsDialog
from toktui.tui.dialogs.file_picker import FilePicker
from toktui.tui.screens.page import GO_TO_TRAIN, Page
from toktui.tui.session import Session
from toktui.tui.text import failure, in_app_terms, line, muted, next_step, notices, with_run_names
from toktui.tui.widgets.controls import Action, Scroller
from toktui.tui.widgets.cuts import Cuts, cuts_of
from toktui.tui.widgets.empty import Empty
from toktui.tui.widgets.scoreboard import Scoreboard

_TABLE_ROWS = 36  # what the card and the tables of one run take


class EvaluatePage(Page):
    NAME = "Evaluate"
    PURPOSE = "compare the current run with others"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "go_on", "go on to Export"),
        Binding("enter", "cut", "cuts", tooltip="Show this row's text as each one cuts it"),
        Binding("space", "cut", show=False),
        Binding(
            "v", "health", "more figures", tooltip="Show the vocabulary's figures, or hide them"
        ),
        Binding("x", "export", "export", tooltip="Go on to Export"),
        Binding("a", "add_text", "add a text", tooltip="Add a row for a file or folder of yours"),
        Binding("d", "drop_text", "drop", tooltip="Drop a row that you added"),
        Binding("b", "models", "baselines", tooltip="Choose the baselines, or add one"),
        Binding("o", "compare", "compare", tooltip="Add another run's columns, or drop them"),
        Binding("r", "again", show=False, tooltip="Evaluate again"),
        Binding("down,right", "step(1)", show=False),
        Binding("up,left", "step(-1)", show=False),
        GO_TO_TRAIN,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.evaluation: Evaluation | None = None
        self.board, self._cuts = Scoreboard(), Cuts()
        self._data: tuple[str, ...] = ()
        self._evaluated: tuple[tuple[Run, ...], tuple[str, ...]] | None = None
        self._empty = Empty()

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self.card
        yield Scroller(self.board)
        yield self._cuts
        with HorizontalGroup(classes="actions"):
            yield Action("Add a text", "add_text")
            yield Action("Export", "export", primary=True)

    def enter(self) -> None:
        if (self._runs, self.session.baselines) != self._evaluated or not self._runs:
            self.action_again()
        elif self.evaluation:
            self._show_card(self.evaluation)

    def poll(self) -> None:
        if self.job:
            self._empty.say("Evaluating", muted(f"{self.job.phase.capitalize()}…"))

    def command(self) -> list[str]:
        return [*self.session.evaluation_command(), *(w for s in self._data for w in ("--data", s))]

    def resting_focus(self) -> Widget:
        return self.board.tables[0] if self.evaluation else self

    def is_available(self, action: str) -> bool:
        if action == "again":
            return bool(self._runs) and not self.is_busy
        if action == "models":
            return True
        if action == "go_on":
            return self.evaluation is not None and self.next_screen("") == "Export"
        if action == "drop_text":
            row = self.board.row if self.evaluation else None
            return row is not None and row.kind == "data"
        if action == "cut":
            return self.evaluation is not None and self.board.row is not None
        return self.evaluation is not None

    async def on_descendant_focus(self) -> None:
        await self.on_table_moved()

    async def on_table_moved(self) -> None:
        self.board.reveal_cursor()
        self.changed()
        await self._show_cuts()

    async def on_resize(self) -> None:
        if await self.board.fit():
            self.rest()
        spare_rows = self.size.height - _TABLE_ROWS
        self._cuts.set_class(spare_rows < 10 or self.screen.has_class("-narrow"), "-away")
        self._cuts.styles.height = max(spare_rows, 0)
        await self._show_cuts()

    def on_table_opened(self) -> None:
        self.action_cut()

    def action_again(self) -> None:
        self._evaluated, self.evaluation = (self._runs, self.session.baselines), None
        self.add_class("-empty")
        if self._runs:
            self._evaluate(self._runs)
        else:
            self.workers.cancel_group(self, "load")
            self._empty.invite_training("Evaluate compares it with GPT-2's and GPT-4's.")

    def action_step(self, direction: int) -> None:
        tables = self.board.tables
        at = next((i for i, table in enumerate(tables) if table.has_focus), 0) + direction
        if 0 <= at < len(tables):
            self.screen.set_focus(tables[at], scroll_visible=False)
        else:
            self.query_one(Scroller).scroll_relative(y=direction * 99)

    def action_cut(self) -> None:
        if self.evaluation and (row := self.board.row):
            self.app.push_screen(CutsDialog(row, self.evaluation))

    def action_export(self) -> None:
        self.go("Export")

    action_go_on = action_export

    async def action_health(self) -> None:
        self.board.shows_health = not self.board.shows_health
        await self.on_resize()

    @work
    async def action_add_text(self) -> None:
        picker = FilePicker("Add a text", "a file, a folder, a glob or hf:OWNER/NAME/GLOB")
        source = await self.app.push_screen_wait(picker)
        if source and source not in self._data:
            self._data += (source,)
            self.action_again()

    def action_drop_text(self) -> None:
        rows = self.evaluation.rows if self.evaluation else ()
        pairs = zip(self._data, (row for row in rows if row.kind == "data"), strict=True)
        self._data = tuple(source for source, row in pairs if row is not self.board.row)
        self.action_again()

    @work
    async def action_compare(self) -> None:
        if await self.pick_rival():
            self.enter()

    @property
    def _runs(self) -> tuple[Run, ...]:
        return (self.session.run, *self.session.compared) if self.session.run else ()

    async def _show_cuts(self) -> None:
        """Show how the row under the cursor is cut into tokens, if that panel has room."""
        if not self._cuts.has_class("-away") and self.evaluation and (row := self.board.row):
            await self._cuts.show(cuts_of(row, self.evaluation), show_ids=False)

    @work(exclusive=True, group="load")
    async def _evaluate(self, runs: tuple[Run, ...]) -> None:
        # Give the runs' paths: a name could also be that of a folder in the working directory.
        paths = [str(run.path) for run in runs]
        against, resources = self.session.baselines, self.session.resources
        self._empty.say("Evaluating")
        data = self._data
        request = EvaluateRequest(
            tokenizers=paths,
            against=against,
            against_base=against == DEFAULT_BASELINES,
            data=data,
            skip_missing=True,
        )
        found = await self.perform(lambda: resources.job(partial(evaluate, request), "Evaluating"))
        if data and isinstance(found, Exception) and not isinstance(found, Cancelled):
            self._data = data[:-1]  # a text that cannot be read would block every other row
            self.report(found)
            self.action_again()
            return
        if isinstance(found, Exception):
            self._empty.say("No evaluation", failure(found), next_step(("r", "Try again")))
            return
        await self.board.show(found)
        self.evaluation = found
        self._show_card(found)
        self.remove_class("-empty")
        self.rest()
        self.changed()

    def _show_card(self, evaluation: Evaluation) -> None:
        """Show the current run's headline in the card, with any warnings and the next steps."""
        current = evaluation.subjects[0].name
        first, *others = map(in_app_terms, evaluation.headline[current] or [""])
        sentences = [line(f"{evaluation.labels[current]}: {first}", "bold"), *map(line, others)]
        remarks = notices(with_run_names(self.notices, self._runs))
        if evaluation.missing:
            remarks.insert(0, muted(f"{' and '.join(evaluation.missing)} did not load."))
        export, cuts = ("enter", "space") if self.can("go_on") else ("x", "enter")
        steps = (export, "Export"), (cuts, "See how a row's text is cut")
        shown = 1 if self.screen.has_class("-short") else 2
        self.card.say(*sentences[:shown], remarks=remarks, asides=sentences[shown:], steps=steps)
