"""Leaf pruning, after Purason et al. (arXiv 2512.03989).

Each token is merged from two others, so the tokens form a graph. A leaf is a token from which no
other is made. Removing one leaves every other token reachable, and its uses pass to its pieces.
"""

import heapq
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from toktui.engine.tokenizer.ancestry import spell, spellings_by_id
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True)
class TokenGraph:
    pieces: dict[int, Sequence[int]]
    """For each token, the ids that replace it if it is removed. The alphabet has no entries."""
    fixed: frozenset[int]
    """The ids that stay whatever their use."""
    gaps: tuple[int, ...]
    size: int

    @classmethod
    def of(cls, vocabulary: Vocabulary, fixed: Collection[int]) -> Self:
        pieces: dict[int, Sequence[int]] = dict(vocabulary.merges)
        unmerged = {token: rank for token, rank in vocabulary.ranks.items() if rank not in pieces}
        pieces.update(_spell_unmerged(unmerged, vocabulary))
        gaps = (rank for rank, token in enumerate(spellings_by_id(vocabulary)) if token is None)
        return cls(pieces, frozenset(fixed), tuple(gaps), vocabulary.size)

    def removal_order(self, uses: Sequence[float], favoured: Collection[int] = ()) -> list[int]:
        """List the ids that can be removed: the least used leaf first, and in a tie the highest id.

        The `favoured` ids go only when no other leaf is left.
        """
        pieces, uses = self.pieces, list(uses)
        dependents = [0] * self.size
        for piece in (*self.fixed, *(piece for each in pieces.values() for piece in each)):
            dependents[piece] += 1
        leaves = [(rank in favoured, uses[rank], -rank) for rank in pieces if not dependents[rank]]
        heapq.heapify(leaves)
        order = list(reversed(self.gaps))
        while leaves:
            leaf = -heapq.heappop(leaves)[2]
            order.append(leaf)
            for piece in pieces[leaf]:
                uses[piece] += uses[leaf]
                dependents[piece] -= 1
                if not dependents[piece] and piece in pieces:
                    heapq.heappush(leaves, (piece in favoured, uses[piece], -piece))
        return order

    def smallest_size(self) -> int:
        """How many ids must stay: the alphabet, the fixed ones, and all that those are made of."""
        needed, unvisited = set(), list(self.fixed)
        while unvisited:
            if (rank := unvisited.pop()) in self.pieces and rank not in needed:
                needed.add(rank)
                unvisited += self.pieces[rank]
        return self.size - len(self.gaps) - len(self.pieces) + len(needed)

    def extra_tokens(self, order: Sequence[int], uses: Sequence[float]) -> Iterator[float]:
        """How many more tokens a text with these `uses` takes, after each removal.

        It is a little high, because the pieces of a removed token may merge with their neighbours.
        """
        uses, extra = list(uses), 0.0
        for leaf in order:
            pieces = self.pieces.get(leaf, ())
            for piece in pieces:
                uses[piece] += uses[leaf]
            extra += uses[leaf] * (len(pieces) - 1)
            yield extra


def _spell_unmerged(
    tokens: dict[bytes, int], vocabulary: Vocabulary
) -> Iterator[tuple[int, Sequence[int]]]:
    """The pieces of those tokens that no merge makes and that the tokenizer can do without.

    They are characters that can fall back to bytes, and tokens used only as whole words, or never.
    """
    byte_ids = vocabulary.model.fallback.byte_ids
    by_merging = vocabulary.with_model(whole_words=False)
    for token, rank in tokens.items():
        units = len(token if vocabulary.model.alphabet == "bytes" else token.decode())
        if units != 1:
            if (pieces := spell(token, by_merging)) != [rank]:
                yield rank, pieces
        elif len(token) > 1 and byte_ids:
            stand_ins = [found for byte in token if (found := byte_ids[byte]) is not None]
            if len(stand_ins) == len(token):
                yield rank, stand_ins
