"""The Train screen's view of a running or finished training: its plots, merges and a sentence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from textual.app import ComposeResult
from textual.containers import Horizontal, HorizontalGroup, Vertical
from textual.content import Content

from toktui.engine.base.context import Context
from toktui.engine.base.units import format_bytes, format_count, format_duration
from toktui.engine.counting.counter import CountDetail
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training.progress import (
    BalanceDetail,
    ExpectedPhases,
    GrowingTokens,
    Merge,
    MergeDetail,
)
from toktui.engine.training.replay import Replay
from toktui.tui.curves import (
    FREQUENCY,
    MERGE_NUMBER,
    brief_time,
    frequency_curve,
    is_near,
    legend,
    with_rivals,
)
from toktui.tui.text import facts, line, muted, token
from toktui.tui.widgets.axis import Axis
from toktui.tui.widgets.card import Card
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.cost_plot import CostPlot
from toktui.tui.widgets.plot import Chart, Curve, Plot, Point
from toktui.tui.widgets.progress import progress_line
from toktui.tui.widgets.readout import Readout
from toktui.tui.widgets.sentence import Sentence
from toktui.tui.widgets.table import Table
from toktui.tui.widgets.token_flow import token_style

_MERGE_COLUMNS = (
    Column("Id", 6, right=True),
    Column("Token", 8, grow=1),
    Column("Halves", 13, grow=1),
    Column("Freq.", 6, right=True, optional=1),
)
_TIME = Axis(brief_time, "time", from_zero=True)
_RAM = Axis(format_bytes, "RAM", from_zero=True)
_PLAY_SECONDS = 0.18


class RunView(Vertical):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self._card, self._status, self.sentence = card, Readout(id="status"), Sentence()
        self._frequency = Plot(
            "Frequency of each merge",
            MERGE_NUMBER,
            FREQUENCY,
            empty="Merging starts after counting.",
            id="frequency",
        )
        self._memory = Plot("Memory", _TIME, _RAM, id="memory")
        self._removed, self._cost = Readout(id="pruning"), CostPlot(id="cost")
        self.feed = Table(_MERGE_COLUMNS, self._merge_cells, title="Latest merges", id="feed")
        self.feed.marks_idle_cursor = False
        self.replay: Replay | None = None
        self._merges_shown = 0
        self._merge_of: Callable[[int], Merge]

    def compose(self) -> ComposeResult:
        yield self._status
        yield self._card
        yield self._removed
        yield self._cost
        yield self.sentence
        plots = Vertical(self._frequency, self._memory, id="plots")
        yield Horizontal(plots, self.feed, id="merging")
        with HorizontalGroup(classes="actions"):
            yield Action("Cancel", "cancel")
            yield Action("New recipe", "edit")
            yield Action("Evaluate", "evaluate", primary=True)

    def on_mount(self) -> None:
        self._player = self.set_interval(_PLAY_SECONDS, self._play_on, pause=True)
        self._is_playing = False

    def forget_run(self) -> None:
        self._stop_playing()
        self.replay, self.sentence.border_subtitle = None, ""
        self.sentence.clear()
        self.feed.show(())

    def show_progress(self, context: Context, sentence: str) -> None:
        now, memory = context.progress, context.memory
        read = now.detail(CountDetail) or CountDetail()
        merged = now.detail(MergeDetail) or MergeDetail()
        expected = now.detail(ExpectedPhases) or ExpectedPhases()
        self.set_classes("-live")
        seconds, done = context.seconds_by_phase(), merged.merges_done
        amounts = (
            f"{format_bytes(read.text_bytes)} of text",
            f"{format_count(read.distinct_words)} distinct words",
            f"RAM {format_bytes(memory.own_current)}",
        )
        search = now.detail(BalanceDetail) if now.phase == "balancing" else None
        rows = (
            _phases(seconds, now.phase, expected.names),
            progress_line(now, self._status.size.width or self.screen.size.width - 4),
            muted(search.rounds[-1] if search else " · ".join(amounts)),
        )
        self._status.show(Content("\n").join(rows))
        curve = frequency_curve(merged.frequencies[:done])
        self._frequency.show(Chart([curve], reach=merged.merges_total))
        self._show_memory(memory.curve, seconds, memory.own_peak, memory.limit)
        latest = {merge.id: merge for merge in reversed(merged.latest)}
        if list(latest) != self.feed.items:
            self._list("Latest merges", list(latest), latest.__getitem__, cursor=0)
        if sentence and (growing := now.detail(GrowingTokens)):
            self.replay = self.replay or Replay.of_start(growing.start, sentence)
            self.replay.follow(growing, done)
            self.sentence.show_after(self.replay, done)

    def show_run(self, run: Run, rivals: Sequence[Run]) -> None:
        self.set_classes("-pruned" if run.pruning else "")
        if run.pruning:
            self._removed.show(facts(*run.pruning.facts()))
            self._cost.show_pruning(run.pruning)
            return
        series = with_rivals(frequency_curve(run.frequencies, run.name), rivals)
        chart = Chart(series, marked=self._frequency.chart.marked)
        self._frequency.show(chart, legend(series) if rivals else "")
        self._show_memory(run.memory_curve, run.seconds, run.peak_memory, run.memory_limit)

    def list_merges(self, run: Run, vocabulary: Vocabulary, replay: Replay) -> None:
        """Fill the list with all of a run's merges, and show the sentence after the last."""

        def merge(token_id: int) -> Merge:
            whole = vocabulary.tokens[token_id] or b""
            left_id, _ = vocabulary.model.table.halves.get(token_id, (token_id, token_id))
            left = vocabulary.tokens[left_id] or b""
            return Merge(token_id, left, whole[len(left) :], run.frequency_of(token_id) or 0)

        self._stop_playing()
        ids = range(run.first_merge_id, len(vocabulary.tokens))[: len(run.frequencies)]
        self._list("Merges", ids, merge, cursor=len(ids))
        self.replay = replay
        self.sentence.border_subtitle = muted("← → step through the merges · space replays")
        self._show_merges(len(ids))

    def step(self, direction: int) -> None:
        """Go to the next or previous merge that changes the sentence, wrapping at the ends."""
        self._stop_playing()
        self._step(direction)

    def toggle_playing(self) -> None:
        if self._is_playing:
            self._stop_playing()
        elif self.replay:
            self._is_playing = True
            self._step(1)
            self._player.resume()

    def on_table_moved(self) -> None:
        if isinstance(self.feed.items, range):
            self._stop_playing()
            self._show_merges(self.feed.cursor + 1)

    def _play_on(self) -> None:
        if self.replay and self._merges_shown < self.replay.steps[-1].merges and self.region.area:
            self._step(1)
        else:
            self._stop_playing()

    def _stop_playing(self) -> None:
        self._is_playing = False
        self._player.pause()

    def _step(self, direction: int) -> None:
        if not self.replay:
            return
        steps, index = self.replay.steps, self.replay.index_at(self._merges_shown)
        # Between two steps, going back must also change the sentence.
        self._show_merges(steps[(index + direction) % len(steps)].merges)

    def _show_merges(self, merges: int) -> None:
        """Move the sentence, the list's cursor and the curve's mark to this many merges."""
        self._merges_shown = merges
        self.feed.move_to(merges - 1)
        current = self.feed.current if merges else None
        self._frequency.mark(
            None if current is None else (merges, self._merge_of(current).frequency)
        )
        if self.replay:
            self.sentence.show_after(self.replay, merges)

    def _list(
        self, title: str, ids: Sequence[int], merge_of: Callable[[int], Merge], *, cursor: int
    ) -> None:
        if self.feed.border_title != title:
            self.feed.border_title = title
        self._merge_of = merge_of
        self.feed.show(ids, cursor=cursor)

    def _show_memory(
        self, curve: Sequence[Point], seconds: Mapping[str, float], peak: int, limit: int
    ) -> None:
        series = _by_phase(curve, seconds)
        chart = Chart(series)
        if peak < limit and is_near(limit, peak):
            chart = replace(chart, limit=(limit, "limit"))
        if (title := f"Memory: at most {format_bytes(peak)}") != self._memory.border_title:
            self._memory.border_title = title
        self._memory.show(chart, legend(series))

    def _merge_cells(self, token_id: int) -> list[Cell]:
        merge = self._merge_of(token_id)
        left, right = (token_style(i, no_color=self.app.no_color) for i in (0, 1))
        halves = token(merge.left, left) + token(merge.right, right)
        whole = token(merge.left + merge.right)
        return [muted(str(merge.id)), whole, halves, format_count(merge.frequency)]


def _by_phase(curve: Sequence[Point], seconds: Mapping[str, float]) -> list[Curve]:
    """Split the curve of RAM in two that meet: one for counting, and one for what follows."""
    ends = dict(zip(seconds, accumulate(seconds.values()), strict=True))
    counted = ends.get("counting", 0 if "indexing" in ends else float("inf"))
    counting = [point for point in curve if point[0] < counted]
    merging = counting[-1:] + [point for point in curve if point[0] >= counted]
    series = (Curve(counting, "counting", color=2), Curve(merging, "merging"))
    return [each for each in series if each.points[1:]]


def _phases(seconds: Mapping[str, float], current: str, expected: Sequence[str]) -> Content:
    begun = [
        line(f"● {name}", "bold $accent")
        if name == current
        else muted(f"✓ {name} {format_duration(spent)}")
        for name, spent in seconds.items()
        if name != "starting"
    ]
    return Content("   ").join([*begun, *(muted(f"○ {n}") for n in expected if n not in seconds)])
