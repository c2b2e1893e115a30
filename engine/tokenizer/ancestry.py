"""How the ids of an extended or pruned tokenizer map to those of the one that it came from.

The base is the original tokenizer from which this one was made by extending or pruning. The lineage
is the tokenizer's record of its base, including any tokens that were pruned. A fingerprint is a
hash of the bytes that each id stands for.
"""

import hashlib
from collections.abc import Collection
from dataclasses import replace

from toktui.engine.tokenizer.lineage import Lineage
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core


def with_base_at(path: str, vocabulary: Vocabulary) -> Vocabulary:
    """Put the base's path into the lineage. A tokenizer's own file does not store that path."""
    if not (path and vocabulary.lineage):
        return vocabulary
    return replace(vocabulary, lineage=replace(vocabulary.lineage, source=path))


def with_fingerprint(vocabulary: Vocabulary) -> Vocabulary:
    """Work out the base's fingerprint, if the lineage is from a release that stored none."""
    if (lineage := vocabulary.lineage) is None or lineage.fingerprint:
        return vocabulary
    known = fingerprint(base_of(vocabulary, lineage))
    return replace(vocabulary, lineage=replace(lineage, fingerprint=known))


def without_ids(vocabulary: Vocabulary, removed: Collection[int]) -> Vocabulary:
    """Drop these ids and close the gaps. The lineage remembers those that were the base's."""
    gone = set(removed)
    kept = [old for old in range(vocabulary.size) if old not in gone]
    smaller = vocabulary.renumbered({old: new for new, old in enumerate(kept)})
    if (lineage := vocabulary.lineage) is None:
        return smaller
    tokens = dict(enumerate(vocabulary.tokens))
    dropped = {base: tokens.get(own) for own, base in enumerate(lineage.kept) if own in gone}
    dropped = dict(sorted({**lineage.dropped, **dropped}.items()))
    return replace(smaller, lineage=replace(lineage, dropped=dropped, first_new_id=0))


def base_of(vocabulary: Vocabulary, lineage: Lineage) -> Vocabulary:
    """Rebuild the base tokenizer, with each of its tokens under the id that it had there."""
    remaining = vocabulary.renumbered(dict(enumerate(lineage.kept)))
    remaining = replace(remaining, lineage=None)
    if not lineage.dropped:
        return remaining
    by_id = {**dict(enumerate(remaining.tokens)), **lineage.dropped}
    end = max(rank for rank, token in by_id.items() if token is not None) + 1
    # The order of the dropped merges is not stored, so this merges in the order of the ids.
    table = _core.TokenTable(tuple(map(by_id.get, range(end))), remaining.model.table.halves)
    return remaining.with_model(table=table)


def old_ids(vocabulary: Vocabulary, ancestor: Vocabulary) -> list[list[int]]:
    """For each id, the ancestor's ids that spell it: one, if the ancestor has the same token.

    The list is empty for an id without a token, or with a byte that the ancestor lacks.
    """
    same = {rank: ancestor.ranks.get(token) for token, rank in vocabulary.ranks.items()}
    same |= {rank: ancestor.named.get(text) for text, rank in vocabulary.named.items()}
    stand_ins = zip(
        vocabulary.model.fallback.byte_ids, ancestor.model.fallback.byte_ids, strict=False
    )
    same |= {rank: old for rank, old in stand_ins if rank is not None}
    spellings: list[list[int]] = [[] for _ in range(vocabulary.size)]
    for rank, old in same.items():
        spellings[rank] = spell(vocabulary.token_bytes(rank), ancestor) if old is None else [old]
    return spellings


def spell(token: bytes, vocabulary: Vocabulary) -> list[int]:
    """Encode `token` as one word. The list is empty if the vocabulary cannot spell it."""
    try:
        ids = vocabulary.encoder.encode_word(token)
    except ValueError:
        return []
    return [] if vocabulary.model.fallback.unknown_id in ids else ids


def spellings_by_id(vocabulary: Vocabulary) -> list[bytes | None]:
    """The bytes that each id stands for. A model's embeddings depend on nothing else."""
    spellings = [*vocabulary.tokens, *[None] * (vocabulary.size - len(vocabulary.tokens))]
    for text, rank in sorted(vocabulary.named.items()):
        spellings[rank] = text.encode()
    return spellings


def fingerprint(vocabulary: Vocabulary) -> str:
    return hashlib.sha256(ascii(spellings_by_id(vocabulary)).encode()).hexdigest()
