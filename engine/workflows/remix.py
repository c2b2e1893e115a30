"""Training again with other shares, from counts that are still in memory."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from toktui.engine.counting.sources import Counts
from toktui.engine.training.plan import Plan
from toktui.engine.workflows.train import Mixture, TrainJob


class RemixJob(TrainJob):
    title = "Remixing"

    def __init__(
        self,
        mixture: Mixture,
        shares: Sequence[float],
        *,
        name: str | None = None,
        force: bool = False,
        save: bool = False,
    ) -> None:
        recipe = replace(mixture.plan.recipe, mix=tuple(map(float, shares)))
        super().__init__(recipe, mixture.resources, name=name, force=force, save=save)
        self._mixture = mixture
        self._merges = mixture.plan.merges
        self._gathering.adopt(mixture.counts)

    @property
    def phases(self) -> tuple[str, ...]:
        return super().phases[super().phases.index("indexing") :]

    def _count(self, copies: ExitStack) -> tuple[Plan, Counts, Mixture | None]:
        plan, counts = self._mixture.plan, self._mixture.counts
        self._guard_memory(plan)
        if self._outputs.save and any(report.limited for report in counts.reports):
            self.context.warn(
                "The sample was drawn with the earlier shares, so running this recipe again "
                "would read somewhat different text."
            )
        return plan, counts, self._mixture
