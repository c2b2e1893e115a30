"""What training would cost: estimated for the sizes that were run, and forecast for the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from toktui.engine.counting.budget import TableSize
from toktui.engine.training.budget import merging_memory
from toktui.engine.training.plan import Plan

_TYPICAL_GROWTH = 0.65  # Heaps' exponent for English, for when one size is all there is
_FITTED_SIZES = 2
_MERGE_COST_IN_BYTES = 64  # a merge takes about as long as this many bytes of distinct words
_TABLE_BYTES_PER_WORD = 45
_MOST_READING_BYTES = 64 << 20  # batches under way, and the threads' own tables


@dataclass(frozen=True, kw_only=True)
class Cost:
    """What a training takes at one size."""

    sample_bytes: int
    tables: tuple[TableSize, ...]
    counting_seconds: float
    merging_seconds: float
    """With indexing."""

    @property
    def seconds(self) -> float:
        return self.counting_seconds + self.merging_seconds

    def memory(self, idle_bytes: int, plan: Plan) -> int:
        """The peak of a process that holds `idle_bytes` besides the counts."""
        counting = sum(
            table.table_bytes + min(2 * table.table_bytes, _MOST_READING_BYTES)
            for table in self.tables
        )
        return idle_bytes + max(counting, merging_memory(self.tables, plan, release=True))


def extrapolate(measured: Sequence[Cost], sample_bytes: int, merges: int) -> Cost:
    """Distinct words are a power of the text's length (Heaps' law). The rest follows them."""
    last, recent = measured[-1], measured[-_FITTED_SIZES:]
    times = sample_bytes / last.sample_bytes
    sizes = [cost.sample_bytes for cost in recent]
    stages = zip(*(cost.tables for cost in recent), strict=True)
    tables = tuple(_grown(stage, sizes, times) for stage in stages)
    fixed = merges * _MERGE_COST_IN_BYTES + 1
    growth = (tables[-1].word_bytes + fixed) / (last.tables[-1].word_bytes + fixed)
    return Cost(
        sample_bytes=sample_bytes,
        tables=tables,
        counting_seconds=last.counting_seconds * times,
        merging_seconds=last.merging_seconds * growth,
    )


def _grown(history: Sequence[TableSize], sizes: Sequence[int], times: float) -> TableSize:
    last = history[-1]
    words = round(last.words * times ** _exponent(sizes, [table.words for table in history]))
    text = round(
        last.word_bytes * times ** _exponent(sizes, [table.word_bytes for table in history])
    )
    added = _TABLE_BYTES_PER_WORD * (words - last.words) + text - last.word_bytes
    return TableSize(words, text, last.table_bytes + added)


def _exponent(sizes: Sequence[int], values: Sequence[int]) -> float:
    if sizes[-1] <= sizes[0] or not values[0]:
        return _TYPICAL_GROWTH
    return min(math.log(values[-1] / values[0]) / math.log(sizes[-1] / sizes[0]), 1.0)
