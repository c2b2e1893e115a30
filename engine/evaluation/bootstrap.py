"""A paired bootstrap: how much a difference between tokenizers depends on the documents chosen."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from operator import itemgetter
from random import Random

FEWEST_DOCUMENTS = 20
_MOST_BLOCKS = 200
_RESAMPLES = 1000
_SEED = 0
_STANDARD_ERRORS = 1.96  # either side of an estimate, for 95%


def blocks_of(documents: Sequence[str]) -> tuple[str, ...]:
    """Join neighbouring documents into blocks, which are the units that are resampled.

    Together the blocks equal the documents joined by newlines. Neighbours are often alike, so
    resampling them separately would overstate the evidence. Too few documents give no blocks.
    """
    blocks = ["\n".join(documents[start:end]) for start, end in _spans(len(documents))]
    return (*(f"{block}\n" for block in blocks[:-1]), *blocks[-1:])


def block_sums(by_document: Sequence[int], most: int = _MOST_BLOCKS) -> list[int]:
    """Add up a figure of each document, such as its tokens, over the blocks of `blocks_of`."""
    return [sum(by_document[start:end]) for start, end in _spans(len(by_document), most)]


def _spans(documents: int, most: int = _MOST_BLOCKS) -> list[tuple[int, int]]:
    if documents < FEWEST_DOCUMENTS:
        return []
    count = min(documents, most)
    return list(pairwise(documents * index // count for index in range(count + 1)))


def resample(counts: Mapping[str, Sequence[int]]) -> dict[str, tuple[int, ...]]:
    """Draw blocks at random many times, and give each tokenizer's total in each draw.

    `counts` has each tokenizer's tokens by block. All tokenizers get the same draws.
    """
    blocks = range(max(map(len, counts.values()), default=0))
    if not blocks:
        return {}
    random = Random(_SEED)
    draws = [itemgetter(*random.choices(blocks, k=len(blocks))) for _ in range(_RESAMPLES)]
    return {name: tuple(sum(draw(each)) for draw in draws) for name, each in counts.items() if each}


def saving(ours: float, theirs: float) -> float:
    """How many percent fewer tokens `ours` is than `theirs`. It is nanochat's "Diff %"."""
    return 100 * (theirs - ours) / (theirs or 1)


def margin(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Half the width of the 95% interval of the percentage that `ours` saves on `theirs`."""
    savings = [saving(our, their) for our, their in zip(ours, theirs, strict=True)]
    mean = math.fsum(savings) / len(savings)
    variance = math.fsum((each - mean) ** 2 for each in savings) / (len(savings) - 1)
    return _STANDARD_ERRORS * math.sqrt(variance)
