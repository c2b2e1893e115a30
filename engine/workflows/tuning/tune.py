"""Tuning: one pass over the text, with a training and a score each time that the sample doubles."""

from dataclasses import dataclass, field, replace
from functools import partial

from toktui.engine.base.context import Context
from toktui.engine.base.errors import UsageError
from toktui.engine.base.jobs import Job
from toktui.engine.counting import inputs
from toktui.engine.counting.counter import Counting
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loaded import Loaded
from toktui.engine.training.alphabet import complete_alphabet
from toktui.engine.training.budget import guard_memory
from toktui.engine.training.plan import make_plan
from toktui.engine.training.shares import find_shares_first, with_search_text
from toktui.engine.workflows.tuning.forecast import Baseline
from toktui.engine.workflows.tuning.held_out import set_aside
from toktui.engine.workflows.tuning.results import Tuning
from toktui.engine.workflows.tuning.sweep import Sweep


@dataclass(frozen=True)
class TuneRequest:
    recipe: Recipe
    """The recipe to tune. Its `sample_mb` limits the samples that are run, but not forecasts."""
    resources: Resources = field(default_factory=Resources)
    base: Loaded | None = None
    """The tokenizer that `recipe.base` names, if it is in memory already."""
    texts: object = None
    """Python values to read in place of the sources."""

    def job(self) -> Job[Tuning]:
        return self.resources.job(partial(tune, self), "Tuning")


def tune(request: TuneRequest, context: Context) -> Tuning:
    resources, baseline = request.resources, Baseline()
    if resources.ray:
        raise UsageError("Tuning runs on one machine.", "Leave out --ray.", "ray")
    plan = with_search_text(make_plan(request.recipe, context, request.base), context)
    context.notices += plan.warnings
    budget = guard_memory(plan, context, release=False)
    found = inputs.find_inputs(plan.given, context, texts=request.texts)
    inputs.require_text(found, "Tuning")
    inputs.check_validation(plan.given, found, context)
    with inputs.with_pipes_copied(found, context) as sources:
        # All the sizes share one alphabet, so the scan for it does not make the held-out text seen.
        with_alphabet = complete_alphabet(plan, sources, resources.threads, context)
        plan = replace(with_alphabet, seen_before=plan.seen_before)
        idle = baseline.measure(sources, plan, context)
        divisions = [set_aside(each, plan.start.splitter, context) for each in sources]
        if plan.given.temperature or plan.given.balance:
            training, skips = zip(*((d.training, d.skip_bytes) for d in divisions), strict=True)
            plan, shared = find_shares_first(plan, training, resources, context, skips)
            divisions = [replace(d, training=t) for d, t in zip(divisions, shared, strict=True)]
        elif plan.given.searched_on:  # that search had the whole sources, with nothing set aside
            plan, _ = find_shares_first(plan, sources, resources, context)
        context.explain_excess = budget.excess
        # The sweep applies --sample-mb itself, because its forecasts need the whole text's size.
        whole = [each.training for each in divisions]
        whole = [replace(each, limits=replace(each.limits, sample_mb=0)) for each in whole]
        context.enter("tuning")
        with Counting(
            whole,
            plan.splits,
            resources,
            context,
            budget=budget,
            seen_before=plan.seen_before | plan.search.seen if plan.search else plan.seen_before,
            pausing=True,
            last_bytes=plan.given.max_bytes,
        ) as counting:
            return Sweep(counting, divisions, plan, idle, resources.threads, context).run()
