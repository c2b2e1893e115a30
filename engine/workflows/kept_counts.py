"""Word counts that stay in memory after a training, so that a remix need not read the text.

A remix trains again from the same counts with other options, such as the size or the sources'
weights.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from toktui.engine.base import memory
from toktui.engine.base.context import Context, Notice
from toktui.engine.counting.budget import TableSize
from toktui.engine.counting.counts import Counts
from toktui.engine.counting.inputs import Input, with_absolute_paths
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training.budget import merging_memory
from toktui.engine.training.plan import Plan

if TYPE_CHECKING:  # only the app and `tune` keep counts, so a plain training imports no scorer
    from toktui.engine.training.scoring import Probe, SourceScore

_ALL_PROBES_BYTES = 64_000_000


class KeptCounts(NamedTuple):
    recipe: Recipe
    """The recipe that the words were counted for, with absolute paths."""
    plan: Plan
    counts: Counts
    probes: tuple["Probe", ...]
    """A sample of each source to measure compression on. Empty unless each was counted alone."""
    warnings: tuple[Notice, ...]
    """The warnings about the text, which apply to every training from these counts."""
    modified_ns: Mapping[str, int]
    """When each file and folder of the sources had last changed, before counting began."""

    def is_stale(self) -> bool:
        """Whether a source has changed since it was counted. A deleted file is not a change."""
        now = _modification_times(list(self.modified_ns))
        return any(self.modified_ns[path] != time for path, time in now.items())

    def score(
        self, shares: Sequence[float], vocabulary: Vocabulary, context: Context
    ) -> tuple["SourceScore", ...]:
        """How well `vocabulary` compresses each source's sample in `probes`."""
        from toktui.engine.training.scoring import score_sources

        return score_sources(self.probes, shares, vocabulary, context.stop) if self.probes else ()


def keep_counts(
    counts: Counts, plan: Plan, modified_ns: Mapping[str, int], context: Context
) -> KeptCounts | None:
    """Keep the counts for a remix. Returns None, with a note, if merging needs their memory."""
    from toktui.engine.training.scoring import PROBE_BYTES, Probe

    sizes = [TableSize.of(counters, pending=True) for counters in counts.counters]
    if memory.resident() + merging_memory(sizes, plan, release=False) > context.memory.limit:
        context.note("Memory is too short to keep the counts, so retraining reads again.")
        return None
    recipe, sources = plan.given, counts.inputs
    is_apart = len(sources) > 1 and can_count_apart(recipe) and all(map(has_text, sources))
    size = min(PROBE_BYTES, _ALL_PROBES_BYTES // len(sources))
    probes = tuple(
        Probe.to_remix(each, counts.seen, size, context, own_held_out=not recipe.validation)
        for each in (sources if is_apart else ())
    )
    warnings = (each for each in context.notices if each.level == "warning")
    return KeptCounts(
        recipe=with_absolute_paths(recipe),
        plan=plan,
        counts=counts,
        probes=probes,
        warnings=tuple(each for each in warnings if each not in plan.warnings),
        modified_ns=modified_ns,
    )


def can_count_apart(recipe: Recipe) -> bool:
    """Whether counting each source by itself gives the same words as the recipe asks for.

    Without a mixture, a limit such as `--max-docs` applies to all the sources together.
    """
    is_limited = bool(recipe.limits.prefix_flags)
    return len(recipe.sources) > 1 and (recipe.is_mixture or not is_limited)


def has_text(source: Input) -> bool:
    """Whether a source has text to score a remix on. An empty file or a counts file has none."""
    return source.corpus.size != 0


def modification_times(inputs: Sequence[Input]) -> dict[str, int]:
    return _modification_times(list(dict.fromkeys(_paths(inputs))))


def _paths(inputs: Sequence[Input]) -> Iterator[str]:
    """The paths to watch for changes: the files, and the folders in which one may be added."""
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
