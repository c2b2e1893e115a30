"""Keeping training within `--max-memory`, and saying how much text would fit when it cannot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from toktui.engine.base import memory
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import format_bytes
from toktui.engine.training.plan import Plan
from toktui.rustbpe import _core

_BYTES_PER_SYMBOL = 4
_PYTHON_BYTES_PER_TOKEN = 250
_FLOOR_BYTES = 20_000_000
_ADVICE_MARGIN = 0.9  # two runs never use quite the same memory


class MemoryLimitError(ToktuiError):
    """Training would take, or took, more memory than it may."""

    def __init__(self, cause: str, remedy: str, sample_mb: float | None = None) -> None:
        super().__init__(cause, remedy)
        self.sample_mb = sample_mb


@dataclass(frozen=True)
class Load:
    """The distinct words that one stage merges, and the memory of the tables that hold them."""

    words: int
    word_bytes: int
    table_bytes: int

    @classmethod
    def of(cls, counters: Sequence[_core.Counter], *, pending: bool = False) -> Self:
        """With `pending`, an upper bound while threads are counting, and else a lower one."""
        sizes = [counter.size() for counter in counters]
        return cls(
            sum(size.words + size.pending_words * pending for size in sizes),
            sum(size.word_bytes + size.pending_bytes * pending for size in sizes),
            sum(size.memory for size in sizes),
        )


@dataclass(frozen=True)
class _Checkpoint:
    sample_bytes: int
    need: int
    fixed: int
    """The part of `need` that less text would not save."""


def merging_memory(loads: Sequence[Load], plan: Plan, *, release: bool) -> int:
    """The peak while merging, tables included. With `release`, a stage frees its own."""
    peak, tables = 0, sum(load.table_bytes for load in loads)
    for stage, load in enumerate(loads):
        symbols = load.word_bytes // (_symbol_bytes(plan) if stage else 1)
        core = _core.training_memory(load.words, symbols, plan.merges)
        if release:  # the words are copied out before the tables go
            tables -= load.table_bytes
            core = max(core, load.table_bytes + _BYTES_PER_SYMBOL * (symbols + load.words))
        peak = max(peak, tables + core)
    tokens = min(plan.merges, sum(load.word_bytes for load in loads))
    return peak + tokens * _PYTHON_BYTES_PER_TOKEN


def _symbol_bytes(plan: Plan) -> int:
    """Superwords start from tokens, not bytes. This is on the low side of their length."""
    return 2 if plan.recipe.superword_from >= 4096 else 1


def choose_limit(asked: int, context: Context) -> int:
    if not asked:
        return memory.default_limit()
    if asked <= (ceiling := memory.ceiling()):
        return asked
    context.note(f"Only {format_bytes(ceiling)} of memory is available, so that is the limit.")
    return ceiling


class MemoryBudget:
    """Forecasts the merge phase from the counters, after every batch."""

    def __init__(self, limit: int, plan: Plan, *, release: bool) -> None:
        self.limit = limit
        self._plan, self._release = plan, release
        self._checkpoints: list[_Checkpoint] = []
        self._samples_help = True

    def forget_samples(self) -> None:
        """Counts that come from files or from Ray take no `--sample-mb`."""
        self._samples_help = False

    def check_floor(self) -> None:
        """Raise if not even the smallest sample would fit."""
        if (least := memory.resident() + _FLOOR_BYTES) > self.limit:
            cause = f"Training needs more memory than the limit of {format_bytes(self.limit)}."
            raise MemoryLimitError(
                cause, f"Raise --max-memory to {format_bytes(2 * least)} or more."
            )

    def check(self, stages: Sequence[Sequence[_core.Counter]], sample_bytes: int) -> None:
        """Raise if merging these counts would not fit. They include the first `sample_bytes`."""
        most, fixed = self._need(stages, pending=True)
        if most > self.limit * _ADVICE_MARGIN**2:
            for counters in stages:  # the threads' tables repeat each other's words
                for counter in counters:
                    counter.flush()
            most, fixed = self._need(stages, pending=True)
        if sample_bytes:
            self._checkpoints.append(_Checkpoint(sample_bytes, most, fixed))
        if most > self.limit and (least := self._need(stages, pending=False)[0]) > self.limit:
            cause = f"Merging the words counted so far would take about {format_bytes(least)}"
            raise self._error(f"{cause} of memory, and the limit is {format_bytes(self.limit)}.")

    def excess(self, used: int) -> MemoryLimitError:
        """The error for memory that was in fact used, beyond the forecast."""
        forecast = max((point.need for point in self._checkpoints), default=used)
        cause = f"Training reached {format_bytes(used)} of memory"
        # It was stopped on the way up, so nobody knows how far it would have gone.
        shortfall = min(forecast / used, 1.0) / 2
        return self._error(f"{cause}, and the limit is {format_bytes(self.limit)}.", shortfall)

    def _need(self, stages: Sequence[Sequence[_core.Counter]], *, pending: bool) -> tuple[int, int]:
        loads = [Load.of(counters, pending=pending) for counters in stages]
        idle = memory.resident() - sum(load.table_bytes for load in loads)
        return idle + merging_memory(loads, self._plan, release=self._release), idle

    def _error(self, cause: str, share: float = 1.0) -> MemoryLimitError:
        sample_mb = self._fitting_megabytes(share) if self._samples_help else None
        if sample_mb is None:
            return MemoryLimitError(cause, "Raise --max-memory, or free some memory.")
        remedy = f"Pass --sample-mb {sample_mb:.12g}, which fits, or raise --max-memory."
        return MemoryLimitError(cause, remedy, sample_mb)

    def _fitting_megabytes(self, share: float) -> float | None:
        room = self.limit * _ADVICE_MARGIN
        sizes = [_fitting_bytes(point, room) for point in self._checkpoints]
        size = max(sizes, default=0) * share
        if size < 1000:
            return None
        step = 10 ** (int(math.log10(size)) - 1)
        return float(size // step * step / 1e6)


def _fitting_bytes(point: _Checkpoint, room: float) -> float:
    """Distinct words grow at least as fast as the root of the text's length."""
    if point.need <= room:
        return point.sample_bytes
    if point.fixed >= room:
        return 0
    return point.sample_bytes * ((room - point.fixed) / (point.need - point.fixed)) ** 2
