"""What training would cost: estimated for the sizes that were run, and forecast for the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from toktui.engine.training.budget import Load, merging_memory

_TYPICAL_GROWTH = 0.65  # Heaps' exponent for English, for when one size is all there is
_FITTED_SIZES = 3


@dataclass(frozen=True, kw_only=True)
class Cost:
    """The parts of a training at one size."""

    sample_bytes: int
    loads: tuple[Load, ...]
    table_bytes: int
    counting_seconds: float
    indexing_seconds: float
    merging_seconds: float

    @property
    def seconds(self) -> float:
        return self.counting_seconds + self.indexing_seconds + self.merging_seconds

    def memory(self, idle_bytes: int, merges: int) -> int:
        """The peak of a process that holds `idle_bytes` besides the counts."""
        return idle_bytes + self.table_bytes + merging_memory(self.loads, merges)


def extrapolate(measured: Sequence[Cost], sample_bytes: int) -> Cost:
    """Distinct words are a power of the text's length (Heaps' law). The rest follows them."""
    last, recent = measured[-1], measured[-_FITTED_SIZES:]
    times = sample_bytes / last.sample_bytes
    sizes = [cost.sample_bytes for cost in recent]
    loads = []
    for stage in zip(*(cost.loads for cost in recent), strict=True):
        words = stage[-1].words * times ** _exponent(sizes, [load.words for load in stage])
        text = stage[-1].word_bytes * times ** _exponent(sizes, [load.word_bytes for load in stage])
        loads.append(Load(round(words), round(text)))
    growth = sum(load.word_bytes for load in loads) / max(sum(x.word_bytes for x in last.loads), 1)
    more_words = sum(load.words for load in loads) - sum(load.words for load in last.loads)
    more_text = sum(load.word_bytes for load in loads) - sum(x.word_bytes for x in last.loads)
    return Cost(
        sample_bytes=sample_bytes,
        loads=tuple(loads),
        table_bytes=last.table_bytes + 48 * more_words + more_text // 2,
        counting_seconds=last.counting_seconds * times,
        indexing_seconds=last.indexing_seconds * growth,
        merging_seconds=last.merging_seconds * growth,
    )


def _exponent(sizes: Sequence[int], values: Sequence[int]) -> float:
    if sizes[-1] <= sizes[0] or not values[0]:
        return _TYPICAL_GROWTH
    return min(math.log(values[-1] / values[0]) / math.log(sizes[-1] / sizes[0]), 1.0)
