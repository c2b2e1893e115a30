"""The Tune screen's plots: compression by text and by vocabulary size, then RAM and time.

A short terminal shows two of the four at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Grid
from textual.content import Content

from toktui.engine.base.units import format_bytes
from toktui.engine.workflows.tuning.results import SamplePoint, Tuning, VocabularyPoint
from toktui.themes import SERIES_COLORS
from toktui.tui.curves import VOCABULARY_SIZE, brief_time, is_near, legend
from toktui.tui.text import muted
from toktui.tui.widgets.axis import Axis
from toktui.tui.widgets.plot import Chart, Curve, Plot

_RATIO = Axis(lambda ratio: f"{ratio:.2f}", "bytes/token")
_PERCENT = Axis(lambda share: f"{share * 100:.3g}%", "of its best")
_SAMPLE = Axis(format_bytes, "text trained on", log=True)
_RAM = Axis(format_bytes, "RAM", log=True)
_TIME = Axis(brief_time, "time", log=True)


class TuningPlots(Grid):
    def __init__(self) -> None:
        super().__init__()
        soon = "Waiting for the first size."
        self.by_sample = Plot("Does more text help?", _SAMPLE, _RATIO, empty=soon, id="by-sample")
        self.memory = Plot("RAM to train", _SAMPLE, _RAM, empty=soon, id="ram")
        self.by_size = Plot(
            "Do more tokens help?", VOCABULARY_SIZE, _RATIO, empty=soon, id="by-size"
        )
        self.time = Plot("Time to train", _SAMPLE, _TIME, empty=soon, id="time")

    def compose(self) -> ComposeResult:
        yield from (self.by_sample, self.memory, self.by_size, self.time)

    def show(self, tuning: Tuning) -> None:
        names = [Path(name).stem or name for name in tuning.source_names]
        scored = [point for point in tuning.samples if point.bytes_per_token]
        if names and scored:
            self._show_sources(names, scored, tuning.vocabulary_sizes)
        else:
            self.by_sample.set_y(_RATIO)
            curve = [(point.text_bytes, point.bytes_per_token or 0) for point in scored]
            self.by_sample.show(Chart([Curve(curve)]))
            sizes = [(point.vocab_size, point.bytes_per_token) for point in tuning.vocabulary_sizes]
            self.by_size.show(Chart([Curve(sizes)]))
        memory = _costs(tuning.samples, lambda point: point.memory)
        caption = legend(memory) if len(memory) > 1 else Content()
        self.time.show(Chart(_costs(tuning.samples, lambda point: point.seconds)), caption)
        limit = (tuning.memory_limit, f"limit {format_bytes(tuning.memory_limit)}")
        if is_near(limit[0], max((point.memory for point in tuning.samples), default=0)):
            self.memory.show(Chart(memory, limit=limit), caption)
        else:
            self.memory.show(
                Chart(memory), Content("  ").join(filter(None, [caption, muted(limit[1])]))
            )

    def mark(self, sample: SamplePoint | None, size: VocabularyPoint | None) -> None:
        """Mark a sample and a vocabulary size on the plots, on the first curve of each."""
        if sample:
            at = sample.text_bytes
            _mark_first_curve(self.by_sample, at)
            self.memory.mark((at, sample.memory))
            self.time.mark((at, sample.seconds))
        if size:
            _mark_first_curve(self.by_size, size.vocab_size)

    def _show_sources(
        self, names: Sequence[str], samples: Sequence[SamplePoint], sizes: Sequence[VocabularyPoint]
    ) -> None:
        """Draw a curve for each source of a mixture.

        By sample size, each is drawn relative to its own best score, since sources differ far more
        than sample sizes do.
        """
        by_sample, by_size = [], []
        for index, name in enumerate(names):
            best = max(point.by_source[index] for point in samples) or 1
            curve = [(point.text_bytes, point.by_source[index] / best) for point in samples]
            by_sample.append(Curve(curve, name, index, dashed=index >= SERIES_COLORS))
            curve = [(point.vocab_size, point.by_source[index]) for point in sizes]
            by_size.append(replace(by_sample[-1], points=curve))
        self.by_sample.set_y(_PERCENT)
        self.by_sample.show(Chart(by_sample), legend(by_sample))
        self.by_size.show(Chart(by_size), legend(by_size))


def _mark_first_curve(plot: Plot, x: float) -> None:
    points = (point for series in plot.chart.series[:1] for point in series.points)
    plot.mark(next((point for point in points if point[0] == x), None))


def _costs(samples: Sequence[SamplePoint], cost: Callable[[SamplePoint], float]) -> list[Curve]:
    run = [(point.text_bytes, cost(point)) for point in samples if not point.forecast]
    forecast = [(point.text_bytes, cost(point)) for point in samples if point.forecast]
    series = [Curve(run, "measured", color=2)]
    if forecast:
        series.append(Curve(run[-1:] + forecast, "forecast", color=2, dashed=True))
    return series
