"""Move a mixture's shares, and watch each source's compression follow."""

import asyncio
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.content import Content

from toktui.engine.base.units import format_duration
from toktui.engine.workflows.remix import RemixJob
from toktui.engine.workflows.train import Trained
from toktui.tui.dialogs.dialog import Dialog
from toktui.tui.jobs import Jobs
from toktui.tui.text import failure, line, muted, notices, short_path
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.progress import bar
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.table import Table

_STEP = 5
_PAUSE_SECONDS = 0.25  # lets a held key come to rest before retraining
_COLUMNS = (
    Column("Source", 12, grow=1),
    Column("", 16),
    Column("Share", 5, right=True),
    Column("Bytes/token", 11, right=True),
    Column("Change", 8, right=True),
)


class MixtureDialog(Dialog[tuple[float, ...]]):
    """Answers with the shares to keep, in percent."""

    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,minus", f"shift({-_STEP})", show=False, priority=True),
        Binding("right,plus", f"shift({_STEP})", show=False, priority=True),
        Binding("enter", "keep", show=False),
    ]

    def __init__(self, trained: Trained, jobs: Jobs) -> None:
        super().__init__("Mixture", "↑↓ source · ←→ share · enter keep · esc close")
        self._saved, self._jobs = trained, jobs
        self.scores = trained.scores
        self.shares = whole_percents([score.share for score in trained.scores])
        self._is_stale = False
        self._table = Table(_COLUMNS, self._cells)
        self._status = Readout(muted("Each change retrains from the counts in memory."))

    def body(self) -> ComposeResult:
        self._table.styles.height = min(len(self.shares) + 1, 10)
        self._table.show(range(len(self.shares)))
        yield self._table
        yield self._status
        with HorizontalGroup(classes="actions"):
            yield Action("Less", f"shift({-_STEP})")
            yield Action("More", f"shift({_STEP})")
            yield Action("Close", "back_out")
            yield Action("Keep as a run", "keep", primary=True)

    def action_shift(self, points: int) -> None:
        shares = shifted(self.shares, self._table.cursor, points)
        if shares != self.shares:
            self.shares, self._is_stale = shares, True
            self._table.refresh()
            self._status.show(line("● Retraining", "$accent"))
            self._retrain()

    def action_keep(self) -> None:
        self.answer(tuple(map(float, self.shares)))

    @work(exclusive=True)
    async def _retrain(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        while any(isinstance(job, RemixJob) for job in self._jobs.running):
            await asyncio.sleep(0.05)  # two merge loops at once would take twice the memory
        assert self._saved.mixture is not None
        job = RemixJob(self._saved.mixture, tuple(map(float, self.shares)), save=False)
        trained = await self._jobs.finish(job)
        if isinstance(trained, Exception):
            self._status.show(failure(trained))
            return
        self.scores, self._is_stale = trained.scores, False
        self._table.refresh()
        took = f"Retrained in {format_duration(job.seconds)}."
        done = muted(f"{took} Changes are against {self._saved.run.name}.")
        self._status.show(Content("\n").join([done, *notices(job.notices)]))

    def _cells(self, index: int) -> list[Cell]:
        score, saved, share = self.scores[index], self._saved.scores[index], self.shares[index]
        name = line(short_path(score.name)) + muted("" if score.held_out else " (seen)")
        cells: list[Cell] = [name, bar(share / 100, 16), f"{share}%"]
        if not score.bytes_per_token or not saved.bytes_per_token:
            return [*cells, muted("–"), ""]
        ratio = f"{score.bytes_per_token:.3f}"
        if self._is_stale:
            return [*cells, muted(ratio), muted("…")]
        return [*cells, ratio, _change(score.bytes_per_token / saved.bytes_per_token - 1)]


def whole_percents(parts: list[float], total: int = 100) -> list[int]:
    """Whole numbers of at least 1, in about these proportions, that add up to `total`."""
    percents = [max(round(part / sum(parts) * total), 1) for part in parts]
    largest = percents.index(max(percents))
    percents[largest] = max(percents[largest] + total - sum(percents), 1)
    return percents


def shifted(shares: list[int], index: int, points: int) -> list[int]:
    """Move one share to the next multiple of `points`. The others keep their proportions."""
    others = [float(share) for i, share in enumerate(shares) if i != index]
    own = max(min((shares[index] // points + 1) * points, 100 - len(others)), 1)
    rest = whole_percents(others, 100 - own)
    return [*rest[:index], own, *rest[index:]]


def _change(fraction: float) -> Content:
    if abs(fraction) < 0.0005:
        return muted("–")
    mark, style = ("▲", "$success") if fraction > 0 else ("▼", "$error")
    return line(f"{mark} {abs(fraction):.1%}", style)
