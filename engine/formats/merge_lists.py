"""Tokenizers given as a vocabulary and a list of merges, in GPT-2's spelling.

Their readers join only the listed pairs, in the list's order. tiktoken and toktui join any two
neighbours that spell a token, lowest id first. Yet two neighbours can spell a token in only one
way, the way that encoding the token's own bytes ends. So the rules agree on every text exactly
when the list has those pairs in the order of their ids; any other pair in it is never met.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from toktui.engine.formats.base import DamagedError, UnsupportedError, checked, tokens_by_id
from toktui.engine.formats.byte_level import spell_tokens, to_bytes, to_text
from toktui.engine.tokenizer.vocabulary import Vocabulary

Pair = tuple[str, str]


def spell(vocabulary: Vocabulary) -> tuple[dict[str, int], list[Pair]]:
    """The ordinary tokens and the merges."""
    texts = spell_tokens(vocabulary)
    merges = [(texts[left], texts[right]) for left, right in vocabulary.merges.values()]
    return {text: rank for rank, text in texts.items()}, merges


def with_specials(vocab: Mapping[str, int], specials: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted({**vocab, **specials}.items(), key=lambda entry: entry[1]))


def spelling_clash(vocabulary: Vocabulary) -> str | None:
    for special, token in _specials_as_tokens(vocabulary):
        if token in vocabulary.ranks:
            return f"it has one id for each spelling, and {special!r} is also an ordinary token"
    return None


def special_may_be_a_word(vocabulary: Vocabulary) -> bool:
    return any(_may_be_a_word(token, vocabulary) for _, token in _specials_as_tokens(vocabulary))


def _specials_as_tokens(vocabulary: Vocabulary) -> Iterator[tuple[str, bytes]]:
    """Each special, and the bytes that its text would stand for among the ordinary tokens."""
    for special in vocabulary.specials:
        with suppress(UnicodeEncodeError):
            yield special, to_bytes(special)


def unreachable_token(vocabulary: Vocabulary) -> bytes | None:
    """A token that no merge makes, but that tiktoken would use for a word equal to it."""
    for token, rank in vocabulary.ranks.items():
        if len(token) > 1 and rank not in vocabulary.merges and _may_be_a_word(token, vocabulary):
            return token
    return None


def _may_be_a_word(token: bytes, vocabulary: Vocabulary) -> bool:
    try:
        return len(vocabulary.splitter.split(token.decode())) == 1
    except ValueError:  # part of a character, or text that the pattern does not match
        return False


def parse_merges(entries: object, path: Path) -> list[Pair]:
    """Each entry is `"left right"` or `[left, right]`."""
    if not isinstance(entries, list):
        raise DamagedError(path, "it has no list of merges")
    pairs = []
    for number, entry in enumerate(entries, 1):
        match entry.split(" ") if isinstance(entry, str) else entry:
            case [str(left), str(right)]:
                pairs.append((left, right))
            case _:
                raise DamagedError(path, f"merge {number} is not a pair of tokens")
    return pairs


def build(
    vocab: Mapping[str, int],
    merges: Sequence[Pair],
    *,
    specials: Mapping[str, int],
    pattern: str,
    whole_words: bool,
    path: Path,
) -> Vocabulary:
    """`whole_words`: whether a word that is a token is used without merging."""
    ordinary = {text: rank for text, rank in vocab.items() if text not in specials}
    try:
        ranks = [(to_bytes(text), rank) for text, rank in ordinary.items()]
    except UnicodeEncodeError as error:
        raise UnsupportedError(path, "tokens that are not byte-level") from error
    vocabulary = Vocabulary(tokens=tokens_by_id(ranks, path), pattern=pattern, specials=specials)
    checked(vocabulary, path)
    _check_merges(vocabulary, _merge_ids(merges, ordinary, specials, path), path)
    if not whole_words and (token := unreachable_token(vocabulary)):
        raise UnsupportedError(path, f"a token that no merge makes ({to_text(token)!r})")
    return vocabulary


def _merge_ids(
    merges: Sequence[Pair], ordinary: Mapping[str, int], specials: Mapping[str, int], path: Path
) -> list[tuple[int, int]]:
    for left, right in merges:
        for text in (left, right, left + right):
            if text in ordinary:
                continue
            if text in specials:
                raise UnsupportedError(path, f"a merge that involves the special token {text!r}")
            raise DamagedError(path, f"a merge needs {text!r}, which is not in the vocabulary")
    return [(ordinary[left], ordinary[right]) for left, right in merges]


def _check_merges(vocabulary: Vocabulary, listed: Sequence[tuple[int, int]], path: Path) -> None:
    positions = {pair: position for position, pair in enumerate(listed)}
    previous = -1
    for rank, pair in vocabulary.merges.items():
        position = positions.get(pair, -1)
        if position <= previous:
            token = f"token {rank}, {to_text(vocabulary.token_bytes(rank))!r}"
            raise UnsupportedError(
                path, f"merges that do not follow the order of its ids ({token})"
            )
        previous = position
