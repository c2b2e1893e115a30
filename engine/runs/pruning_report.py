"""What a pruning removed, and what that costs."""

from dataclasses import dataclass, field, fields
from typing import Any

from toktui.engine.base.tables import ReportTable, Series, Tabular, number, words
from toktui.engine.base.units import format_count, plural


@dataclass(frozen=True, kw_only=True)
class PruningReport(Tabular):
    base: str
    """The name or path of the tokenizer that was pruned."""
    base_size: int
    removed: int
    cost: float
    """How many more tokens the text takes, as a fraction: 0.003 is 0.3% more."""
    held_out: bool
    """False if some of the cost was measured on the text that chose the tokens."""
    dropped: int = 0
    """How many held-out documents were skipped, as this pruning or its base had read them."""
    tokens_before: int
    tokens_after: int
    parameters_saved: int | None
    """None unless the tokenizer came with a model's `config.json`."""
    curve: tuple[tuple[int, float], ...] = field(repr=False)
    """Pairs of a vocabulary size and its estimated cost, from the smallest size possible."""

    def record(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(PruningReport)}

    def tables(self) -> list[ReportTable]:
        labels, texts = zip(*self.facts(), strict=True)
        sizes = Series("Size", [number(size) for size, _ in self.curve])
        costs = Series("More tokens", [number(cost, ".2%") for _, cost in self.curve])
        note = "The cost at the chosen size is measured, and the others are estimates."
        return [
            ReportTable.of("Pruning", [words("", labels), words("", texts)]),
            ReportTable.of("Cost by size", [sizes, costs], [note]),
        ]

    def facts(self, *, other_sizes: bool = False) -> list[tuple[str, str]]:
        """Labels and values for a summary. `other_sizes` adds a row of costs at other sizes."""
        text = "held-out text" if self.held_out else "the text that chose them"
        change = f"{abs(self.cost):.2%} {'fewer' if self.cost < 0 else 'more'} tokens"
        counts = f"{self.tokens_before:,} to {self.tokens_after:,}"
        if self.dropped:
            counts += f"; {plural(self.dropped, 'held-out document')} dropped as seen"
        saved = f"{plural(self.removed, 'row')} of each embedding matrix"
        if self.parameters_saved is not None:
            saved = f"{format_count(self.parameters_saved)} parameters ({saved})"
        return [
            ("Removed", f"{self.removed:,} of the {self.base_size:,} ids of {self.base}"),
            ("Cost", f"{change} on {text} ({counts})"),
            *([("Other sizes", self._other_sizes())] if other_sizes else []),
            ("Saves", saved),
        ]

    def _other_sizes(self) -> str:
        """Describe the estimated cost at a quarter, a half and twice the pruned size."""
        sizes = {round((self.base_size - self.removed) * factor) for factor in (0.25, 0.5, 2)}
        points = [point for point in self.curve[:-1] if point[0] in sizes]
        return ", ".join(f"about {cost:.1%} at {size:,}" for size, cost in points)
