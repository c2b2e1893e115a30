"""`audit --token`: finds the tokens that the user named, and the words in which each is formed."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from toktui.engine.base.context import Context
from toktui.engine.base.errors import UsageError
from toktui.engine.tokenizer.inspection import tokenize
from toktui.engine.tokenizer.vocabulary import Vocabulary

_MOST_WORDS = 10
_WORDS_TRIED = 1000


def find_tokens(vocabulary: Vocabulary, wanted: Iterable[str | int], context: Context) -> list[int]:
    return list(dict.fromkeys(i for each in wanted for i in _find(vocabulary, each, context)))


def words_making(
    vocabulary: Vocabulary, token_id: int, words: Sequence[tuple[bytes, int]]
) -> tuple[tuple[str, int], ...]:
    """The most frequent of `words` in whose encoding the token is formed, finally or as a step."""
    data = vocabulary.token_bytes(token_id)
    containing = (each for each in words if data in each[0])
    making = (
        (word.decode(errors="backslashreplace"), count)
        for word, count in heapq.nlargest(_WORDS_TRIED, containing, key=lambda each: each[1])
        if token_id in _formed_in(vocabulary, word)
    )
    return tuple(islice(making, _MOST_WORDS))


def _find(vocabulary: Vocabulary, wanted: str | int, context: Context) -> list[int]:
    """Return the ids that one --token value names.

    It is tried as a token's text, with and without a leading space, and then as `#ID`. If it is
    neither, it is encoded, and all of its tokens are returned.
    """
    if isinstance(wanted, int):
        return [_checked(vocabulary, wanted)]
    data = wanted.encode(errors="surrogateescape")
    exact = (vocabulary.ranks.get(data), vocabulary.named.get(wanted))
    if found := [i for i in (*exact, vocabulary.ranks.get(b" " + data)) if i is not None]:
        return found
    if wanted.startswith("#") and wanted[1:].isdecimal():
        return [_checked(vocabulary, int(wanted[1:]))]
    pieces = [piece.id for piece in tokenize(vocabulary, wanted) if piece.id is not None]
    if not pieces:
        raise UsageError(f"--token {wanted!r} has no tokens.", "Give other text.", "token")
    context.note(f"{wanted!r} is not one token, so its {len(pieces):,} tokens are traced.")
    return pieces


def _checked(vocabulary: Vocabulary, token_id: int) -> int:
    with suppress(KeyError, OverflowError):
        vocabulary.token_bytes(token_id)
        return token_id
    remedy = f"The ids are below {vocabulary.size:,}."
    raise UsageError(f"No token has the id {token_id}.", remedy, "token")


def _formed_in(vocabulary: Vocabulary, word: bytes) -> Iterator[int]:
    try:
        pending = vocabulary.encoder.encode_word(word)
    except ValueError:  # the alphabet lacks one of its characters
        return
    while pending:
        yield (token_id := pending.pop())
        pending += vocabulary.merges.get(token_id, ())
