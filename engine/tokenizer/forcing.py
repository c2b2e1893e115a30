"""Implements `--token`, which forces a text to be one token.

It adds ordinary merges that build the text, so that every library encodes it the same way.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise, repeat

from toktui.engine.base.errors import UsageError
from toktui.engine.tokenizer.cutting import cut_to_size, smallest_size, trailing_specials
from toktui.engine.tokenizer.vocabulary import Vocabulary

_FEW_PIECES = 64

Join = bytes | tuple[bytes, bytes]
"""The key of a merge: the token that it makes, or its two halves if merges are listed as pairs."""


def forced_word(vocabulary: Vocabulary, text: str) -> bytes:
    """Return `text` as a word in bytes. Raise if the tokenizer splits it into several words."""
    if text in vocabulary.named:
        raise UsageError(f"--token {text!r} is a special or added token.", "Leave it out.", "token")
    words = vocabulary.splitter.split(text)
    if len(words) != 1:
        raise UsageError(
            f"--token {text!r} cannot be one token: the pattern cuts it into {words}.",
            "Give each of those as a --token, make it a --special, or choose another --pattern.",
            "token",
        )
    return words[0].encode()


def force_tokens(
    vocabulary: Vocabulary, texts: Sequence[str], size: int, *, ascii_tokens: bool = True
) -> Vocabulary:
    """Add merges that make each text one token, dropping the last learned ones to fit `size` ids.

    The new merges come after the learned ones, so they do not change how those apply. If
    `ascii_tokens` is false, a new token may be all ASCII only if its whole text is.
    """
    words = [word for text in texts for word in _spellings(vocabulary, text)]
    kept = min(size, vocabulary.size)
    while True:
        forced = _with_words(cut_to_size(vocabulary, kept), words, ascii_tokens)
        if forced.size <= size:
            return forced
        kept -= forced.size - size
        if kept < smallest_size(vocabulary):
            cause = (
                f"A vocabulary of {size:,} has no room for the merges that lead to each --token."
            )
            raise UsageError(cause, "Make it larger, or force fewer tokens.", "token")


def _spellings(vocabulary: Vocabulary, text: str) -> Iterator[bytes]:
    """The forms in which the tokenizer meets a word, including any with a space put before it."""
    yield (word := forced_word(vocabulary, text))
    if vocabulary.stages.prefix_space != "never" and not word.startswith(b" "):
        spaced = vocabulary.splitter.split(f" {text}")
        yield from (each.encode() for each in spaced if len(spaced) == 1)


def _with_words(vocabulary: Vocabulary, words: Sequence[bytes], ascii_tokens: bool) -> Vocabulary:
    """Add the merges that make each word one token, before the special and added tokens."""
    trailing = trailing_specials(vocabulary)
    leading = {text: rank for text, rank in vocabulary.specials.items() if text not in trailing}
    added = vocabulary.stages.added
    grown = vocabulary.with_stages(
        specials=leading, added=tuple(token for token in added if token.text not in trailing)
    )
    while apart := [pieces for word in words if len(pieces := _pieces(grown, word)) > 1]:
        grown = grown.with_merges(_merges_for(apart, grown, ascii_tokens))
    grown = grown.with_specials(trailing, matched={*trailing} - {*vocabulary.specials})
    return grown.with_stages(added=tuple(replace(t, id=grown.named[t.text]) for t in added))


def _merges_for(
    apart: list[list[bytes]], vocabulary: Vocabulary, ascii_tokens: bool
) -> Iterator[tuple[int, int]]:
    """Choose merges in rounds, each of which adds one for every word that is still in pieces.

    A new merge comes after all others, so encoding reaches the same pieces as before and goes on
    from there. That spares building an encoder for each round.
    """
    ids, next_id = dict(vocabulary.ranks), vocabulary.size
    is_listed = vocabulary.model.table.listed is not None
    priorities: dict[Join, int] = {} if is_listed else dict(ids.items())
    words = [_Word(pieces, is_listed) for pieces in apart]
    while words:
        chosen = (word.next_halves(ascii_tokens) for word in words)
        by_token = {b"".join(halves): halves for halves in chosen}
        for token, (left, right) in by_token.items():
            yield ids[left], ids[right]
            ids[token] = priorities[(left, right) if is_listed else token] = next_id
            next_id += 1
        # With longest match, a new token can change how the whole word is cut, which this loop does
        # not model. So return once the words are short, and let the caller encode them again.
        if vocabulary.model.matching == "longest" and all(
            len(w.pieces) <= _FEW_PIECES for w in words
        ):
            return
        for word in words:
            word.merge(priorities)
        words = [word for word in words if word.is_apart(ids, vocabulary.model.whole_words)]


class _Word:
    """The pieces that a word is encoded to, as merges are added."""

    def __init__(self, pieces: list[bytes], is_listed: bool) -> None:
        self.pieces, self._is_listed = pieces, is_listed
        self._text, self._joins = b"".join(pieces), self._joins_of(pieces)

    def is_apart(self, tokens: Mapping[bytes, int], whole_words: bool) -> bool:
        return len(self.pieces) > 1 and not (whole_words and self._text in tokens)

    def next_halves(self, ascii_tokens: bool) -> tuple[bytes, bytes]:
        """The next pair to merge: the leftmost that keeps characters whole, or else the first."""
        pairs: Iterator[tuple[bytes, bytes]] = pairwise(self.pieces)
        if not (ascii_tokens or self._text.isascii()):
            pairs = (halves for halves in pairs if not b"".join(halves).isascii())
        first = next(pairs)
        return next((each for each in chain([first], pairs) if _is_whole(b"".join(each))), first)

    def merge(self, priorities: Mapping[Join, float]) -> None:
        """Join the two pieces whose merge comes first, until no two have one."""
        pieces, joins = self.pieces, self._joins
        while joins:
            found = list(map(priorities.get, joins, repeat(math.inf)))
            if (first := min(found)) == math.inf:
                return
            at = found.index(first)
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
            start = max(at - 1, 0)
            joins[start : at + 2] = self._joins_of(pieces[start : at + 2])

    def _joins_of(self, pieces: list[bytes]) -> list[Join]:
        return [pair if self._is_listed else b"".join(pair) for pair in pairwise(pieces)]


def _pieces(vocabulary: Vocabulary, word: bytes) -> list[bytes]:
    try:
        ids = vocabulary.encoder.encode_word(word)
    except ValueError:
        ids = []
    if not ids or any(vocabulary.ranks.get(vocabulary.token_bytes(i)) != i for i in ids):
        cause = f"--token {word.decode()!r} has a character that is not in the alphabet."
        raise UsageError(cause, "Add text that has it, or leave it out.", "token")
    return list(map(vocabulary.token_bytes, ids))


def _is_whole(token: bytes) -> bool:
    """Whether the bytes are whole characters, or the beginning of one character."""
    text = token.decode(errors="replace")
    return text.encode() == token or (text == "\ufffd" and token[0] >= 0xC0)
