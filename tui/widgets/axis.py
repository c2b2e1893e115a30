"""Where values fall on a plot's axis, and which of them get a label."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    label: Callable[[float], str]
    log: bool = False
    from_zero: bool = False

    def shows(self, value: float) -> bool:
        return math.isfinite(value) and (value > 0 or not self.log)

    def over(self, values: Sequence[float]) -> "Scale":
        low, high = 0 if self.from_zero else min(values), max(values)
        if math.isclose(low, high):
            low, high = (low / 2, high * 2) if self.log else (low, high + (abs(high) or 1))
        return Scale(self, low, high)


@dataclass(frozen=True)
class Scale:
    axis: Axis
    low: float
    high: float

    def fraction(self, value: float) -> float:
        if self.axis.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[float]:
        """Round values within the scale, no more than `most` (two at the least)."""
        most = max(most, 2)
        ticks = self._decades(most) if self.axis.log else self._steps(most)
        return ticks if len(ticks) >= 2 else [self.low, self.high]

    def _decades(self, most: int) -> list[float]:
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        for digits in ((1, 2, 5), (1, 3), (1,)):
            ticks = [digit * 10.0**power for power in powers for digit in digits]
            ticks = [tick for tick in ticks if self.low <= tick <= self.high]
            if len(ticks) <= most:
                return ticks
        return ticks[:: math.ceil(len(ticks) / most)]

    def _steps(self, most: int) -> list[float]:
        least = (self.high - self.low) / most
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(digit * unit for digit in (1, 2, 5, 10, 20) if digit * unit > least)
        return [i * step for i in range(math.ceil(self.low / step), int(self.high // step) + 1)]
