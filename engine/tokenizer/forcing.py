"""Tokens that must exist (`--token`), as ordinary merges that every library reaches."""

from collections.abc import Sequence
from itertools import pairwise

from toktui.engine.base.errors import UsageError
from toktui.engine.tokenizer.cutting import cut_to_size, smallest_size, trailing_specials
from toktui.engine.tokenizer.vocabulary import Vocabulary


def forced_word(vocabulary: Vocabulary, text: str) -> bytes:
    """The one word that `text` is to this tokenizer. No merge could join two."""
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


def force_tokens(vocabulary: Vocabulary, texts: Sequence[str], size: int) -> Vocabulary:
    """Make each text one token, within `size` ids. The merges for it replace the last ones.

    They come after all the learned merges, so they change none of those.
    """
    words = [forced_word(vocabulary, text) for text in texts]
    kept = min(size, vocabulary.size)
    while True:
        forced = _with_words(cut_to_size(vocabulary, kept), words)
        if forced.size <= size:
            return forced
        kept -= forced.size - size
        if kept < smallest_size(vocabulary):
            cause = (
                f"A vocabulary of {size:,} has no room for the merges that lead to each --token."
            )
            raise UsageError(cause, "Make it larger, or force fewer tokens.", "token")


def _with_words(vocabulary: Vocabulary, words: Sequence[bytes]) -> Vocabulary:
    """In each round, every word that is still in pieces gets one more merge."""
    trailing = trailing_specials(vocabulary)
    leading = {text: rank for text, rank in vocabulary.specials.items() if text not in trailing}
    grown = vocabulary.with_stages(specials=leading)
    while pairs := [pair for word in words if (pair := _next_pair(grown, word))]:
        by_token = {b"".join(map(grown.token_bytes, pair)): pair for pair in pairs}
        grown = grown.with_merges(by_token.values())
    return grown.with_specials(trailing)


def _next_pair(vocabulary: Vocabulary, word: bytes) -> tuple[int, int] | None:
    """The leftmost two pieces that keep characters whole. None once the word is one token."""
    try:
        ids = vocabulary.encoder.encode_word(word)
    except ValueError:
        ids = []
    if not ids or any(vocabulary.ranks.get(vocabulary.token_bytes(i)) != i for i in ids):
        cause = f"--token {word.decode()!r} has a character that is not in the alphabet."
        raise UsageError(cause, "Add text that has it, or leave it out.", "token")
    pairs = list(pairwise(ids))
    whole = [pair for pair in pairs if _is_whole(b"".join(map(vocabulary.token_bytes, pair)))]
    return next(iter(whole or pairs), None)


def _is_whole(token: bytes) -> bool:
    """Whether it is whole characters, or the beginning of one character."""
    text = token.decode(errors="replace")
    return text.encode() == token or (text == "\ufffd" and token[0] >= 0xC0)
