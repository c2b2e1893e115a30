"""Word counts that outlive their training, so that another can do without reading."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toktui.engine.base import memory
from toktui.engine.base.context import Notice
from toktui.engine.counting.budget import TableSize
from toktui.engine.counting.counts import Counts
from toktui.engine.counting.inputs import Input
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.training.budget import merging_memory
from toktui.engine.training.plan import Plan
from toktui.engine.training.scoring import Probe

_MOST_SOURCES_APART = 16


@dataclass(frozen=True, kw_only=True)
class KeptCounts:
    recipe: Recipe
    """What they were counted for, with absolute paths."""
    plan: Plan
    counts: Counts
    probes: tuple[Probe, ...]
    """One for each source, where they were counted apart. Otherwise none."""
    warnings: tuple[Notice, ...]
    """Those about the text, which hold for every training from these counts."""
    modified_ns: Mapping[str, int]
    """When each file and folder had last changed."""

    def is_stale(self) -> bool:
        """Whether reading again would find other text. A source that is gone leaves no choice."""
        now = _modification_times(list(self.modified_ns))
        return any(self.modified_ns[path] != time for path, time in now.items())


def can_count_apart(recipe: Recipe) -> bool:
    """Without a mixture, limits run through the sources in turn, so those are read as one."""
    is_limited = bool(recipe.limits.prefix_flags)
    return 1 < len(recipe.sources) <= _MOST_SOURCES_APART and (bool(recipe.mix) or not is_limited)


def can_keep(counts: Counts, plan: Plan, limit: int) -> bool:
    """Whether merging fits beside the counts, and beside the copy of them that --forbid makes."""
    sizes = [TableSize.of(counters, pending=True) for counters in counts.counters]
    return memory.resident() + merging_memory(sizes, plan, release=False) <= limit


def modification_times(inputs: Sequence[Input]) -> dict[str, int]:
    return _modification_times(list(dict.fromkeys(_paths(inputs))))


def _paths(inputs: Sequence[Input]) -> Iterator[str]:
    """A folder's own time shows that a file was added to it."""
    for corpus in (each.corpus for each in inputs):
        for file in (*corpus.files, *corpus.counts):
            if file.size is not None:  # a pipe cannot be read again
                yield file.path
            if file.in_folder or file.matched:
                yield str(Path(file.path).parent)


def _modification_times(paths: Sequence[str]) -> dict[str, int]:
    times = {}
    for path in paths:
        with suppress(OSError, ValueError):  # remote, in an archive, or gone
            times[path] = os.stat(path).st_mtime_ns  # noqa: PTH116  (there may be very many)
    return times
