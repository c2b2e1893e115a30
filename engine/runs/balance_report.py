"""The report of `--balance`, which searches for source weights that treat languages evenly.

It measures on parallel text, which says the same in every language. A language's cost is its number
of tokens there, relative to a reference language, which is usually English. The dearest language is
the one with the highest cost. A share is a source's weight in training.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toktui.engine.runs.parallel import LanguageCosts


@dataclass(frozen=True, kw_only=True)
class BalanceReport:
    text: str
    """The parallel text, as it was given."""
    rounds: int
    before: dict[str, int]
    """Each language's token count on the parallel text, with the shares before the search."""
    after: dict[str, int]
    """Each language's token count on the parallel text, with the finished tokenizer."""
    short_of_text: tuple[str, ...] = ()
    """The languages whose cost stays high, because they have too little text to scale further."""

    @property
    def costs(self) -> tuple["LanguageCosts", "LanguageCosts"]:
        """The languages' costs before and after balancing."""
        from toktui.engine.runs.parallel import LanguageCosts  # listing runs reads no sources

        return LanguageCosts(self.before), LanguageCosts(self.after)

    def headline(self) -> str:
        """The dearest language before and after, and the change for the reference language."""
        before, after = self.costs
        reference = before.reference or ""
        change = self.after[reference] / self.before[reference] - 1
        return (
            f"the dearest went from {before.worst_cost:.2f} ({before.worst_language}) to "
            f"{after.worst_cost:.2f} ({after.worst_language}), and {reference} takes "
            f"{abs(change):.1%} {'fewer' if change < 0 else 'more'} tokens"
        )

    def facts(self) -> Iterator[tuple[str, str]]:
        """Labels and values for a summary, with the languages that began dearest first."""
        before, after = self.costs
        yield "Balanced", f"in {self.rounds} rounds on {self.text}: {self.headline()}"
        yield "Gini", f"{before.gini:.3f} → {after.gini:.3f} on that text, which is now seen"
        width = max(map(len, self.before))
        for row, name in enumerate(sorted(self.before, key=self.before.__getitem__, reverse=True)):
            costs = f"{name:<{width}}  {before.costs[name]:.2f} → {after.costs[name]:.2f}"
            tokens = f"{self.after[name] / self.before[name] - 1:+.1%} tokens"
            remark = ", too little text" if name in self.short_of_text else ""
            yield "" if row else "Costs", f"{costs}  ({tokens}{remark})"

    def record(self) -> dict[str, Any]:
        """The report as JSON, for `--json`."""
        before, after = (
            {
                "tokens": each.tokens,
                "costs": each.costs,
                "worst_language": each.worst_language,
                "worst_cost": each.worst_cost,
                "gini": each.gini,
            }
            for each in self.costs
        )
        return {**vars(self), "before": before, "after": after}
