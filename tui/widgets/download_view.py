"""A download: one bar for the whole, and one for each file."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical

from toktui.engine.base.context import Notice
from toktui.engine.base.errors import Cancelled
from toktui.engine.base.jobs import AnyJob
from toktui.engine.base.units import format_bytes, plural
from toktui.tui.text import failure, line, notices
from toktui.tui.widgets.card import Card
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.progress import bar, progress_line
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

if TYPE_CHECKING:
    from toktui.engine.hub.download.results import Download, FileProgress

_BAR_WIDTH = 16
_COLUMNS = (
    Column("", 20, grow=1),
    Column("", _BAR_WIDTH),
    Column("", 17, right=True),
    Column("", 10, grow=3),
)
_STATE_STYLES = {
    "done": "$success",
    "present": "$success",
    "retrying": "$warning",
    "failed": "$error",
}


class DownloadView(Vertical):
    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.border_title = "Download"
        self.status, self.files = Readout(), Table(_COLUMNS, _cells, cursor=False)
        self._card = Card()
        self._job: AnyJob | None = None

    def compose(self) -> ComposeResult:
        yield self.status
        yield self._card
        yield self.files

    def show_progress(self, job: AnyJob) -> None:
        from toktui.engine.hub.download.results import DownloadDetail

        self._job, progress = job, job.context.progress
        self.status.display = True
        self._card.say()
        self.status.show(progress_line(progress, self.size.width - 2, progress.phase))
        detail = progress.detail(DownloadDetail)
        self.files.show(sorted(detail.files if detail else (), key=lambda file: file.is_complete))

    def show_outcome(self, outcome: "Download | Exception", said: Sequence[Notice]) -> None:
        if self._job:
            self.show_progress(self._job)
        if isinstance(outcome, Cancelled):
            headline = failure(outcome) + " What came is kept."
            step, state = ("d", "Resume"), "waiting"
        elif isinstance(outcome, Exception):
            headline = failure(outcome)
            step, state = ("d", "Try again"), "failed"
        else:
            self.files.show(outcome.files)
            amount = f"{plural(len(outcome.files), 'file')}, {format_bytes(outcome.size)}"
            headline = line("✓ ", "$success") + line(f"Downloaded {amount}.", "bold")
            step, state = ("enter", "Use it"), "done"
        self.status.display = False
        self._card.say(headline, *notices(said), steps=[step], state=state)


def _cells(file: "FileProgress") -> list[Cell]:
    style = _STATE_STYLES.get(file.state, "$primary")
    fraction = 1 if file.is_complete else file.done / (file.total or float("inf"))
    amount = format_bytes(file.done) + (f" / {format_bytes(file.total)}" if file.total else "")
    state = line(f"{file.state} {file.detail}", style if file.detail else "$muted")
    return [line(file.name), bar(fraction, _BAR_WIDTH, style), amount, state]
