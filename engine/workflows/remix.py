"""Training again with other shares or forbidden words, from counts that are still in memory."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from toktui.engine.counting.sources import Counts
from toktui.engine.recipe.options import read_options
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.training.plan import Plan
from toktui.engine.workflows.train import Mixture, TrainJob


class RemixJob(TrainJob):
    title = "Remixing"

    def __init__(
        self,
        mixture: Mixture,
        shares: Sequence[float] | None = None,
        *,
        forbid: Sequence[str] | None = None,
        name: str | None = None,
        force: bool = False,
        save: bool = False,
    ) -> None:
        """What is not given stays as it was when the text was counted."""
        changes = read_options(Recipe, {"mix": shares, "forbid": forbid})
        recipe = replace(mixture.plan.recipe, **changes)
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
        is_remixed = self.recipe.mix != plan.recipe.mix
        if self._outputs.save and is_remixed and any(report.limited for report in counts.reports):
            self.context.warn(
                "The sample was drawn with the earlier shares, so running this recipe again "
                "would read somewhat different text."
            )
        return plan, counts, self._mixture
