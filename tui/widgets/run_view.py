"""A training as it happens, and the same picture of a run that has ended."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from textual.app import ComposeResult
from textual.containers import Horizontal, HorizontalGroup, Vertical
from textual.content import Content

from toktui.engine.base.context import Context
from toktui.engine.base.units import format_bytes, format_count, format_duration
from toktui.engine.counting.counter import CountDetail
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training.progress import ExpectedPhases, Merge, MergeDetail
from toktui.tui.curves import LOG_COUNT, brief_time, frequency_curve, is_near, legend, with_rivals
from toktui.tui.text import (
    facts,
    line,
    muted,
    next_step,
    paragraphs,
    remedy_flags,
    short_path,
    token,
)
from toktui.tui.widgets.axis import Axis
from toktui.tui.widgets.columns import Cell, Column
from toktui.tui.widgets.controls import Action
from toktui.tui.widgets.cost_plot import CostPlot
from toktui.tui.widgets.header import clickable
from toktui.tui.widgets.plot import Chart, Plot, Series
from toktui.tui.widgets.progress import progress_line
from toktui.tui.widgets.readout import Links, Readout
from toktui.tui.widgets.table import Table
from toktui.tui.widgets.token_flow import token_style

_MEMORY_SECONDS = 0.4  # the filled plot is the dearest to draw, so it skips every other poll
_PHASE_WIDTH = 18
_FIGURES = ("Text", "Documents", "Distinct words", "Merges", "Peak RAM")
_NOUNS = ("", " documents", " words", " merges")
_MERGE_COLUMNS = (
    Column("Id", 6, right=True),
    Column("Token", 8, grow=1),
    Column("Halves", 13, grow=1),
    Column("Freq.", 6, right=True, optional=1),
)


class RunView(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self._status, self._figures = Readout(id="status"), Readout(id="figures")
        self._held_out = Readout(id="held-out")
        self._warnings, self._remedy = Readout(id="warnings"), Links(id="remedy")
        self._frequency = Plot(
            "Frequency of each merge",
            LOG_COUNT,
            LOG_COUNT,
            empty="Merging starts after counting.",
            id="frequency",
        )
        self._memory = Plot(
            "RAM", Axis(brief_time, from_zero=True), Axis(format_bytes, from_zero=True), id="memory"
        )
        self._removed = Readout(id="pruning")
        self._cost = CostPlot(id="cost")
        self.feed = Table(_MERGE_COLUMNS, self._merge_cells, title="Latest merges", id="feed")
        self.feed.marks_idle_cursor = False
        self._memory_drawn_at = 0.0
        self._merge_of: Callable[[int], Merge]

    def compose(self) -> ComposeResult:
        yield self._status
        yield self._figures
        yield self._held_out
        yield self._removed
        yield self._warnings
        yield self._remedy
        yield self._cost
        plots = Vertical(self._frequency, self._memory, id="plots")
        yield Horizontal(plots, self.feed, id="merging")
        with HorizontalGroup(classes="actions"):
            yield Action("Cancel", "cancel")
            yield Action("New recipe", "edit")
            yield Action("Mixture", "remix")
            yield Action("Overlay a run", "overlay")
            yield Action("Export", "export")
            yield Action("Evaluate", "evaluate", primary=True)

    def show_progress(self, context: Context, rivals: Sequence[Run]) -> None:
        now, memory = context.progress, context.memory
        read = now.detail(CountDetail) or CountDetail()
        merged = now.detail(MergeDetail) or MergeDetail()
        expected = now.detail(ExpectedPhases) or ExpectedPhases()
        self.remove_class("-pruned")
        self._remedy.display = self._held_out.display = False
        seconds = {name: s for name, s in context.seconds_by_phase().items() if name != "starting"}
        to_come = [name for name in expected.names if name not in seconds]
        bar = progress_line(now, self._width)
        self._status.show(_phases(seconds, now.phase, to_come) + "\n" + bar)
        done, total = merged.merges_done, merged.merges_total
        merges = f"{done:,} of {total:,}" if total else "0"
        self._show_figures(
            read.text_bytes, read.documents, read.distinct_words, merges, memory.peak
        )
        self._show_warnings([each.text for each in context.notices if each.level == "warning"])
        self._show_curves(frequency_curve(merged.frequencies[:done], "this run"), rivals, total)
        if time.monotonic() - self._memory_drawn_at > _MEMORY_SECONDS:
            self._memory_drawn_at = time.monotonic()
            self._show_memory(memory.curve, memory.peak, memory.limit, memory.current)
        latest = {merge.id: merge for merge in reversed(merged.latest)}
        if list(latest) != self.feed.items:
            self._list("Latest merges", list(latest), latest.__getitem__)

    def show_run(self, run: Run, rivals: Sequence[Run], *, can_fix: bool) -> None:
        made = "pruned" if run.pruning else "trained"
        headline = Content.assemble(
            ("✓ ", "$success"),
            line(run.name, "bold"),
            f" has {run.vocab_size:,} tokens, {made} in {format_duration(run.total_seconds)}",
        )
        place = muted(f"   {short_path(run.path)}")
        if headline.cell_length + place.cell_length <= self._width:
            headline += place
        longest = sorted(run.seconds, key=run.seconds.__getitem__)[-(self._width // _PHASE_WIDTH) :]
        seconds = {name: spent for name, spent in run.seconds.items() if name in longest}
        self._status.show(headline + "\n" + _phases(seconds, "", []))
        held_out = run.held_out.describe() if run.held_out else "not recorded"
        self._held_out.display = True
        self._held_out.show(muted("Held out ") + line(held_out))
        self._show_warnings(run.warnings)
        self._show_remedies(run, can_fix)
        self.set_class(run.pruning is not None, "-pruned")
        if run.pruning:
            self._removed.show(facts(*run.pruning.facts()))
            self._cost.show_pruning(run.pruning)
            return
        merges = f"{len(run.frequencies):,}"
        self._show_figures(
            run.text_bytes, run.documents, run.distinct_words, merges, run.peak_memory
        )
        self._show_curves(frequency_curve(run.frequencies, run.name), rivals, None)
        self._show_memory(run.memory_curve, run.peak_memory, run.memory_limit, None)

    def list_merges(self, run: Run, vocabulary: Vocabulary) -> None:
        """Fill the feed with all of a run's merges, from the first."""

        def merge(token_id: int) -> Merge:
            whole = vocabulary.tokens[token_id] or b""
            left_id, _ = vocabulary.model.table.halves.get(token_id, (token_id, token_id))
            left = vocabulary.tokens[left_id] or b""
            return Merge(token_id, left, whole[len(left) :], run.frequency_of(token_id) or 0)

        ids = range(run.first_merge_id, len(vocabulary.tokens))
        self._list("Merges", ids[: len(run.frequencies)], merge)

    def on_table_moved(self) -> None:
        """Mark the merge under the cursor on the curve."""
        if isinstance(self.feed.items, range) and (token_id := self.feed.current) is not None:
            self._frequency.mark((self.feed.cursor + 1, self._merge_of(token_id).frequency))

    def _list(self, title: str, ids: Sequence[int], merge_of: Callable[[int], Merge]) -> None:
        if self.feed.border_title != title:
            self.feed.border_title = title
        self._merge_of = merge_of
        self.feed.show(ids, cursor=0)

    @property
    def _width(self) -> int:
        return self._status.size.width or self.screen.size.width - 4

    def _show_figures(self, size: int, documents: int, words: int, merges: str, peak: int) -> None:
        counts = format_count(documents), format_count(words)
        values = (format_bytes(size), *counts, merges, format_bytes(peak))
        if self.screen.has_class("-short"):
            parts = (
                line(value, "bold") + muted(noun.removesuffix("s") if value == "1" else noun)
                for value, noun in zip(values, _NOUNS, strict=False)
            )
            self._figures.show(Content("   ").join(parts))
            return
        spare = max(self._width - 66, 0) // 5
        widths = [width + min(spare, 10) for width in (10, 12, 17, 19, 8)]
        labels, figures = ("".join(map(str.ljust, row, widths)) for row in (_FIGURES, values))
        self._figures.show(muted(labels.rstrip()) + "\n" + line(figures.rstrip(), "bold"))

    def _show_warnings(self, warnings: Sequence[str]) -> None:
        self._warnings.display = bool(warnings)
        self._warnings.show(paragraphs("\n".join(f"! {text}" for text in warnings), "$warning"))

    def _show_remedies(self, run: Run, can_fix: bool) -> None:
        recipe = run.training_recipe
        flags = dict.fromkeys(remedy_flags(recipe, r) for r in run.remedies.values() if recipe)
        self._remedy.display = can_fix and bool(flags)
        step = next_step(("f", f"Train again with {' or '.join(flags)}"))
        self._remedy.show(clickable(step, "screen.on_page('fix')"))

    def _show_curves(self, own: Series, rivals: Sequence[Run], reach: int | None) -> None:
        series = with_rivals(own, rivals)
        self._frequency.show(Chart(series, reach=reach), legend(series) if rivals else "")

    def _show_memory(
        self, curve: Sequence[tuple[float, int]], peak: int, limit: int, now: int | None
    ) -> None:
        amounts = {"now": now, "peak": peak, "limit": limit}
        caption = " · ".join(f"{name} {format_bytes(n)}" for name, n in amounts.items() if n)
        chart = Chart([Series(list(curve), color=2, filled=True)])
        if peak < limit and is_near(limit, peak):
            chart = replace(chart, limit=(limit, "limit"))
        self._memory.show(chart, muted(caption))

    def _merge_cells(self, token_id: int) -> list[Cell]:
        merge = self._merge_of(token_id)
        left, right = (token_style(i, no_color=self.app.no_color) for i in (0, 1))
        halves = token(merge.left, left) + token(merge.right, right)
        whole = token(merge.left + merge.right)
        return [muted(str(merge.id)), whole, halves, format_count(merge.frequency)]


def _phases(seconds: Mapping[str, float], current: str, to_come: Sequence[str]) -> Content:
    steps = [
        Content.styled(f"● {name}", "bold $accent")
        if name == current
        else muted(f"{'✓ ' if current else ''}{name} {format_duration(spent)}")
        for name, spent in seconds.items()
    ]
    return Content("   ").join([*steps, *(muted(f"○ {name}") for name in to_come)])
