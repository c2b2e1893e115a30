"""Keeps word counts within `--max-memory`, and advises a sample size if they do not fit.

A split is one way of cutting text into words; training with superwords uses two. An input is a
source, or several, whose words are counted together.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

from toktui.engine.base import memory
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import format_bytes
from toktui.rustbpe import _core

Splits = Sequence[Sequence[_core.Counter]]
"""For each split, a counter for each input."""

_FLOOR_BYTES = 20_000_000
_COPIES_OF_A_ROW = 4
_ADVICE_MARGIN = 0.9  # two runs never use quite the same memory


class MemoryLimitError(ToktuiError):
    """The work would take, or took, more memory than it may."""

    def __init__(self, cause: str, remedy: str, sample_mb: float | None = None) -> None:
        super().__init__(cause, remedy)
        self.sample_mb = sample_mb


class TableSize(NamedTuple):
    """The distinct words of one split, and the memory of the tables that hold them."""

    words: int
    word_bytes: int
    table_bytes: int

    @classmethod
    def of(cls, counters: Sequence[_core.Counter], *, pending: bool = False) -> Self:
        """Add up the sizes of the counters.

        While threads are counting, the result is a lower bound, or with `pending` an upper bound.
        """
        sizes = [counter.size() for counter in counters]
        return cls(
            sum(size.words + size.pending_words * pending for size in sizes),
            sum(size.word_bytes + size.pending_bytes * pending for size in sizes),
            sum(size.memory for size in sizes),
        )


class _Forecast(NamedTuple):
    """The memory that the work would need if it stopped reading at `sample_bytes`."""

    sample_bytes: int
    need: int
    fixed: int
    """The part of `need` that less text would not save."""
    uncertainty: int


def longest_row(limit: int) -> int:
    """The most bytes that one row of a source may have. Parsing takes several times its size."""
    return (limit - memory.resident()) // _COPIES_OF_A_ROW


class MemoryBudget:
    """Forecasts peak memory from the word counters after every batch, and raises if it is too high.

    This class allows only for holding the counts. A subclass adds what is then done with them.
    """

    work = "Counting"
    next_step = "Holding"
    other_remedy = "Raise --max-memory, or free some memory."
    advises_sample = True
    """Whether errors may advise `--sample-mb`, which counts files and Ray cannot take."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._forecasts: list[_Forecast] = []
        self._words_before = 0

    def peak(self, sizes: Sequence[TableSize]) -> int:
        """The peak bytes of the word tables and the work on them, given each split's size."""
        return sum(size.table_bytes for size in sizes)

    def uncertainty(self, sizes: Sequence[TableSize], sample_bytes: int) -> int:
        """How many bytes the work may exceed `peak` by. It affects only the advised sample."""
        return 0

    def check_floor(self) -> None:
        """Raise if not even the smallest sample would fit."""
        if (least := memory.resident() + _FLOOR_BYTES) > self.limit:
            cause = f"{self.work} needs more memory than the limit of {format_bytes(self.limit)}."
            raise MemoryLimitError(
                cause, f"Raise --max-memory to {format_bytes(2 * least)} or more."
            )

    def check(self, splits: Splits, sample_bytes: int = 0, *, batches_ahead: int = 0) -> None:
        """Raise if the work on these counts would not fit in memory.

        `sample_bytes` is how much of the text's beginning is counted, for advising `--sample-mb`.
        `batches_ahead` is how many more batches may be counted before an error takes effect.
        """
        most, fixed, sizes = self._need(splits, pending=True)
        if most > self.limit * _ADVICE_MARGIN**2:
            for counters in splits:  # the threads' tables repeat each other's words
                for counter in counters:
                    counter.flush()
            most, fixed, sizes = self._need(splits, pending=True)
        growing = self._while_growing(splits, batches_ahead)
        if sample_bytes:
            uncertainty = self.uncertainty(sizes, sample_bytes)
            self._forecasts.append(_Forecast(sample_bytes, max(most, growing), fixed, uncertainty))
        if most > self.limit and (least := self._need(splits, pending=False)[0]) > self.limit:
            raise self._too_much(f"{self.next_step} the words counted so far", least)
        if growing > self.limit:
            raise self._too_much("Counting more words", growing)

    def excess(self, used: int) -> MemoryLimitError:
        """Make the error for memory that was really used beyond the limit, despite the forecast."""
        forecast = max((point.need for point in self._forecasts), default=used)
        cause = f"{self.work} reached {format_bytes(used)} of memory"
        # The work was stopped while its memory still grew, so the advised sample is at least
        # halved.
        shortfall = min(forecast / used, 1.0) / 2
        return self._error(f"{cause}, and the limit is {format_bytes(self.limit)}.", shortfall)

    def _need(self, splits: Splits, *, pending: bool) -> tuple[int, int, list[TableSize]]:
        """Return the peak memory, the memory in use besides the counts, and the tables' sizes."""
        sizes = [TableSize.of(counters, pending=pending) for counters in splits]
        idle = memory.resident() - sum(size.table_bytes for size in sizes)
        return idle + self.peak(sizes), idle, sizes

    def _while_growing(self, splits: Splits, batches_ahead: int) -> int:
        """The peak memory while tables double, if they are about to, or else 0.

        Doubling is too fast for the memory watch to stop, so it has to be foreseen.
        """
        words = [counter.size().words for counters in splits for counter in counters]
        new_words, self._words_before = max(sum(words) - self._words_before, 0), sum(words)
        growth = sum(
            _core.table_memory(now + min(new_words * batches_ahead, now // 4))
            - _core.table_memory(now)
            for now in words
        )
        # A table that grows frees its old slots only at the end.
        return growth and memory.resident() + growth + growth // 4

    def _too_much(self, doing: str, need: int) -> MemoryLimitError:
        cause = f"{doing} would take about {format_bytes(need)} of memory"
        return self._error(f"{cause}, and the limit is {format_bytes(self.limit)}.")

    def _error(self, cause: str, fraction: float = 1.0) -> MemoryLimitError:
        sample_mb = self._fitting_megabytes(fraction) if self.advises_sample else None
        if sample_mb is None:
            return MemoryLimitError(cause, self.other_remedy)
        remedy = f"Pass --sample-mb {sample_mb:.12g}, which fits, or raise --max-memory."
        return MemoryLimitError(cause, remedy, sample_mb)

    def _fitting_megabytes(self, fraction: float) -> float | None:
        room = self.limit * _ADVICE_MARGIN
        sizes = [_fitting_bytes(point, room) for point in self._forecasts]
        size = max(sizes, default=0) * fraction
        if size < 1000:
            return None
        step = 10 ** (int(math.log10(size)) - 1)
        return float(size // step * step / 1e6)


def _fitting_bytes(point: _Forecast, room: float) -> float:
    """The largest sample that would fit in `room`, judging by one forecast.

    It assumes that distinct words grow at least as fast as the root of the text's length.
    """
    need = point.need + point.uncertainty
    if need <= room:
        return point.sample_bytes
    if point.fixed >= room:
        return 0
    return point.sample_bytes * ((room - point.fixed) / (need - point.fixed)) ** 2
