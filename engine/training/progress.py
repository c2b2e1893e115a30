"""The details that a training gives to `Context.describe`, for front ends to show."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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


class Merge(NamedTuple):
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


class NewHalves:
    """The two halves of each token that a training has merged.

    A dict would hold 200 bytes for each merge, just when the core's memory is at its peak.
    """

    def __init__(self) -> None:
        self._ids, self._lefts, self._rights = array("I"), array("I"), array("I")

    def add(self, token_id: int, left: int, right: int) -> None:
        """Ids must ascend. The id is stored last, because another thread may be reading."""
        self._lefts.append(left)
        self._rights.append(right)
        self._ids.append(token_id)

    def of(self, token_id: int) -> tuple[int, ...]:
        """Empty for a token that no merge made, such as a character."""
        index = bisect_left(self._ids, token_id)
        is_merged = index < len(self._ids) and self._ids[index] == token_id
        return (self._lefts[index], self._rights[index]) if is_merged else ()

    def items(self) -> Iterator[tuple[int, tuple[int, int]]]:
        return zip(self._ids, zip(self._lefts, self._rights, strict=True), strict=True)


@dataclass(frozen=True)
class GrowingTokens:
    """A detail of a training's progress. Read it only as far as `MergeDetail.merges_done`."""

    start: Vocabulary
    tokens: Sequence[bytes]
    halves: NewHalves
    level_ends: tuple[int, ...]
    """The id at which merging within words ends, and then that for superwords, if any."""
