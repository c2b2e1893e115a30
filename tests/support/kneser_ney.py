"""Interpolated modified Kneser-Ney of order 2, written out plainly as a reference for the core."""

import math
from collections import Counter, defaultdict

START = "start"


def discounts(counts):
    having = Counter(counts)
    fallback = [0, 0.5, 1, 1.5]
    if not (having[1] and having[2] and having[3]):
        return fallback
    scale = having[1] / (having[1] + 2 * having[2])
    found = [k - (k + 1) * scale * having[k + 1] / having[k] for k in (1, 2, 3)]
    return [0, *found] if all(0 < d <= k for k, d in enumerate(found, 1)) else fallback


def interpolate(counts, discount, token, lower):
    total = sum(counts.values())
    if not total:
        return lower
    freed = sum(discount[min(count, 3)] for count in counts.values())
    return (counts[token] - discount[min(counts[token], 3)] + freed * lower) / total


def fit(documents, vocab_size):
    """Return the probability of a token after a context, as a function."""
    following = defaultdict(Counter)
    for ids in documents:
        for context, token in zip([START, *ids], ids, strict=False):
            following[context][token] += 1
    continuations = Counter(token for after in following.values() for token in after)
    of_pairs = discounts(count for after in following.values() for count in after.values())
    of_singles = discounts(continuations.values())
    singles = [interpolate(continuations, of_singles, t, 1 / vocab_size) for t in range(vocab_size)]
    return lambda context, token: interpolate(following[context], of_pairs, token, singles[token])


def bits(fitted, scored, vocab_size):
    probability = fit(fitted, vocab_size)
    pairs = (pair for ids in scored for pair in zip([START, *ids], ids, strict=False))
    return -sum(math.log2(probability(*pair)) for pair in pairs)
