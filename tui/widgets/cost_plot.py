"""A plot of how many more tokens a text needs when a tokenizer is pruned to each size."""

from toktui.engine.runs.pruning_report import PruningReport
from toktui.tui.curves import VOCABULARY_SIZE
from toktui.tui.text import line, muted
from toktui.tui.widgets.axis import Axis
from toktui.tui.widgets.plot import Chart, Curve, Plot

# Sizes over this many times smaller than the pruned one are left out: they would flatten the curve.
_SMALLEST_SHOWN = 4


class CostPlot(Plot):
    def __init__(self, *, id: str) -> None:
        more_tokens = Axis(lambda cost: f"{cost * 100:+.3g}%", "more tokens", from_zero=True)
        super().__init__("What pruning costs", VOCABULARY_SIZE, more_tokens, id=id)

    def show_pruning(self, report: PruningReport) -> None:
        size = report.base_size - report.removed
        near = (point for point in report.curve if point[0] * _SMALLEST_SHOWN >= size)
        curve = Curve([(each, max(cost, 0)) for each, cost in near])
        caption = (
            line("● ", "$accent")
            + muted("measured  ")
            + line("━ ", curve.style)
            + muted("estimated")
        )
        self.show(Chart([curve], marked=(size, max(report.cost, 0))), caption)
