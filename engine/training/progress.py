"""The details that a training gives to `Context.describe`, for front ends to show."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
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
    """The names of the phases that merge. `searched` says that `--balance` is already done."""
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


class GrowingHalves:
    """The two tokens that each merged token was joined from, by ascending id.

    They are kept in arrays, because a dict would take 200 bytes for each merge, just when the
    core's memory is at its peak.
    """

    def __init__(self, known: Mapping[int, tuple[int, int]]) -> None:
        self._ids = array("I", sorted(known))
        self._lefts = array("I", [known[token_id][0] for token_id in self._ids])
        self._rights = array("I", [known[token_id][1] for token_id in self._ids])

    def extend(self, first_id: int, lefts: Sequence[int], rights: Sequence[int]) -> None:
        """Append merges by ascending id. Ids are stored last, as another thread may be reading."""
        self._lefts.extend(lefts)
        self._rights.extend(rights)
        self._ids.extend(range(first_id, first_id + len(lefts)))

    def of(self, token_id: int) -> tuple[int, ...]:
        """A token's two halves. Empty for a token that no merge made, such as a character."""
        index = bisect_left(self._ids, token_id)
        is_merged = index < len(self._ids) and self._ids[index] == token_id
        return (self._lefts[index], self._rights[index]) if is_merged else ()

    def items(self) -> Iterator[tuple[int, tuple[int, int]]]:
        return zip(self._ids, zip(self._lefts, self._rights, strict=True), strict=True)


@dataclass(frozen=True)
class GrowingTokens:
    """The tokens that a running training has learned, in lists that it keeps appending to.

    Read only as many merges as `MergeDetail.merges_done` says.
    """

    start: Vocabulary
    tokens: Sequence[bytes]
    halves: GrowingHalves
    level_ends: tuple[int, ...]
    """The id at which merging within words ends, and then that for superwords, if any."""
