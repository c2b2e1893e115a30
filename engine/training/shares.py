"""Works out the sources' shares, their weights in training, for `--temperature` and `--balance`.

`--temperature` takes them from the sources' sizes, and `--balance` searches for them. The search's
modules are imported only when needed, because most trainings have no search.
"""

from collections.abc import Sequence
from dataclasses import replace

from toktui.engine.base.context import Context
from toktui.engine.counting.budget import longest_row
from toktui.engine.counting.counter import Counting
from toktui.engine.counting.counts import Counts
from toktui.engine.counting.inputs import Input, with_shares
from toktui.engine.counting.mixture import tempered
from toktui.engine.passes.reading import Pass
from toktui.engine.recipe.reading import Limits
from toktui.engine.recipe.resources import Resources
from toktui.engine.training.budget import guard_memory
from toktui.engine.training.merging import Merged, merge
from toktui.engine.training.plan import Plan

_MEASURED_BYTES = 4_000_000


def with_search_text(plan: Plan, context: Context) -> Plan:
    """The plan with the parallel text of `--balance` or `--searched-on`, if either is given."""
    if not (plan.given.balance or plan.given.searched_on):
        return plan
    from toktui.engine.training.search_text import read_search_text

    search = read_search_text(plan.given, context)
    return replace(plan, search=search, warnings=(*plan.warnings, *search.warnings))


def find_shares_and_merge(
    counts: Counts, plan: Plan, threads: int, context: Context, *, release: bool
) -> tuple[Plan, Merged]:
    """Work out any shares that the plan lacks, and merge. Also returns the plan with the shares."""
    if plan.recipe.temperature:
        sizes = [report.text_bytes for report in counts.reports]
        plan = plan.with_shares(tempered(sizes, plan.recipe.temperature))
    if plan.search is None:
        return plan, merge(counts, plan, threads, context, release=release)
    from toktui.engine.training.balancing import balance, language_tokens

    search = plan.search
    if plan.given.balance:
        plan, merged = balance(counts, plan, threads, context)
    else:
        merged = merge(counts, plan, threads, context, release=release)
        if search.report and search.parallel:  # the search ran on a sample, with other merges
            after = language_tokens(search.parallel, merged.vocabulary, context)
            plan = replace(plan, search=replace(search, report=replace(search.report, after=after)))
    seen = search.seen | counts.seen  # a new record, since the counts may serve another recipe
    return plan, replace(merged, counts=replace(merged.counts, seen=seen))


def find_shares_first(
    plan: Plan,
    sources: Sequence[Input],
    resources: Resources,
    context: Context,
    skip_bytes: Sequence[int] = (),
) -> tuple[Plan, list[Input]]:
    """Work out the shares before counting, when they decide how much of each source is read.

    `--balance` then counts a sample of its own, with any limit divided equally among the sources,
    so that a small language does not seem to have too little text. The sample leaves out each
    source's first `skip_bytes`. With `--searched-on` the shares are known, and that sample is read
    only to record it as seen in training.
    """
    recipe = plan.given
    if not recipe.mix:
        sizes = [_text_bytes(each, plan, context) for each in sources]
        plan = plan.with_shares(tempered(sizes, recipe.temperature or 1))
    if recipe.balance or recipe.searched_on:
        from toktui.engine.training.balancing import balance

        equal = with_shares(sources, plan.with_shares((1.0,) * len(sources)).recipe)
        budget = guard_memory(plan, context, release=False)
        context.enter("sampling")
        with Counting(
            equal, plan.splits, resources, context, budget=budget, pausing=True
        ) as counting:
            counting.add_saved()
            for counter, size in zip(counting.each, skip_bytes, strict=False):
                counter.skip(size)
            counting.advance(None)
            counts = counting.counts()
        if recipe.balance:
            plan, _ = balance(counts, plan, resources.threads, context)
        plan = replace(plan, seen_before=plan.seen_before | counts.seen)
    return plan, with_shares(sources, plan.recipe)


def _text_bytes(source: Input, plan: Plan, context: Context) -> int:
    """The size of a source's text. That of a large one is estimated from its beginning."""
    muted, splitter = context.muted(), plan.start.splitter
    saved = source.saved_counts(plan.start, muted)
    size = saved.total.text_bytes if saved else 0
    if source.corpus.files:
        limits, longest = Limits(doc_cap=source.limits.doc_cap), longest_row(context.memory.limit)
        with Pass(
            source.corpus, splitter, muted, limits, threads=1, ordered=True, max_row_bytes=longest
        ) as text:
            text.advance(lambda _: None, _MEASURED_BYTES)
            read = text.report()
        size += read.estimated_bytes or read.text_bytes
    return max(size, 1)
