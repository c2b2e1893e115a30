"""Training again from counts that are still in memory, and deciding when that can be done."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from toktui.engine.base.files import user_path
from toktui.engine.counting import inputs
from toktui.engine.counting.counter import CountDetail
from toktui.engine.counting.counts import Counts
from toktui.engine.recipe.options import changed_options
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.sources import ReadReport
from toktui.engine.training.plan import Plan
from toktui.engine.workflows.kept_counts import KeptCounts
from toktui.engine.workflows.train import TrainJob

# The options that come into play only after counting. Any other needs the text again.
_OF_MERGING = frozenset(
    {"forbid", "min_frequency", "scaled_frequency", "max_token_bytes", "whole_characters"}
)
_OF_THE_IDS = frozenset(
    {"vocab_size", "add", "token", "special", "no_specials", "reserve"}
    | {"bos", "eos", "pad", "chat_template"}
)


def can_remix(kept: KeptCounts, recipe: Recipe) -> bool:
    """Whether these counts are the ones that the recipe would make of the same files."""
    recipe = inputs.with_absolute_paths(recipe)
    if _absolute(recipe.sources) != _absolute(kept.recipe.sources):
        return False
    free = set(_OF_MERGING)
    if recipe.alphabet == "bytes":  # an alphabet of characters is laid out while reading
        free |= _OF_THE_IDS
    if kept.probes and (recipe.mix or not recipe.limits.prefix_flags):
        free.add("mix")
    return changed_options(recipe, kept.recipe).keys() <= free


def _absolute(sources: Sequence[str]) -> list[Path]:
    """Unlike `located`, this also knows a source that is gone by now."""
    return [user_path(source).absolute() for source in sources]


def training_job(
    recipe: Recipe,
    resources: Resources,
    kept: KeptCounts | None,
    *,
    name: str | None = None,
    force: bool = False,
) -> TrainJob:
    """A remix where the counts will do. Otherwise a training that keeps its own."""
    if kept and can_remix(kept, recipe) and not kept.is_stale():
        return RemixJob(kept, recipe, resources, name=name, force=force, save=True)
    return TrainJob(recipe, resources, name=name, force=force, keep_counts=True)


class RemixJob(TrainJob):
    title = "Remixing"

    def __init__(
        self,
        kept: KeptCounts,
        recipe: Recipe,
        resources: Resources | None = None,
        *,
        name: str | None = None,
        force: bool = False,
        save: bool = False,
    ) -> None:
        if not can_remix(kept, recipe):
            raise ValueError("These counts were made for another recipe")
        on_this_machine = resources and replace(resources, ray=None)
        super().__init__(recipe, on_this_machine, name=name, force=force, save=save)
        self._kept = kept
        read = sum(kept.counts.reports, ReadReport())
        detail = CountDetail(read.text_bytes, read.documents, kept.counts.distinct_words)
        self.context.describe(detail)

    @property
    def phases(self) -> tuple[str, ...]:
        return super().phases[super().phases.index("indexing") :]

    def _count(self, copies: ExitStack) -> tuple[Plan, Counts, KeptCounts | None]:
        kept = self._kept
        plan = Plan.starting_from(kept.plan.start, self.recipe, self.context)
        self._merges = plan.merges
        self._guard_memory(plan)
        self.context.notices += kept.warnings
        is_sample = any(report.limited for report in kept.counts.reports)
        if self._outputs.save and is_sample and self.recipe.shares != kept.recipe.shares:
            self.context.warn(
                "The sample was drawn with the earlier shares, so running this recipe again "
                "would read somewhat different text."
            )
        return plan, kept.counts, kept
