"""Looking inside a tokenizer: how it cuts a text, what its tokens are, and how they came to be."""

import codecs
import heapq
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice

from toktui.engine.tokenizer.library import replace_surrogates
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import _core

_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|[nrt\\])")


@dataclass(frozen=True, slots=True)
class TextToken:
    """A token in a text. The id is None for characters that the tokenizer does not have."""

    id: int | None
    data: bytes


@dataclass(frozen=True, slots=True)
class Token:
    id: int
    data: bytes
    is_special: bool = False
    frequency: int | None = None
    """How often training saw the token's two halves side by side, if that is known."""

    @property
    def is_partial(self) -> bool:
        return is_partial(self.data)


@dataclass(frozen=True)
class MergeTree:
    token: Token
    halves: tuple["MergeTree", ...] = ()
    """The trees of the token's two halves. Empty if no merge made it, or at the depth limit."""


@dataclass(frozen=True)
class Notable:
    """A few tokens that have something in common."""

    title: str
    tokens: tuple[Token, ...]


def is_partial(data: bytes) -> bool:
    """Whether some of these bytes are only part of a character."""
    return not data.isascii() and len(data.decode(errors="ignore").encode()) != len(data)


def unknown_characters(vocabulary: Vocabulary, text: str) -> list[str]:
    """The characters of `text` that can have no token, in order of appearance."""
    fallback, ranks = vocabulary.model.fallback, vocabulary.ranks
    if vocabulary.model.has_unknown_token:
        return []
    has_byte = [token in ranks for token in BYTE_TOKENS]
    if vocabulary.model.alphabet == "chars":
        has_byte = [rank is not None for rank in fallback.byte_ids] or [False] * 256
    if all(has_byte):
        return []
    is_bytewise = vocabulary.model.alphabet == "bytes"
    return [
        char
        for char in dict.fromkeys(replace_surrogates(text))
        if (is_bytewise or char.encode() not in ranks)
        and not all(has_byte[byte] for byte in char.encode())
    ]


def tokenize(vocabulary: Vocabulary, text: str) -> tuple[TextToken, ...]:
    """Tokenize a text. A character that cannot be encoded becomes a token whose id is None."""
    text = replace_surrogates(text)
    unknown = set(unknown_characters(vocabulary, text))
    if not unknown:
        return tuple(_tokenize_known(vocabulary, text))
    tokens: list[TextToken] = []
    for is_unknown, run in groupby(text, unknown.__contains__):
        if is_unknown:
            tokens += (TextToken(None, char.encode()) for char in run)
        else:
            tokens += _tokenize_known(vocabulary, "".join(run))
    return tuple(tokens)


def _tokenize_known(vocabulary: Vocabulary, text: str) -> Iterator[TextToken]:
    """Tokenize a text whose characters all have tokens.

    A user's own pattern may still fail to match some of them.
    """
    stretches = [text]
    while stretches:
        stretch = stretches.pop()
        try:
            ids = vocabulary.encoder.encode(stretch)
        except _core.TextError as error:
            if len(stretch) == 1 or error.kind == "regex":
                yield TextToken(None, stretch.encode())
                continue
            before = stretch.encode()[: error.offset].decode(errors="ignore")
            at = min(len(before), len(stretch) - 1)
            stretches += filter(None, (stretch[at + 1 :], stretch[at], stretch[:at]))
        else:
            yield from (TextToken(token_id, vocabulary.token_bytes(token_id)) for token_id in ids)


class Inspector:
    """Looks up and searches a vocabulary's tokens.

    `frequencies` gives, by id, how often training saw each merge's pair.
    """

    def __init__(self, vocabulary: Vocabulary, frequencies: Mapping[int, int] | None = None):
        self.vocabulary = vocabulary
        self._frequencies = frequencies or {}
        self._specials = {
            i: text.encode() for text, i in reversed(list(vocabulary.specials.items()))
        }
        added = {token.id: token.text.encode() for token in vocabulary.stages.always_matched}
        ordinary = {i: data for i, data in enumerate(vocabulary.tokens) if data is not None}
        self._data = dict(sorted({**added, **ordinary, **self._specials}.items()))

    @cached_property
    def ids(self) -> list[int]:
        """Every id that has a token, ascending."""
        return list(self._data)

    @cached_property
    def learned_ids(self) -> list[int]:
        """The ids of the learned tokens, which excludes the alphabet and the special tokens."""
        bytewise = self.vocabulary.model.alphabet == "bytes"
        return [
            token_id
            for token_id, data in enumerate(self.vocabulary.tokens)
            if data and len(data if bytewise else data.decode(errors="replace")) > 1
        ]

    def token(self, token_id: int) -> Token:
        """The token with this id. Raises KeyError if there is none."""
        is_special = token_id in self._specials
        return Token(token_id, self._data[token_id], is_special, self._frequencies.get(token_id))

    def specials(self) -> tuple[Token, ...]:
        return self._tokens(sorted(self._specials))

    def search(self, query: str) -> list[int]:
        """The ids of the tokens that contain `query` in any letter case, the closest first.

        A number also finds that id, and `\\n`, `\\t` and `\\xNN` also find those bytes.
        """
        if not query:
            return self.ids
        typed = query.encode(errors="replace")
        raw = _ESCAPE.sub(lambda escape: codecs.escape_decode(escape[0])[0], typed)
        needle = _fold(typed)
        found = [i for i, key in zip(self.ids, self._folded, strict=True) if needle in key]
        if raw != typed:
            found = [i for i, data in self._data.items() if raw in data] + found
        found.sort(key=lambda token_id: len(self._data[token_id]))
        first = [self.vocabulary.ranks.get(raw), self.vocabulary.ranks.get(b" " + raw)]
        with suppress(ValueError):
            first.insert(0, int(query.removeprefix("#").replace(",", "")))
        return list(dict.fromkeys([i for i in first if i is not None and i in self._data] + found))

    def tree(self, token_id: int, depth: int = 12) -> MergeTree:
        """How a token was merged, down to the alphabet or to `depth` levels."""
        halves = self.vocabulary.merges.get(token_id, ()) if depth else ()
        return MergeTree(self.token(token_id), tuple(self.tree(h, depth - 1) for h in halves))

    def built_on(self, token_id: int) -> tuple[Token, ...]:
        """The tokens that have this one as a half."""
        return self._tokens(i for i, pair in self.vocabulary.merges.items() if token_id in pair)

    def longest(self, count: int, keep: Callable[[bytes], bool] = bool) -> tuple[Token, ...]:
        ids = (token_id for token_id in self.learned_ids if keep(self._data[token_id]))
        return self._tokens(heapq.nlargest(count, ids, key=lambda i: len(self._data[i])))

    def notable(self, count: int = 8) -> tuple[Notable, ...]:
        """Groups of tokens that show what a tokenizer has learned. Empty ones are left out."""

        def first(keep: Callable[[bytes], bool]) -> tuple[Token, ...]:
            return self._tokens(islice((i for i in self.learned_ids if keep(self._data[i])), count))

        noun = self.vocabulary.model.learned_noun
        groups = (
            Notable(f"First {noun}s", first(bool)),
            Notable(f"Last {noun}s", self._tokens(self.learned_ids[: -count - 1 : -1])),
            Notable("Longest words", self.longest(count, _is_word)),
            Notable("Longest", self.longest(count)),
            Notable("Phrases", first(lambda data: sum(map(_is_word, data.split())) > 1)),
            Notable("Numbers", first(lambda data: data.strip().isdigit())),
            Notable("Whitespace", first(bytes.isspace)),
            Notable("Beyond ASCII", first(lambda data: not (data.isascii() or is_partial(data)))),
            Notable("Partial characters", first(is_partial)),
        )
        return tuple(group for group in groups if group.tokens)

    @cached_property
    def _folded(self) -> list[str]:
        return [_fold(data) for data in self._data.values()]

    def _tokens(self, ids: Iterable[int]) -> tuple[Token, ...]:
        return tuple(map(self.token, ids))


def _fold(data: bytes) -> str:
    return data.decode(errors="surrogateescape").casefold()


def _is_word(data: bytes) -> bool:
    """Whether a token is letters after an optional space, and not a repeat such as "hahaha"."""
    text = data.decode(errors="replace").removeprefix(" ")
    return text.isalpha() and len(set(text)) > min(len(text) // 4, 4)
