"""Estimates the memory that merging will take, and checks it against the memory limit."""

import re
from collections.abc import Sequence

from toktui.engine.base.context import Context
from toktui.engine.base.memory import STARTED_BYTES
from toktui.engine.counting.budget import MemoryBudget, TableSize
from toktui.engine.counting.counts import Counts
from toktui.engine.counting.inputs import Input
from toktui.engine.sources.files.remote import is_remote
from toktui.engine.training.plan import Plan
from toktui.rustbpe import _core

PYARROW_BYTES = 50_000_000
_READ_BY_PYARROW = re.compile(r"\.(parquet|arrow|feather|gz|zst|bz2)\b", re.IGNORECASE)
_BYTES_PER_SYMBOL = 4
_PYTHON_BYTES_PER_TOKEN = 250
_FEW_BYTES_A_MERGE = 64  # with fewer, even a pair that occurs once may be merged


class TrainingBudget(MemoryBudget):
    """Forecasts the memory of merging the words that have been counted so far."""

    work = "Training"
    next_step = "Merging"

    def __init__(self, limit: int, plan: Plan, *, release: bool) -> None:
        super().__init__(limit)
        self._plan, self._release = plan, release

    def peak(self, sizes: Sequence[TableSize]) -> int:
        return merging_memory(sizes, self._plan, release=self._release)

    def uncertainty(self, sizes: Sequence[TableSize], sample_bytes: int) -> int:
        """The extra bytes that merging may take where words hardly repeat.

        The core may then have to look through millions of rare pairs.

        The factors are about twice what random words were measured to take.
        """
        word_bytes = sizes[-1].word_bytes
        every_pair_kept = min(word_bytes, _FEW_BYTES_A_MERGE * self._plan.merges)
        return round(
            min(word_bytes / sample_bytes, 1) ** 2 * (20 * word_bytes + 50 * every_pair_kept)
        )


def guard_memory(plan: Plan, context: Context, *, release: bool) -> TrainingBudget:
    """Make a training's memory budget. Raises if the limit is too low for any training.

    If the job later exceeds the limit, its error comes from this budget and advises a smaller
    sample. `release` says that merging will free the word counts.
    """
    budget = TrainingBudget(context.memory.limit, plan, release=release)
    budget.check_floor()
    context.explain_excess = budget.excess
    return budget


def account_for_host(
    counts: Counts, plan: Plan, context: Context, *, release: bool, were_held: bool
) -> None:
    """In the app, tell the memory watch which of the process's memory belongs to this training.

    `were_held` says that the counts were in memory before the job began.
    """
    watch = context.memory
    if not watch.is_hosted:
        return
    sizes = [TableSize.of(counters, pending=True) for counters in counts.counters]
    if were_held:
        watch.count_as_own(sum(size.table_bytes for size in sizes))
    libraries = PYARROW_BYTES * uses_pyarrow(counts.inputs)
    watch.estimate = STARTED_BYTES + libraries + merging_memory(sizes, plan, release=release)


def uses_pyarrow(sources: Sequence[Input]) -> bool:
    paths = (file.path for each in sources for file in each.corpus.files)
    return any(is_remote(path) or _READ_BY_PYARROW.search(path) for path in paths)


def merging_memory(sizes: Sequence[TableSize], plan: Plan, *, release: bool) -> int:
    """Estimate the peak bytes of memory while merging, including the tables of word counts.

    `sizes` has the size of the table of words and then, for superwords, that of phrases. With
    `release`, each table is freed as its merging begins.
    """
    peak, tables = 0, sum(size.table_bytes for size in sizes)
    for level, size in enumerate(sizes):
        symbols = size.word_bytes // (_symbol_bytes(plan) if level else 1)
        core = _core.training_memory(size.words, symbols, plan.merges)
        if release:  # the words are copied out before the tables go
            tables -= size.table_bytes
            core = max(core, size.table_bytes + _BYTES_PER_SYMBOL * (symbols + size.words))
        peak = max(peak, tables + core)
    tokens = min(plan.merges, sum(size.word_bytes for size in sizes))
    return peak + tokens * _PYTHON_BYTES_PER_TOKEN


def _symbol_bytes(plan: Plan) -> int:
    """A low estimate of the bytes in a token. Superwords are merged from tokens, not bytes."""
    return 2 if plan.recipe.superword_from >= 4096 else 1
