"""The steps before merging, which training and tuning share, and the progress of each."""

from collections.abc import Sequence

from toktui.engine.base.context import Context
from toktui.engine.counting.budget import MemoryBudget
from toktui.engine.counting.counter import Counting, count
from toktui.engine.counting.counts import Counts
from toktui.engine.counting.inputs import Input
from toktui.engine.recipe.resources import Resources
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training.alphabet import AlphabetScan
from toktui.engine.training.plan import Plan


class Gathering:
    """Finds the sources, scans them for an alphabet if one is needed, and counts them."""

    def __init__(self, context: Context, resources: Resources) -> None:
        self._context, self._resources = context, resources
        self._scan: AlphabetScan | None = None

    def complete(self, plan: Plan, inputs: Sequence[Input]) -> Plan:
        if plan.recipe.alphabet == "bytes":
            return plan
        self._context.enter("scanning")
        self._scan = AlphabetScan(plan, inputs, self._resources, self._context)
        return self._scan.run()

    def count(self, inputs: Sequence[Input], plan: Plan, budget: MemoryBudget) -> Counts:
        seen, context = plan.seen_before, self._context
        return count(
            inputs, _splits(plan), self._resources, context, budget=budget, seen_before=seen
        )

    def counting(self, inputs: Sequence[Input], plan: Plan, budget: MemoryBudget) -> Counting:
        self._context.enter("counting")
        return Counting(
            inputs,
            _splits(plan),
            self._resources,
            self._context,
            budget=budget,
            seen_before=plan.seen_before,
            pausing=True,
        )

    def work(self, phase: str) -> tuple[int, int | None, str]:
        """Done, total and their unit, if `phase` is one of these steps."""
        if step := self._context.step:
            progress = step()
            return progress.done, progress.total, progress.unit
        if phase == "scanning" and self._scan:
            read = self._scan.report()
            return read.text_bytes, read.estimated_bytes, "bytes"
        progress = self._context.progress
        return progress.done, progress.total, progress.unit


def _splits(plan: Plan) -> list[Vocabulary]:
    return [
        plan.start,
        *(plan.start.with_stages(pattern=one.pattern) for one in plan.stages[1:]),
    ]
