"""Remixing: training again from counts that are still in memory, without reading any text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.files import user_path
from toktui.engine.base.jobs import Job
from toktui.engine.counting.counter import CountDetail
from toktui.engine.counting.inputs import with_absolute_paths
from toktui.engine.recipe.options import changed_options
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.sources import ReadReport
from toktui.engine.training.budget import account_for_host, guard_memory
from toktui.engine.training.plan import Plan
from toktui.engine.training.progress import ExpectedPhases, merging_phases
from toktui.engine.training.shares import with_search_text
from toktui.engine.workflows.kept_counts import KeptCounts
from toktui.engine.workflows.new_run import RunRequest, name_after, new_run
from toktui.engine.workflows.train import Trained, merge_and_save

# These options apply only after counting. A change to any other needs the text again.
_OF_MERGING = frozenset(
    {
        "forbid",
        "min_frequency",
        "scaled_frequency",
        "max_token_bytes",
        "whole_characters",
        "ascii_tokens",
    }
)
_OF_THE_IDS = frozenset(
    {"vocab_size", "add", "token", "special", "added_token", "no_specials", "reserve"}
    | {"bos", "eos", "pad", "chat_template"}
)


@dataclass(frozen=True)
class RemixRequest(RunRequest):
    kept: KeptCounts
    recipe: Recipe
    resources: Resources = field(default_factory=Resources)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not can_remix(self.kept, self.recipe):
            raise ValueError("These counts were made for another recipe")

    @property
    def default_name(self) -> str:
        return name_after(self.recipe.sources, self.recipe.vocab_size, self.recipe.add)

    def job(self) -> Job[Trained]:
        return self.resources.job(partial(remix, self), "Remixing")


def remix(request: RemixRequest, context: Context) -> Trained:
    kept, recipe = request.kept, request.recipe
    read = sum(kept.counts.reports, ReadReport())
    context.describe(CountDetail(read.text_bytes, read.documents, kept.counts.distinct_words))
    context.describe(ExpectedPhases((*merging_phases(recipe), *["saving"] * request.save)))
    plan = Plan.starting_from(kept.plan.start, recipe)
    plan = with_search_text(plan, context)
    guard_memory(plan, context, release=False)
    account_for_host(kept.counts, plan, context, release=False, were_held=True)
    context.notices += (*plan.warnings, *kept.warnings)
    is_sample = any(report.limited for report in kept.counts.reports)
    if request.save and is_sample and recipe.shares != kept.recipe.shares:
        context.warn(
            "The sample was drawn with the earlier shares, so running this recipe again "
            "would read somewhat different text."
        )
    with new_run(request, context, reads=plan.reads) as folder:
        return merge_and_save(kept.counts, kept, plan, folder, request.resources.threads, context)


def can_remix(kept: KeptCounts, recipe: Recipe) -> bool:
    """Whether the recipe would count the same files in the same way as the kept counts did."""
    recipe = with_absolute_paths(recipe)
    if _absolute(recipe.sources) != _absolute(kept.recipe.sources):
        return False
    free = set(_OF_MERGING)
    if recipe.alphabet == "bytes":  # an alphabet of characters gets its ids while reading
        free |= _OF_THE_IDS
    if kept.probes and (recipe.mix or not recipe.limits.prefix_flags):
        free |= {"mix", "searched_on"}
    if recipe.limits.prefix_flags and (recipe.temperature or recipe.balance):
        return False  # the shares then decide what is read
    if kept.probes:
        free |= {"temperature", "balance", "searched_on"}
    return changed_options(recipe, kept.recipe).keys() <= free


def _absolute(sources: Sequence[str]) -> list[Path]:
    """The sources as absolute paths. Unlike `with_absolute_paths`, it includes deleted ones."""
    return [user_path(source).absolute() for source in sources]
