"""Converts between toktui's BPE and pieces with scores, as SentencePiece and GGUF files hold them.

A piece is a token. SentencePiece and llama.cpp, the "readers" of these files, join any two
neighbours that spell a piece: the highest score first, and of equal scores the leftmost. That is
tiktoken's rule with scores in place of ids. So each piece is only ever made from one pair, its
halves, and a list of those pairs gives the same ids. `merge_lists` explains why.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from toktui.engine.formats import merge_lists, spelling
from toktui.engine.formats.hf.writing import names_by_id
from toktui.engine.formats.parsing import DamagedError, UnsupportedError, explaining_faults
from toktui.engine.tokenizer.models import Bpe, Fallback
from toktui.engine.tokenizer.stages import Stages
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import _core

Halves = dict[int, tuple[int, int]]

FROM_THE_MODEL_FILE = "start from the model's tokenizer.model, if it has one"
"""The advice to give if a `tokenizer.json` treats spaces in a way that these files cannot."""


class Kind(IntEnum):
    """The type of a piece. SentencePiece and GGUF use the same numbers."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


@dataclass(frozen=True)
class Pieces:
    """The text, score and kind of each id."""

    texts: Sequence[str]
    scores: Sequence[float]
    kinds: Sequence[int]

    def ids_of(self, *kinds: Kind) -> dict[str, int]:
        """The id of each piece of these kinds, by its text."""
        wanted = set(map(int, kinds))
        return {self.texts[i]: i for i, kind in enumerate(self.kinds) if kind in wanted}

    @property
    def fallback(self) -> Fallback:
        byte_ids = self.ids_of(Kind.BYTE)
        unknown_id = min(self.ids_of(Kind.UNKNOWN).values(), default=None)
        return Fallback(
            tuple(map(byte_ids.get, spelling.BYTE_NAMES)) if byte_ids else (),
            unknown_id,
            fuse_unknown=unknown_id is not None,
        )


def to_model(pieces: Pieces, path: Path) -> Bpe:
    """The model that gives the ids of these pieces. Added tokens are left to the caller."""
    normal = pieces.ids_of(Kind.NORMAL)
    if any(map(math.isnan, pieces.scores)):
        raise DamagedError(path, "the score of a piece is not a number")
    if feature := _unusual_piece(pieces, normal):
        raise UnsupportedError(path, feature)
    tokens: list[bytes | None] = [None] * len(pieces.texts)
    for text, rank in normal.items():
        tokens[rank] = spelling.unmark_spaces(text)
    with explaining_faults(path):
        halves = _merges(tokens, pieces.scores)
    if tie := next(_ties_that_matter(halves, pieces), None):
        first, second = (pieces.texts[rank] for rank in tie)
        feature = f"overlapping pieces with equal scores ({first[:40]!r}, {second[:40]!r})"
        raise UnsupportedError(path, feature)
    fallback = pieces.fallback
    for byte_id, token in zip(fallback.byte_ids, BYTE_TOKENS, strict=False):
        if byte_id is not None:
            tokens[byte_id] = token
    while tokens and tokens[-1] is None:
        tokens.pop()
    table = _core.TokenTable(tokens, listed=list(halves.values()))
    return Bpe(table, "chars", whole_words=False, fallback=fallback)


def _unusual_piece(pieces: Pieces, normal: Mapping[str, int]) -> str | None:
    """Describe a piece that toktui cannot treat as SentencePiece does, if there is one."""
    characters = set("".join(normal))
    if " " in characters:
        return f"a piece with a bare space in it ({next(t for t in normal if ' ' in t)[:40]!r})"

    def can_be_made(text: str, cut: int) -> bool:
        return all(len(half) == 1 or half in normal for half in (text[:cut], text[cut:]))

    # SentencePiece merges through an unused piece, and takes it apart if it is left at the end.
    lengths = {1, *map(len, normal)}
    for text in pieces.ids_of(Kind.UNUSED):
        cuts = (cut for cut in lengths if len(text) - cut in lengths)
        if len(text) == 1 or any(can_be_made(text, cut) for cut in cuts):
            return f"an unused piece that merging can reach ({text[:40]!r})"
    missing = characters - normal.keys() - pieces.ids_of(Kind.USER_DEFINED).keys()
    for text in normal if missing else ():
        if (text[0] in missing and can_be_made(text, 1)) or (
            text[-1] in missing and can_be_made(text, -1)
        ):
            return f"a piece made of a character that is not a piece ({text[:40]!r})"
    return None


def _merges(tokens: Sequence[bytes | None], scores: Sequence[float]) -> Halves:
    """The halves of each token that merging can reach, in the order of merging.

    Among tokens of equal score, SentencePiece merges the leftmost pair, and here the longest token
    goes first. The two agree where one character is repeated, as in Llama's tokens of spaces.
    """
    order = [rank for rank, token in enumerate(tokens) if token]
    order.sort(key=lambda rank: -len(tokens[rank] or b""))
    order.sort(key=scores.__getitem__, reverse=True)
    by_score = Bpe(_core.TokenTable([tokens[rank] for rank in order]), "chars")
    merges = by_score.encoder(Stages(pattern=_core.PATTERNS["gpt2"])).merges()
    return {order[i]: (order[left], order[right]) for i, (left, right) in sorted(merges.items())}


def _ties_that_matter(halves: Halves, pieces: Pieces) -> Iterator[tuple[int, int]]:
    """Yield pairs of token ids whose merges have no fixed order, because of equal scores.

    Such merges are applied leftmost first, which a list of merges cannot express.

    The order of merges with equal scores matters only if two of them want the same token, or if one
    makes a half of a merge that does not come after them all.
    """
    scores, groups = pieces.scores, defaultdict(list)
    for rank in halves:
        groups[scores[rank]].append(rank)
    tied: set[int] = set()
    for group in groups.values():
        if len(group) > 1 and len(set("".join(pieces.texts[rank] for rank in group))) > 1:
            tied.update(group)
    by_left_half = defaultdict(list)
    for rank in tied:
        by_left_half[scores[rank], halves[rank][0]].append(rank)
    for rank, (left, right) in halves.items() if tied else ():
        rivals = by_left_half.get((scores[rank], right), ()) if rank in tied else ()
        yield from ((rank, rival) for rival in rivals if rival != rank)
        yield from ((i, rank) for i in (left, right) if i in tied and scores[rank] >= scores[i])


def from_vocabulary(vocabulary: Vocabulary) -> Pieces:
    """The pieces of a tokenizer in SentencePiece's style. No two merges have the same score."""
    merges = vocabulary.encoder.merges()
    order = sorted(merges)
    if (listed := vocabulary.model.table.listed) is not None:
        place = {pair: index for index, pair in enumerate(listed)}
        order.sort(key=lambda rank: place[merges[rank]])
    order += [rank for rank in sorted(vocabulary.ranks.values()) if rank not in merges]
    scores = [0.0] * vocabulary.size
    for index, rank in enumerate(order):
        scores[rank] = float(-index)
    texts, kinds = texts_and_kinds(vocabulary)
    return Pieces(texts, scores, kinds)


def texts_and_kinds(vocabulary: Vocabulary) -> tuple[list[str], list[Kind]]:
    """The spelling and the kind of each id, for a byte-level tokenizer too."""
    fallback = vocabulary.model.fallback
    texts = [f"[PAD{rank}]" for rank in range(vocabulary.size)]  # llama.cpp's name for a gap
    kinds = [Kind.UNUSED] * vocabulary.size
    for rank, text in spelling.spell_tokens(vocabulary).items():
        texts[rank], kinds[rank] = text, Kind.NORMAL
    for rank in (rank for rank in fallback.byte_ids if rank is not None):
        kinds[rank] = Kind.BYTE
    for rank, text in names_by_id(vocabulary).items():
        texts[rank] = text
        kinds[rank] = Kind.CONTROL if text in vocabulary.specials else Kind.USER_DEFINED
    if fallback.unknown_id is not None and vocabulary.stages.metaspace:
        kinds[fallback.unknown_id] = Kind.UNKNOWN
    return texts, kinds


def obstacle(vocabulary: Vocabulary) -> str | None:
    """Why this tokenizer cannot be written as SentencePiece's scored pieces, or None if it can."""
    if None in vocabulary.model.fallback.byte_ids:
        return "its readers fall back to all 256 bytes, and this tokenizer has only some"
    if clash := merge_lists.spelling_clash(vocabulary):
        return clash
    for rank in vocabulary.encoder.merges() if vocabulary.stages.steps else ():
        text = vocabulary.token_bytes(rank).decode()
        if len(vocabulary.stages.splitter.split(text)) > 1:
            return f"its readers do not split text, and would make {text!r} across a split"
    if unreachable := vocabulary.encoder.unreachable():
        ranks = set(vocabulary.ranks.values())
        tokens = [token if i in ranks else None for i, token in enumerate(vocabulary.tokens)]
        theirs = _merges(tokens, from_vocabulary(vocabulary).scores)
        for rank in unreachable:
            if rank in theirs or vocabulary.model.whole_words:
                text = vocabulary.token_bytes(rank).decode()
                return f"no merge makes {text!r}, and its readers would treat it differently"
    return None


def obstacle_at_leading_space(stages: Stages, reader: str) -> str | None:
    """Why the program `reader` cannot add a leading space as this tokenizer does, or None.

    The program puts a space before every text or before none, even if a text begins with a space.
    """
    if stages.prefix_space not in ("first", "missing"):
        return None
    return (
        f"{reader} adds a space even to a text that begins with one, and this tokenizer does not "
        f"({FROM_THE_MODEL_FILE})"
    )
