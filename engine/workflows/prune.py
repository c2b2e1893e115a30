"""Pruning: count the text, remove the tokens that it needs least, measure the cost, and save."""

import os
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

from toktui.engine.base.context import Context
from toktui.engine.base.jobs import Job
from toktui.engine.base.outputs import Reads
from toktui.engine.counting import inputs
from toktui.engine.counting.counter import count
from toktui.engine.counting.counts import Counts
from toktui.engine.passes.ray_option import check_ray
from toktui.engine.pruning.costs import CostMeter, cost_curve, count_uses, weighted_sum
from toktui.engine.pruning.keeping import chat_ids, fixed_ids
from toktui.engine.pruning.leaves import TokenGraph
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.pruning import PruningRecipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.bases import as_parent
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.pruning_report import PruningReport
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.ancestry import without_ids
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.workflows.new_run import RunRequest, name_after, new_run, save_run


@dataclass(frozen=True)
class PruneRequest(RunRequest):
    tokenizer: str | os.PathLike[str] | Loaded
    recipe: PruningRecipe
    resources: Resources = field(default_factory=Resources)

    @property
    def default_name(self) -> str:
        return name_after(self.recipe.sources, self.recipe.vocab_size)

    def job(self) -> Job["Pruned"]:
        return self.resources.job(partial(prune, self), "Pruning")


@dataclass(frozen=True, kw_only=True)
class Pruned(PruningReport):
    run: Run
    """The run that holds the pruned tokenizer. With `save=False`, its folder does not exist."""
    vocabulary: Vocabulary

    @property
    def vocab_size(self) -> int:
        return self.vocabulary.size


def prune(request: PruneRequest, context: Context) -> Pruned:
    recipe, resources = request.recipe, request.resources
    loaded, base, graph = _prepare(request, context)
    found = inputs.find_inputs(recipe, context, outputs=request.run_files)
    inputs.check_validation(recipe, found, context)
    # Held-out documents are measured in a second pass over the same files.
    opened = inputs.with_pipes_copied(found, context) if recipe.holdout else nullcontext(found)
    reads: Reads = [*loaded.files, *inputs.files_of(found)]
    with opened as sources, new_run(request, context, reads) as folder:
        counts = count(sources, [base], resources, context, seen_before=loaded.seen)
        pruned, report = _remove_and_measure(request, loaded, base, graph, counts, context)
        run = save_run(
            pruned,
            recipe,
            counts,
            folder,
            resources.threads,
            context,
            first_merge_id=pruned.size,
            pruning=report,
        )
    return Pruned(**vars(report), run=run, vocabulary=pruned)


def _prepare(request: PruneRequest, context: Context) -> tuple[Loaded, Vocabulary, TokenGraph]:
    """Load the tokenizer to prune. Raise for every mistake that shows without the text."""
    check_ray(request.resources, request.recipe.limits)
    request.check_run_path()
    loaded = request.tokenizer
    if not isinstance(loaded, Loaded):
        loaded = load_tokenizer(loaded, context, pattern=request.recipe.pattern)
    loaded.vocabulary.require_bpe("pruned")
    base = as_parent(loaded)
    request.check_run_path(base.lineage.source if base.lineage else "")
    graph, size = TokenGraph.of(base, fixed_ids(base)), request.recipe.vocab_size
    if size >= graph.size:
        cause = f"{size:,} removes nothing: {loaded.label} has {graph.size:,} ids."
        raise invalid("vocab_size", cause, "Give fewer. To add tokens, use train --extend.")
    if size < (least := graph.smallest_size()):
        cause = f"{size:,} has no room for the alphabet and the added tokens of {loaded.label}."
        raise invalid("vocab_size", cause, f"Give at least {least:,}.")
    return loaded, base, graph


def _remove_and_measure(
    request: PruneRequest,
    loaded: Loaded,
    base: Vocabulary,
    graph: TokenGraph,
    counts: Counts,
    context: Context,
) -> tuple[Vocabulary, PruningReport]:
    context.enter("pruning")
    size, weights = request.recipe.vocab_size, counts.weights(request.recipe.shares)
    uses = [count_uses(base, counter, context) for counter in counts.counters[0]]
    order = graph.removal_order(weighted_sum(uses, weights.factors), chat_ids(base))
    removed = base.size - size
    pruned = without_ids(base, order[:removed])

    context.enter("measuring")
    meter = CostMeter(base, pruned, request.resources.threads, context)
    trial = meter.on_sources(counts, weights.shares)
    if not trial.held_out:
        all_seen = " that the tokenizer has not seen" if trial.dropped else ""
        context.warn(
            f"There is no held-out text for a source{all_seen}, so the cost is measured on "
            "the text that chose the tokens, and is too low. Give --validation SOURCE, or a "
            "share of the documents as --holdout."
        )
    parameters_per_id = base.lineage and base.lineage.parameters_per_id
    return pruned, PruningReport(
        base=loaded.reference,
        base_size=base.size,
        removed=removed,
        cost=trial.cost,
        held_out=trial.held_out,
        dropped=trial.dropped,
        tokens_before=round(trial.before),
        tokens_after=round(trial.after),
        parameters_saved=removed * parameters_per_id if parameters_per_id else None,
        curve=cost_curve(graph, order, trial, size),
    )
