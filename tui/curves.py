"""Axes and curves that several screens draw."""

from collections.abc import Sequence
from dataclasses import replace

from textual.content import Content

from toktui.engine.runs.run import Run
from toktui.tui.text import line, muted
from toktui.tui.widgets.axis import Axis
from toktui.tui.widgets.plot import Curve

_POINTS = 160


def brief_count(count: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{suffix}"
    return f"{count:.3g}"


def brief_time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 999.5 else f"{seconds:,.0f} s"


MERGE_NUMBER = Axis(brief_count, "merge number", log=True)
FREQUENCY = Axis(brief_count, "frequency", log=True)
VOCABULARY_SIZE = Axis(brief_count, "vocabulary size", log=True)


def is_near(limit: int, peak: int) -> bool:
    """Whether a memory limit is close enough to the peak to be drawn on the plot of memory.

    A distant limit would flatten the curve.
    """
    return 0 < limit <= peak * 3


def frequency_curve(frequencies: Sequence[int], name: str = "") -> Curve:
    """Frequency against the merge's number, at steps that are even on a log axis."""
    count = len(frequencies)
    numbers = sorted({round(count ** (i / _POINTS)) for i in range(_POINTS + 1)}) if count else []
    return Curve([(number, frequencies[number - 1]) for number in numbers], name)


def with_rivals(own: Curve, rivals: Sequence[Run]) -> list[Curve]:
    """The curve `own`, then each other run's curve of merge frequencies.

    The others are dashed, so that overlapping curves both show.
    """
    curves = (frequency_curve(run.frequencies, run.name) for run in rivals)
    return [own, *(replace(c, color=i, dashed=True) for i, c in enumerate(curves, start=1))]


def legend(series: Sequence[Curve]) -> Content:
    return Content("  ").join(
        line("╍ " if each.dashed else "━ ", each.style) + muted(each.name) for each in series
    )
