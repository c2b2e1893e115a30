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
    """The units to resample: runs of neighbouring documents, which add up to the joined text.

    Neighbours are often alike, so resampling them together does not overstate the evidence. Too
    few documents give no blocks.
    """
    if len(documents) < FEWEST_DOCUMENTS:
        return ()
    count = min(len(documents), _MOST_BLOCKS)
    edges = [len(documents) * index // count for index in range(count + 1)]
    *blocks, last = ("\n".join(documents[start:end]) for start, end in pairwise(edges))
    return (*(f"{block}\n" for block in blocks), last)


def resample(counts: Mapping[str, Sequence[int]]) -> dict[str, tuple[int, ...]]:
    """Each tokenizer's total over the same random draws of blocks, from its count for each."""
    blocks = range(max(map(len, counts.values()), default=0))
    if not blocks:
        return {}
    random = Random(_SEED)
    draws = [itemgetter(*random.choices(blocks, k=len(blocks))) for _ in range(_RESAMPLES)]
    return {name: tuple(sum(draw(each)) for draw in draws) for name, each in counts.items() if each}


def margin(ours: Sequence[int], theirs: Sequence[int]) -> float:
    """Half the width of the 95% interval of the percentage that `ours` saves on `theirs`."""
    savings = [100 * (their - our) / (their or 1) for our, their in zip(ours, theirs, strict=True)]
    mean = math.fsum(savings) / len(savings)
    variance = math.fsum((saving - mean) ** 2 for saving in savings) / (len(savings) - 1)
    return _STANDARD_ERRORS * math.sqrt(variance)
