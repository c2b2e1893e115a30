"""The time and memory of a training, estimated for the samples that `tune` ran and larger ones."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from toktui.engine.base import memory
from toktui.engine.base.context import Context
from toktui.engine.counting.budget import TableSize
from toktui.engine.counting.inputs import Input
from toktui.engine.training.budget import PYARROW_BYTES, merging_memory, uses_pyarrow
from toktui.engine.training.plan import Plan
from toktui.engine.workflows.tuning.held_out import read_beginning

_TYPICAL_GROWTH = 0.65  # Heaps' exponent for English, for when one size is all there is
_FITTED_SIZES = 2
_MERGE_COST_IN_BYTES = 64  # a merge takes about as long as this many bytes of distinct words
_TABLE_BYTES_PER_WORD = 45
_MOST_READING_BYTES = 64 << 20  # batches under way, and the threads' own tables


@dataclass(frozen=True)
class IdleMemory:
    """The bytes that a process holds apart from its counts."""

    here: int
    headless: int
    """The bytes that `toktui train --headless` would hold. The app or a notebook holds more."""


class Baseline:
    """Remembers the process's memory from before the tokenizer and the readers were loaded."""

    def __init__(self) -> None:
        self._resident, self._had_pyarrow = memory.resident(), "pyarrow" in sys.modules

    def measure(self, sources: Sequence[Input], plan: Plan, context: Context) -> IdleMemory:
        for each in sources:  # this loads the libraries that training would load too
            read_beginning(each.corpus, 1, plan.start.splitter, context)
        unseen = PYARROW_BYTES if self._had_pyarrow and uses_pyarrow(sources) else 0
        here = memory.resident()
        grown = max(here - self._resident, 0)
        return IdleMemory(here, min(self._resident, memory.STARTED_BYTES) + unseen + grown)


@dataclass(frozen=True, kw_only=True)
class Cost:
    """The time and the tables of word counts that a training on `text_bytes` of text takes."""

    text_bytes: int
    tables: tuple[TableSize, ...]
    counting_seconds: float
    merging_seconds: float
    """The time to merge, including the time to index the words."""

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


def extrapolate(measured: Sequence[Cost], text_bytes: int, merges: int) -> Cost:
    """Forecast the cost of training on `text_bytes` from the costs of smaller samples.

    It assumes that the number of distinct words grows as a power of the text's length (Heaps' law).
    """
    last, recent = measured[-1], measured[-_FITTED_SIZES:]
    times = text_bytes / last.text_bytes
    sizes = [cost.text_bytes for cost in recent]
    by_split = zip(*(cost.tables for cost in recent), strict=True)
    tables = tuple(_grown(each, sizes, times) for each in by_split)
    fixed = merges * _MERGE_COST_IN_BYTES + 1
    growth = (tables[-1].word_bytes + fixed) / (last.tables[-1].word_bytes + fixed)
    return Cost(
        text_bytes=text_bytes,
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
