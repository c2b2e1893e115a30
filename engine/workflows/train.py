"""Training: count the words, merge them, save the run, and then export and encode if asked to."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

from toktui.engine.base.context import Context
from toktui.engine.base.files import user_path
from toktui.engine.base.jobs import Job
from toktui.engine.base.outputs import Reads
from toktui.engine.counting import inputs
from toktui.engine.counting.counter import count
from toktui.engine.counting.counts import Counts
from toktui.engine.counting.inputs import Input
from toktui.engine.passes.ray_option import check_ray
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training import advice, repeating
from toktui.engine.training.alphabet import complete_alphabet
from toktui.engine.training.budget import (
    PYARROW_BYTES,
    account_for_host,
    guard_memory,
    uses_pyarrow,
)
from toktui.engine.training.plan import Plan, make_plan
from toktui.engine.training.progress import ExpectedPhases, merging_phases
from toktui.engine.training.shares import find_shares_and_merge, find_shares_first, with_search_text
from toktui.engine.workflows.follow_ups import FollowUps
from toktui.engine.workflows.kept_counts import (
    KeptCounts,
    can_count_apart,
    has_text,
    keep_counts,
    modification_times,
)
from toktui.engine.workflows.new_run import RunFolder, RunRequest, name_after, new_run, save_run

if TYPE_CHECKING:
    from toktui.engine.encoding import Encoded
    from toktui.engine.exporting.export import Exported
    from toktui.engine.training.scoring import SourceScore


@dataclass(frozen=True)
class TrainRequest(RunRequest):
    recipe: Recipe
    resources: Resources = field(default_factory=Resources)
    exports: Sequence[str] = ()
    """Each is `FORMAT` or `FORMAT=PATH`."""
    encode: Path | None = None
    """The file to which the sources' token ids are written after training, if any."""
    keep_counts: bool = False
    """Whether to return the word counts, so that `remix` can train from them again."""
    base: Loaded | None = None
    """The tokenizer that `recipe.base` names, if it is in memory already."""
    texts: object = None
    """Python values to read in place of the sources."""

    @property
    def default_name(self) -> str:
        sources = self.recipe.sources if self.texts is None else ("texts",)
        return name_after(sources, self.recipe.vocab_size, self.recipe.add)

    @property
    def follow_ups(self) -> FollowUps:
        return FollowUps(self, self.exports, self.encode and user_path(self.encode))

    @property
    def phases(self) -> tuple[str, ...]:
        searches_first = bool(self.recipe.balance and self.recipe.limits.prefix_flags)
        is_searched = self.recipe.balance or self.recipe.searched_on
        wanted = {
            "scanning": self.recipe.alphabet == "chars",
            "sampling": is_searched and self.recipe.limits.prefix_flags,
            **dict.fromkeys(("balancing",) if searches_first else (), True),
            "counting": True,
            **dict.fromkeys(merging_phases(self.recipe, searched=searches_first), True),
            "saving": self.save,
            "exporting": self.exports,
            "encoding": self.encode,
        }
        return tuple(phase for phase, is_wanted in wanted.items() if is_wanted)

    def check(self) -> None:
        """Raise for the mistakes that show without opening any source or tokenizer."""
        check_ray(self.resources, self.recipe.limits)
        self.check_run_path()
        self.follow_ups.check_paths()

    def job(self) -> Job["Trained"]:
        return self.resources.job(partial(train, self), "Training")


@dataclass(frozen=True, kw_only=True)
class Trained:
    run: Run
    """The run that records this training. With `save=False`, its folder does not exist."""
    vocabulary: Vocabulary
    exports: tuple["Exported", ...] = ()
    encoded: "Encoded | None" = None
    kept: KeptCounts | None = None
    scores: tuple["SourceScore", ...] = ()
    """How well each source compresses. Empty unless `keep_counts` kept several sources' counts."""


def train(request: TrainRequest, context: Context) -> Trained:
    context.describe(ExpectedPhases(request.phases))
    plan, found, reads = _prepare(request, context)
    with _open_sources(request, found, context) as sources:
        with new_run(request, context, reads) as folder:
            plan = complete_alphabet(plan, sources, request.resources.threads, context)
            if _needs_shares_first(plan.given):
                plan, sources = find_shares_first(plan, sources, request.resources, context)
            counts, kept = _count(request, plan, sources, context)
            trained = merge_and_save(counts, kept, plan, folder, request.resources.threads, context)
        exports, encoded = request.follow_ups.run(trained.run, sources, request.resources, context)
    return replace(trained, exports=exports, encoded=encoded)


def merge_and_save(
    counts: Counts,
    kept: KeptCounts | None,
    plan: Plan,
    folder: RunFolder,
    threads: int,
    context: Context,
) -> Trained:
    """Make a run from word counts. Unless they are `kept`, merging frees their memory."""
    # Import the writer while the core merges, so that saving need not wait for it.
    if folder.staged:
        Thread(target=import_module, args=("toktui.engine.formats.native",)).start()
    plan, merged = find_shares_and_merge(counts, plan, threads, context, release=kept is None)
    context.notices += advice.about_merges(plan, merged)
    context.notices += repeating.about_result(plan.given, merged.vocabulary)
    vocabulary, shares = merged.vocabulary, merged.weights.shares
    scores = kept.score(shares, vocabulary, context) if kept else ()
    run = save_run(
        vocabulary,
        plan.given,
        merged.counts,
        folder,
        threads,
        context,
        first_merge_id=plan.start.size,
        frequencies=merged.frequencies,
        shares=plan.recipe.shares,
        balance=plan.search.report if plan.search else None,
    )
    return Trained(run=run, vocabulary=vocabulary, kept=kept, scores=scores)


def _prepare(request: TrainRequest, context: Context) -> tuple[Plan, list[Input], Reads]:
    """Make the plan, find the sources, and list every file that will be read.

    Raises for every mistake that shows without reading.
    """
    request.check()
    plan, follow_ups = make_plan(request.recipe, context, request.base), request.follow_ups
    request.check_run_path(plan.base_source)
    if inputs.may_download(plan.given):  # an export that cannot work should cost no download
        follow_ups.check_formats(plan, context)
    writes = [*request.run_files, *follow_ups.files(plan)]
    found = _find_sources(request, writes, context)
    inputs.check_validation(request.recipe, found, context)
    recipe = inputs.with_counted_pattern(plan.given, [each.corpus for each in found])
    if recipe != plan.given:
        plan = make_plan(recipe, context.muted(), request.base)  # muted: its notices were given
        found = [replace(each, word_cap=recipe.word_cap) for each in found]
    if recipe.superword_from:
        inputs.require_text(found, "--superword-from")
    plan = with_search_text(plan, context)
    reads: Reads = [*plan.reads, *inputs.files_of(found)]
    follow_ups.check_sources(found, reads)
    follow_ups.check_formats(plan, context, reads)
    context.notices += plan.warnings
    context.notices += repeating.about_sources(plan.given, context)
    return plan, found, reads


def _needs_shares_first(recipe: Recipe) -> bool:
    """Whether the sources' shares must be known before counting, to divide a limit among them.

    With `--searched-on` the shares are known, but the sample that `--balance` once searched on must
    still be read, to record it as seen in training.
    """
    finds_shares = recipe.temperature or recipe.balance or recipe.searched_on
    return bool(recipe.limits.prefix_flags and finds_shares)


def _find_sources(request: TrainRequest, writes: Sequence[Path], context: Context) -> list[Input]:
    """Find the sources' files.

    If the counts will be kept, each source becomes an `Input` of its own where it can, so that a
    remix can give the sources other weights.
    """
    find = partial(inputs.find_inputs, request.recipe, context, outputs=writes, texts=request.texts)
    if request.keep_counts and can_count_apart(request.recipe):
        found = find(apart=True)
        if all(map(has_text, found)):
            return found
    return find()


def _open_sources(
    request: TrainRequest, found: list[Input], context: Context
) -> AbstractContextManager[list[Input]]:
    """Open the inputs, copying a pipe to a file only if its text will be read a second time."""
    is_scored = request.keep_counts and len(found) > 1 and can_count_apart(request.recipe)
    is_read_ahead = request.recipe.alphabet == "chars" or _needs_shares_first(request.recipe)
    if is_read_ahead or request.encode or is_scored:
        return inputs.with_pipes_copied(found, context)
    return nullcontext(found)


def _count(
    request: TrainRequest, plan: Plan, sources: list[Input], context: Context
) -> tuple[Counts, KeptCounts | None]:
    budget = guard_memory(plan, context, release=not plan.given.balance)
    if context.memory.had_pyarrow and uses_pyarrow(sources):
        context.memory.count_as_own(PYARROW_BYTES)
    modified_ns = modification_times(sources) if request.keep_counts else {}
    counts = count(
        sources,
        plan.splits,
        request.resources,
        context,
        budget=budget,
        seen_before=plan.seen_before,
    )
    context.notices += advice.about_text(plan, counts)
    kept = keep_counts(counts, plan, modified_ns, context) if request.keep_counts else None
    account_for_host(counts, plan, context, release=kept is None, were_held=False)
    return counts, kept
