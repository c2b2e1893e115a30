"""The details that a training gives to `Context.describe`, for front ends to show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from toktui.engine.recipe.recipe import Recipe
from toktui.engine.tokenizer.vocabulary import Vocabulary

ROUND = "Round"
"""How the note on each round of `--balance` begins."""


@dataclass(frozen=True)
class ExpectedPhases:
    """The phases to come, in order. A download may come first, and superwords merge twice."""

    names: tuple[str, ...] = ()


def merging_phases(recipe: Recipe, *, searched: bool = False) -> tuple[str, ...]:
    """A search merges in each of its rounds, unless it was done before the counting."""
    return ("balancing",) if recipe.balance and not searched else ("indexing", "merging")


@dataclass(frozen=True)
class BalanceDetail:
    rounds: tuple[str, ...] = ()
    """A sentence on each round of `--balance` so far. Each is also given as a note."""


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


@dataclass(frozen=True)
class GrowingTokens:
    """A detail of a training's progress. Read it only as far as `MergeDetail.merges_done`."""

    start: Vocabulary
    tokens: Sequence[bytes]
    halves: Mapping[int, tuple[int, int]]
    level_ends: tuple[int, ...]
    """The id at which merging within words ends, and then that for superwords, if any."""
