"""The four curves of a sweep. A short terminal shows two at a time."""

from collections.abc import Callable, Sequence

from textual.app import ComposeResult
from textual.containers import Grid

from toktui.engine.base.units import format_bytes
from toktui.engine.workflows.tuning.results import SamplePoint, Tuning, VocabularyPoint
from toktui.tui.curves import LOG_BYTES, LOG_COUNT, brief_time, legend
from toktui.tui.widgets.axis import Axis
from toktui.tui.widgets.plot import Chart, Plot, Series

_RATIO = Axis(lambda ratio: f"{ratio:.2f}")


class TuningPlots(Grid):
    def __init__(self) -> None:
        super().__init__()
        seconds, soon = Axis(brief_time, log=True), "Waiting for the first size."
        self.by_sample = Plot(
            "Bytes/token by sample", LOG_BYTES, _RATIO, empty=soon, id="by-sample"
        )
        self.memory = Plot("RAM by sample", LOG_BYTES, LOG_BYTES, empty=soon, id="ram")
        self.by_size = Plot(
            "Bytes/token by vocabulary", LOG_COUNT, _RATIO, empty=soon, id="by-size"
        )
        self.time = Plot("Time by sample", LOG_BYTES, seconds, empty=soon, id="time")

    def compose(self) -> ComposeResult:
        yield from (self.by_sample, self.memory, self.by_size, self.time)

    def show(self, tuning: Tuning) -> None:
        scored = [(p.text_bytes, p.bytes_per_token) for p in tuning.samples if p.bytes_per_token]
        self.by_sample.show(Chart([Series(scored)]))
        sizes = [(point.vocab_size, point.bytes_per_token) for point in tuning.vocabulary_sizes]
        self.by_size.show(Chart([Series(sizes)]))
        limit = (tuning.memory_limit, f"limit {format_bytes(tuning.memory_limit)}")
        memory = _costs(tuning.samples, lambda point: point.memory)
        caption = legend(memory) if len(memory) > 1 else ""
        self.memory.show(Chart(memory, limit=limit if tuning.memory_limit else None), caption)
        self.time.show(Chart(_costs(tuning.samples, lambda point: point.seconds)), caption)

    def mark(self, sample: SamplePoint | None, size: VocabularyPoint | None) -> None:
        if sample:
            at, ratio = sample.text_bytes, sample.bytes_per_token
            self.by_sample.mark((at, ratio) if ratio else None)
            self.memory.mark((at, sample.memory))
            self.time.mark((at, sample.seconds))
        if size:
            self.by_size.mark((size.vocab_size, size.bytes_per_token))


def _costs(samples: Sequence[SamplePoint], cost: Callable[[SamplePoint], float]) -> list[Series]:
    run = [(point.text_bytes, cost(point)) for point in samples if not point.forecast]
    forecast = [(point.text_bytes, cost(point)) for point in samples if point.forecast]
    series = [Series(run, "run", color=2)]
    if forecast:
        series.append(Series(run[-1:] + forecast, "forecast", color=2, dashed=True))
    return series
