"""A tokenizer as a plain value: what training makes, formats store and everything else reads."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, Self

from toktui.engine.base.errors import ToktuiError
from toktui.rustbpe import _core

Alphabet = Literal["bytes", "chars"]
Matching = Literal["merges", "longest"]

BYTE_TOKENS = tuple(bytes([byte]) for byte in range(256))

_ROLES = {
    "bos": ("<|bos|>", "<|endoftext|>", "<s>", "<|begin_of_text|>"),
    "eos": ("<|eos|>", "<|endoftext|>", "<|assistant_end|>", "</s>", "<|end_of_text|>"),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Vocabulary:
    """As in tiktoken, a token's id is also its merge priority."""

    tokens: tuple[bytes | None, ...]
    """Ordinary tokens by id. None marks a gap or a special; it ends with an ordinary token."""
    pattern: str
    """The split regex itself, never its name."""
    specials: Mapping[str, int] = field(default_factory=dict)
    alphabet: Alphabet = "bytes"
    matching: Matching = "merges"
    known_merges: Mapping[int, tuple[int, int]] = field(default_factory=dict, compare=False)
    """Halves recorded by training or by a file. `merges` has them all."""
    base_size: int = field(default=0, compare=False)
    """The ids below this are those of the tokenizer that was extended."""

    def __repr__(self) -> str:
        return f"<Vocabulary of {self.size:,} ids>"

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # no caches

    @cached_property
    def size(self) -> int:
        """The highest id plus one."""
        return max(len(self.tokens), max(self.specials.values(), default=-1) + 1)

    @cached_property
    def ranks(self) -> dict[bytes, int]:
        return {token: rank for rank, token in enumerate(self.tokens) if token is not None}

    @cached_property
    def merges(self) -> dict[int, tuple[int, int]]:
        """The two halves of each token that merging can reach, by ascending id."""
        return dict(sorted({**self.known_merges, **self.encoder.merges()}.items()))

    @cached_property
    def splitter(self) -> _core.Splitter:
        return _core.Splitter(self.pattern)

    @cached_property
    def encoder(self) -> _core.Encoder:
        return _core.Encoder(
            self.tokens,
            self.splitter,
            specials=dict(self.specials),
            merges=dict(self.known_merges),
            chars=self.alphabet == "chars",
            longest_match=self.matching == "longest",
        )

    @cached_property
    def digest(self) -> str:
        """A SHA-256 of all that decides the ids, whatever file the tokenizer came from."""
        rules = (self.pattern, self.alphabet, self.matching, *sorted(self.specials.items()))
        digest = hashlib.sha256(ascii(rules).encode())
        for token in self.tokens:
            digest.update(len(token or b"").to_bytes(4, "little") + (token or b""))
        return digest.hexdigest()

    @property
    def pattern_name(self) -> str | None:
        return next((name for name, regex in _core.PATTERNS.items() if regex == self.pattern), None)

    def token_bytes(self, token_id: int) -> bytes:
        """A token's bytes, or a special's text. Raises KeyError for an unknown id."""
        return self.encoder.decode([token_id])

    def find_special(self, name: str) -> int | None:
        """The id of a special token, spelled out (`<|bos|>`) or in short (`bos`)."""
        spellings = (name, *_ROLES.get(name, ()), f"<|{name}|>", f"<{name}>")
        return next((self.specials[text] for text in spellings if text in self.specials), None)

    def special_id(self, name: str) -> int:
        token_id = self.find_special(name)
        if token_id is None:
            present = ", ".join(self.specials) or "none"
            raise ToktuiError(f"The tokenizer has no special token {name!r}.", f"It has {present}.")
        return token_id

    def with_merges(self, pairs: Iterable[tuple[int, int]]) -> Self:
        """Add a token for each pair of ids, numbered after every existing id."""
        tokens = [*self.tokens, *[None] * (self.size - len(self.tokens))]
        merges = dict(self.known_merges)
        for left, right in pairs:
            merges[len(tokens)] = (left, right)
            tokens.append((tokens[left] or b"") + (tokens[right] or b""))
        if len(tokens) == self.size:
            return self
        return replace(self, tokens=tuple(tokens), known_merges=merges)

    def with_specials(self, texts: Iterable[str]) -> Self:
        """Add the specials that are new, numbered after every existing id."""
        new = [text for text in dict.fromkeys(texts) if text not in self.specials]
        added = {text: self.size + offset for offset, text in enumerate(new)}
        return replace(self, specials={**self.specials, **added})
