"""Where values fall on a plot's axis, and which of them get a label.

A label can stand only on a whole row or column. So the axis is stretched a little beyond its
values, until its round ticks are the same whole number of cells apart.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

_ROUNDING = 1e-9
_NARROWEST_LOG = 4
"""Values that span less than this factor get a linear axis, as a log one may lack two ticks."""
_UNUSED_SHARE = 0.15
"""The extra fraction of an axis that may be left unused, if that gives it more ticks."""


@dataclass(frozen=True)
class Axis:
    label: Callable[[float], str]
    name: str = ""
    log: bool = False
    from_zero: bool = False

    def shows(self, value: float) -> bool:
        return math.isfinite(value) and (value > 0 or not self.log)

    def over(self, values: Sequence[float], cells: int, spacing: int) -> "Scale":
        """A scale of `cells` cells for these values, with ticks about `spacing` or more apart."""
        low, high = 0 if self.from_zero else min(values), max(values)
        if math.isclose(low, high, rel_tol=1e-6):
            low, high = (low / 2, high * 2) if self.log else (low, high + (abs(high) or 1))
        if self.log and high < low * _NARROWEST_LOG:
            return replace(self, log=False).over(values, cells, spacing)
        start, end = self.straighten(low), self.straighten(high)
        steps = list(_log_steps(start, end) if self.log else _linear_steps(end - start))
        for least in (spacing, max(spacing - 1, 1)):
            fitted = (_fit(self, start, end, cells, least, *each) for each in steps)
            if scales := [scale for scale in fitted if scale and len(scale.ticks) >= 2]:
                widest = min(scale.per_cell for scale in scales) / (1 - _UNUSED_SHARE)
                return next(scale for scale in scales if scale.per_cell <= widest)
        last = max(cells - 1, 1)
        return Scale(self, start, (end - start) / last, {0: low, last: high})

    def straighten(self, value: float) -> float:
        """A value's position along the axis: its logarithm on a log axis, or else itself."""
        return math.log10(value) if self.log else value


@dataclass(frozen=True)
class Scale:
    axis: Axis
    start: float
    """The value at the middle of the first cell or, on a log axis, its logarithm."""
    per_cell: float
    ticks: dict[int, float]
    """The value at each cell that has a label."""

    def cell(self, value: float) -> float:
        return (self.axis.straighten(value) - self.start) / self.per_cell


def _linear_steps(span: float) -> Iterator[tuple[float, float]]:
    """Yield round distances between ticks, smallest first, each with the position of one tick."""
    unit = 10.0 ** math.floor(math.log10(span / 10))
    return ((digit * unit, 0.0) for digit in (1, 2, 5, 10, 20, 50, 100))


def _log_steps(start: float, end: float) -> Iterator[tuple[float, float]]:
    """Yield distances between ticks on a log axis, each with the position of one tick.

    Both are in powers of ten. Over less than two of those, factors of 2 and 4 are tried first.
    """
    if end - start < 2:
        power = math.floor(start)
        rounds = (power + math.log10(digit) for digit in (1, 2, 5, 10))
        first = next(each for each in rounds if each >= start - _ROUNDING)
        yield from ((math.log10(factor), first) for factor in (2, 4))
    yield from ((powers, 0.0) for powers in (1, 2, 3, 6))


def _fit(
    axis: Axis, start: float, end: float, cells: int, spacing: int, step: float, origin: float
) -> Scale | None:
    """The most stretched scale with a tick at `origin` and at every `step` from it, if one fits."""
    for apart in range(int((cells - 1) * step / (end - start) + _ROUNDING), spacing - 1, -1):
        per_cell = step / apart
        first = math.floor((start - origin) / per_cell + _ROUNDING)
        if (end - origin) / per_cell - first <= cells - 1 + _ROUNDING:
            places = {
                cell: origin + (first + cell) // apart * step
                for cell in range(-first % apart, cells, apart)
            }
            ticks = {cell: 10**at if axis.log else at for cell, at in places.items()}
            return Scale(axis, origin + first * per_cell, per_cell, ticks)
    return None
