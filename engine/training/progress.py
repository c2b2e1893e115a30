"""The details that a training gives to `Context.describe`, for front ends to show."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ExpectedPhases:
    """The phases to come, in order. A download may come first, and superwords merge twice."""

    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Merge:
    id: int
    left: bytes
    right: bytes
    frequency: int

    @property
    def token(self) -> bytes:
        return self.left + self.right


@dataclass(frozen=True)
class MergeDetail:
    merges_done: int = 0
    merges_total: int = 0
    latest: tuple[Merge, ...] = ()
    """The last few dozen merges, oldest first."""
    frequencies: Sequence[int] = ()
    """The frequency of each merge so far. The list keeps growing, so read only `merges_done`."""
