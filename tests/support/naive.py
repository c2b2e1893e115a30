"""BPE training with no cleverness at all: the specification that the Rust core must meet."""

from collections import Counter
from itertools import pairwise


def train(word_counts, merges, *, min_frequency=1, max_token_bytes=0):
    """Learn up to `merges` from {word's bytes: count}. Returns (left id, right id, frequency)s."""
    words = [(list(word), count) for word, count in word_counts.items()]
    lengths = [1] * 256
    learned = []
    while len(learned) < merges:
        # Every adjacent position counts, so "aaa" holds (a, a) twice.
        pairs = Counter()
        for ids, count in words:
            for left, right in pairwise(ids):
                if not max_token_bytes or lengths[left] + lengths[right] <= max_token_bytes:
                    pairs[left, right] += count

        # The highest count wins, and of equals the smallest ids.
        best = min(pairs, key=lambda pair: (-pairs[pair], pair), default=None)
        if best is None or pairs[best] < min_frequency:
            break
        words = [(replace(ids, best, len(lengths)), count) for ids, count in words]
        lengths.append(lengths[best[0]] + lengths[best[1]])
        learned.append((*best, pairs[best]))
    return learned


def replace(ids, pair, new_id):
    """From left to right, without overlap: "aaa" becomes "aa", "a"."""
    result = []
    for token in ids:
        if result and (result[-1], token) == pair:
            result[-1] = new_id
        else:
            result.append(token)
    return result


def tokens(merges):
    """Every token's bytes, by id."""
    spelled = [bytes([byte]) for byte in range(256)]
    for left, right, *_ in merges:
        spelled.append(spelled[left] + spelled[right])
    return spelled
