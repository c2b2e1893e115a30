"""Tokenizers given as a vocabulary of spellings and a list of merges.

Their readers join only the listed pairs, in the list's order. tiktoken joins any two neighbours
that spell a token, lowest id first. Yet two neighbours can spell a token in only one way, the way
that encoding the token's own bytes ends. So the rules agree on every text exactly when the list
has those pairs in the order of their ids; any other pair in it is never met. Such a list is
dropped on reading, which leaves a tokenizer that every format can hold.
"""

import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

from toktui.engine.formats import spelling
from toktui.engine.formats.base import DamagedError, UnsupportedError, checked, tokens_by_id
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary

Pair = Sequence[str]
IdPair = tuple[int, int]


class Merges(NamedTuple):
    """In columns, so that hundreds of thousands are read without a loop in Python."""

    lefts: list[str]
    rights: list[str]
    joined: list[str]


def spell(vocabulary: Vocabulary) -> tuple[dict[str, int], list[Pair]]:
    """The ordinary tokens and the merges."""
    texts = spelling.spell_tokens(vocabulary)
    listed = vocabulary.listed_merges
    pairs = vocabulary.merges.values() if listed is None else listed
    merges: list[Pair] = [(texts[left], texts[right]) for left, right in pairs]
    return {text: rank for rank, text in texts.items()}, merges


def in_order(*tables: Mapping[str, int]) -> dict[str, int]:
    entries = chain.from_iterable(table.items() for table in tables)
    return dict(sorted(entries, key=lambda entry: entry[1]))


def spelling_clash(vocabulary: Vocabulary) -> str | None:
    for text, token in _added_as_tokens(vocabulary, vocabulary.named):
        if vocabulary.ranks.get(token, vocabulary.named[text]) != vocabulary.named[text]:
            return f"it has one id for each spelling, and {text!r} is also an ordinary token"
    return None


def special_may_be_a_word(vocabulary: Vocabulary) -> bool:
    tokens = _added_as_tokens(vocabulary, vocabulary.specials)
    return any(_may_be_a_word(token, vocabulary) for _, token in tokens)


def _added_as_tokens(vocabulary: Vocabulary, texts: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Each text, and the bytes that it would stand for among the ordinary tokens."""
    for text in texts:
        if not vocabulary.metaspace:
            with suppress(UnicodeEncodeError):
                yield text, spelling.to_bytes(text)
        elif " " not in text:
            yield text, spelling.unmark_spaces(text)


def unreachable_token(vocabulary: Vocabulary) -> bytes | None:
    """A token that no merge makes, but that would be used for a word equal to it."""
    for rank in vocabulary.encoder.unreachable():
        token = vocabulary.token_bytes(rank)
        if rank not in vocabulary.known_merges and _may_be_a_word(token, vocabulary):
            return token
    return None


def _may_be_a_word(token: bytes, vocabulary: Vocabulary) -> bool:
    if vocabulary.steps is not None:  # a later step may cut what an earlier one saw whole
        return True
    try:
        return len(vocabulary.splitter.split(token.decode())) == 1
    except ValueError:  # part of a character, or text that the pattern does not match
        return False


def parse_merges(entries: object, path: Path) -> Merges:
    """Each entry is `"left right"`, or each is `[left, right]`."""
    if not isinstance(entries, list):
        raise DamagedError(path, "it has no list of merges")
    kinds, halves = set(map(type, entries)), []
    if kinds == {str} and set(map(str.count, entries, repeat(" "))) == {1}:
        halves = " ".join(entries).split(" ")
    elif kinds == {list} and set(map(len, entries)) == {2}:
        halves = list(chain.from_iterable(entries))
    if entries and set(map(type, halves)) != {str}:
        faulty = (n for n, entry in enumerate(entries, 1) if not _is_like(entry, entries[0]))
        raise DamagedError(path, f"merge {next(faulty)} is not a pair of tokens")
    lefts, rights = halves[::2], halves[1::2]
    return Merges(lefts, rights, list(map(operator.add, lefts, rights)))


def _is_like(entry: object, first: object) -> bool:
    if isinstance(entry, str):
        return isinstance(first, str) and entry.count(" ") == 1
    return type(entry) is type(first) is list and list(map(type, entry)) == [str, str]


def build(frame: Vocabulary, vocab: Mapping[str, int], merges: Merges, path: Path) -> Vocabulary:
    """Give the tokens and merges of a file to `frame`, which has all of its other stages."""
    listed, made = _merge_ids(merges, vocab, path)
    specials = set(frame.specials.values())
    if not specials.isdisjoint(made):  # text that spells a special token stays text
        listed = [pair for pair, rank in zip(listed, made, strict=True) if rank not in specials]
    halves = set(chain.from_iterable(listed))
    for text, rank in frame.specials.items():
        if rank in halves:
            raise UnsupportedError(path, f"a merge that involves the special token {text!r}")
    ordinary, merged = dict(vocab), halves.union(made)
    for text, rank in frame.named.items():
        if rank in specials or not (rank in merged or len(text) == 1):
            ordinary.pop(text, None)
    vocabulary = replace(frame, tokens=_tokens(frame, ordinary, path))
    if not frame.metaspace:
        by_ids = checked(replace(vocabulary, whole_words=True), path)
        if by_ids.encoder.merges_as(listed):
            is_same = frame.whole_words or unreachable_token(by_ids) is None
            return by_ids if is_same else vocabulary
    last_of_each = reversed(dict.fromkeys(reversed(listed)))  # as in tokenizers, the last counts
    return checked(replace(vocabulary, listed_merges=tuple(last_of_each)), path)


def _merge_ids(
    merges: Merges, vocab: Mapping[str, int], path: Path
) -> tuple[list[IdPair], list[int]]:
    """The halves of each merge, and the token that it makes."""
    try:
        lefts, rights, made = (list(map(vocab.__getitem__, texts)) for texts in merges)
        return list(zip(lefts, rights, strict=True)), made
    except KeyError as error:
        fault = f"a merge needs {error.args[0]!r}, which is not in the vocabulary"
        raise DamagedError(path, fault) from None


def _tokens(frame: Vocabulary, ordinary: dict[str, int], path: Path) -> tuple[bytes | None, ...]:
    for text in [text for text in ordinary if " " in text]:
        if not spelling.is_placeholder(text):
            raise UnsupportedError(path, f"a token with a bare space in it ({text!r})")
        del ordinary[text]
    if frame.metaspace:
        stand_ins = dict(zip(frame.fallback.byte_ids, BYTE_TOKENS, strict=False))
        tokens = [stand_ins.get(i) or spelling.unmark_spaces(text) for text, i in ordinary.items()]
    else:
        try:
            tokens = spelling.all_to_bytes(ordinary)
        except UnicodeEncodeError as error:
            raise UnsupportedError(path, "tokens that are not byte-level") from error
    return tokens_by_id(zip(tokens, ordinary.values(), strict=True), path)
