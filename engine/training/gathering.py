"""The steps before merging, which training and tuning share, and the progress of each."""

from collections.abc import Sequence
from dataclasses import replace

from toktui.engine.base.context import Context
from toktui.engine.counting.budget import MemoryBudget
from toktui.engine.counting.inputs import Input
from toktui.engine.counting.sources import Counting, Counts
from toktui.engine.recipe.resources import Resources
from toktui.engine.sources import ReadReport
from toktui.engine.training.alphabet import AlphabetScan
from toktui.engine.training.plan import Plan


class Gathering:
    """Finds the sources, scans them for an alphabet if one is needed, and counts them."""

    def __init__(self, context: Context, resources: Resources) -> None:
        self._context, self._resources = context, resources
        self._scan: AlphabetScan | None = None
        self._counting: Counting | None = None
        self._read = ReadReport()
        self._distinct_words = 0

    def complete(self, plan: Plan, inputs: Sequence[Input]) -> Plan:
        if plan.recipe.alphabet == "bytes":
            return plan
        self._context.enter("scanning")
        self._scan = AlphabetScan(plan, inputs, self._resources, self._context)
        return self._scan.run()

    def counting(
        self, inputs: Sequence[Input], plan: Plan, budget: MemoryBudget, *, pausing: bool = False
    ) -> Counting:
        self._context.enter("counting")
        splits = [
            plan.start,
            *(replace(plan.start, pattern=one.pattern) for one in plan.stages[1:]),
        ]
        self._counting = Counting(
            inputs,
            splits,
            plan.seen_before,
            self._resources,
            budget,
            self._context,
            pausing=pausing,
        )
        return self._counting

    def adopt(self, counts: Counts) -> None:
        """Report these counts from now on. Merging may empty the counters."""
        self._read = sum(counts.reports, ReadReport())
        self._distinct_words = counts.distinct_words
        self._counting = None

    def release(self) -> None:
        """Keep the figures, but not the counters: a finished job may be held for a long time."""
        self._read, self._distinct_words = self.report(), self.distinct_words
        self._counting = None

    def report(self) -> ReadReport:
        counting = self._counting
        return counting.report() if counting else self._read

    @property
    def distinct_words(self) -> int:
        counting = self._counting
        return counting.distinct_words if counting else self._distinct_words

    def work(self, phase: str) -> tuple[int, int | None, str]:
        """Done, total and their unit, if `phase` is one of these steps."""
        if step := self._context.step:
            progress = step()
            return progress.done, progress.total, progress.unit
        if phase == "scanning" and self._scan:
            read = self._scan.report()
        elif phase == "counting":
            read = self.report()
        else:
            read = ReadReport()
        return read.text_bytes, read.estimated_bytes, "bytes"
