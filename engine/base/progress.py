"""How far a job has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from toktui.engine.base.units import format_amount, format_count, format_duration

Detail = TypeVar("Detail")

# A rate in whole units a second is too coarse to be useful below this.
_SLOWEST_RATE = 10


@dataclass(frozen=True, kw_only=True)
class Progress:
    """A job's phase, and how much of that phase is done."""

    phase: str
    done: int = 0
    total: int | None = None
    unit: str = "bytes"
    earlier: int = 0
    """How much of `done` an earlier run did. It does not count towards the rate."""
    phase_seconds: float = 0.0
    details: Mapping[type, Any] = field(default_factory=dict)
    """The details given to `Context.describe`, such as the latest merges, keyed by their class."""

    def detail(self, kind: type[Detail]) -> Detail | None:
        return self.details.get(kind)

    @property
    def fraction(self) -> float | None:
        return min(self.done / self.total, 1.0) if self.total else None

    @property
    def rate(self) -> float | None:
        """Units a second in this phase."""
        new = self.done - self.earlier
        return new / self.phase_seconds if new > 0 and self.phase_seconds else None

    @property
    def seconds_left(self) -> float | None:
        rate = self.rate
        return max(self.total - self.done, 0) / rate if self.total and rate else None

    def measures(self) -> list[str]:
        """How much is done, how fast, and how long the rest will take, as far as each is known."""
        if not self.done:
            return []
        unit = self.unit
        done = format_amount(self.done, unit)
        if self.total:
            figure = done if unit == "bytes" else format_count(self.done)
            done = f"{figure} of {format_amount(self.total, unit)}"
        if not self.rate or self.phase_seconds < 0.2:  # too early to tell
            return [done]
        left = [f"{format_duration(self.seconds_left)} left"] if self.seconds_left else []
        if unit != "bytes" and self.rate < _SLOWEST_RATE:
            return [done, *left]
        return [done, f"{format_amount(self.rate, unit)}/s", *left]
