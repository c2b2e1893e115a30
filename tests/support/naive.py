"""BPE training with no cleverness at all: the specification that the Rust core must meet."""

from collections import Counter, defaultdict
from itertools import pairwise


def count(documents, split, word_cap=0):
    """{word's bytes: count}. `split` normalises a document, and cuts all of it into words.

    A word counts at most `word_cap` times among those that begin in the same 65,536 bytes.
    """
    counts = Counter()
    for document in documents:
        times, offset = Counter(), 0
        for word in map(str.encode, split(document)):
            times[word, offset // 65_536] += 1
            counts[word] += not word_cap or times[word, offset // 65_536] <= word_cap
            offset += len(word)
    return counts


def train(word_counts, merges, **options):
    """Learn up to `merges` from {word's bytes: count}. Returns (left id, right id, frequency)s."""
    return train_mixture([(word_counts, 1)], merges, **options)


def train_mixture(
    sources,
    merges,
    *,
    min_frequency=2,
    max_token_bytes=0,
    whole_characters=False,
    ascii_tokens=True,
):
    """The same from several (word counts, weight)s. The minimum ignores the weights."""
    words = [(list(word), n, weight) for counts, weight in sources for word, n in counts.items()]
    spelled = tokens([])
    learned = []
    while len(learned) < merges:
        # Every adjacent position counts, so "aaa" holds (a, a) twice.
        pairs, occurrences = defaultdict(int), defaultdict(int)
        for ids, times, weight in words:
            for pair in pairwise(ids):
                pairs[pair] += times * weight
                occurrences[pair] += times
        pairs = {pair: n for pair, n in pairs.items() if occurrences[pair] >= min_frequency}
        if max_token_bytes:
            sizes = {(a, b): len(spelled[a] + spelled[b]) for a, b in pairs}
            pairs = {pair: n for pair, n in pairs.items() if sizes[pair] <= max_token_bytes}
        if whole_characters:
            pairs = {(a, b): n for (a, b), n in pairs.items() if is_whole(spelled[a] + spelled[b])}
        if not ascii_tokens:  # then only the first 128 tokens are all ASCII
            pairs = {pair: n for pair, n in pairs.items() if max(pair) >= 128}

        # The highest count wins, and of equals the smallest ids.
        best = min(pairs, key=lambda pair: (-pairs[pair], pair), default=None)
        if best is None:
            break
        words = [(replace(ids, best, len(spelled)), n, weight) for ids, n, weight in words]
        spelled.append(spelled[best[0]] + spelled[best[1]])
        learned.append((*best, pairs[best]))
    return learned


def replace(ids, pair, new_id):
    """From left to right, without overlap: "aaa" becomes "aa", "a"."""
    if pair[0] not in ids or pair[1] not in ids:
        return ids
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


def force(learned, words):
    """The same number of tokens, with as many of the learned ones as leave room for `words`."""
    for kept in range(len(learned), 255, -1):
        spelled = learned[:kept]
        # In each round, a word that is still in pieces gets one more merge.
        while apart := [pieces for word in words if len(pieces := encode(word, spelled)) > 1]:
            for pieces in apart:
                joined = [left + right for left, right in pairwise(pieces)]
                token = next(filter(is_whole, joined), joined[0])
                spelled += [token] * (token not in spelled)
        if len(spelled) <= len(learned):
            return spelled
    raise ValueError("no room")


def is_whole(token):
    """Whole characters, or the beginning of one: a lead byte, and then only continuation bytes."""
    is_text = token.decode(errors="ignore").encode() == token
    return is_text or (token[0] >= 0xC0 and all(0x80 <= byte < 0xC0 for byte in token[1:]))


def encode(word, spelled):
    """Join the two neighbours that make the earliest token, until none make one."""
    pieces, known = [bytes([byte]) for byte in word], set(spelled)
    while found := [
        (spelled.index(left + right), at)
        for at, (left, right) in enumerate(pairwise(pieces))
        if left + right in known
    ]:
        rank, at = min(found)
        pieces[at : at + 2] = [spelled[rank]]
    return pieces
