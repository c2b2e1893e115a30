"""How far a job has come."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Progress:
    """What any job can say of itself. Jobs add their own fields in a subclass."""

    phase: str
    done: int = 0
    total: int | None = None
    unit: str = "bytes"
    phase_seconds: float = 0.0

    @property
    def fraction(self) -> float | None:
        return min(self.done / self.total, 1.0) if self.total else None

    @property
    def rate(self) -> float | None:
        """Units a second in this phase."""
        return self.done / self.phase_seconds if self.done and self.phase_seconds else None

    @property
    def seconds_left(self) -> float | None:
        rate = self.rate
        return max(self.total - self.done, 0) / rate if self.total and rate else None
