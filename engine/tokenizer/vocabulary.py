"""A tokenizer as a plain value: what training makes, formats store and everything else reads."""

import hashlib
import json
import struct
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, Self, cast

from toktui.engine.base.errors import ToktuiError
from toktui.engine.tokenizer.library import LibraryEncoder
from toktui.engine.tokenizer.lineage import Lineage
from toktui.engine.tokenizer.stages import (
    AddedToken,
    Fallback,
    Metaspace,
    ModelConfig,
    Normalization,
    PrefixSpace,
    SplitStep,
)
from toktui.rustbpe import _core

Alphabet = Literal["bytes", "chars"]
Matching = Literal["merges", "longest", "unigram", "wordpiece", "wordlevel"]

BYTE_TOKENS = tuple(bytes([byte]) for byte in range(256))

WHOLE_TEXT = r"[\s\S]+"
"""The pattern that does not split."""

_USUAL_ROLES = {
    "bos": ("<|bos|>", "<|endoftext|>", "<s>", "<|begin_of_text|>"),
    "eos": ("<|eos|>", "<|endoftext|>", "<|assistant_end|>", "</s>", "<|end_of_text|>"),
}
_MOST_SPECIALS_NAMED = 12

# The fields that decide ids and that tiktoken has no place for, with the words for each.
_STAGES = {
    "library_json": "a model that is not BPE",
    "metaspace": "SentencePiece's spaces",
    "fallback": "a fallback for unknown characters",
    "normalization": "a normaliser",
    "added": "added tokens that are matched in the text",
    "prefix_space": "a space before each text",
    "steps": "a split that is not one regex",
    "listed_merges": "merges in an order of their own",
    "whole_words": "tokens that no merge makes",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Vocabulary:
    """Text passes through added tokens, a normaliser, a split and a BPE model, in that order.

    With the defaults it is tiktoken's: one regex, and a token's id is also its merge priority.
    """

    # Added tokens
    specials: Mapping[str, int] = field(default_factory=dict)
    """Text that spells one of these stays text, unless the caller allows them."""
    added: tuple[AddedToken, ...] = ()
    """The added tokens that are not special, and those specials that have a flag set."""

    # Normaliser
    normalization: Normalization | None = None
    prefix_space: PrefixSpace = "never"
    metaspace: Metaspace | None = None
    """Set for SentencePiece's style. `tokens` then has real spaces where its files have `▁`."""

    # Split
    pattern: str
    """The split regex itself, never its name. Empty where `steps` takes its place."""
    steps: tuple[SplitStep, ...] | None = None
    """A chain of splits that no one regex equals. An empty chain is a model with no split."""

    # Model
    tokens: tuple[bytes | None, ...]
    """Ordinary tokens by id. None marks a gap or an added token; it ends with an ordinary one."""
    alphabet: Alphabet = "bytes"
    matching: Matching = "merges"
    known_merges: Mapping[int, tuple[int, int]] = field(default_factory=dict, compare=False)
    """Halves recorded by training or by a file. `merges` has them all."""
    listed_merges: tuple[tuple[int, int], ...] | None = None
    """If given, only these pairs of ids merge, and an earlier pair merges first."""
    whole_words: bool = True
    """Whether a word that is a token is used as it is, without merging."""
    fallback: Fallback = field(default_factory=Fallback)
    library_json: str | None = None
    """The `tokenizer.json` of a model that is not BPE. The `tokenizers` library runs all of it."""

    # What a model needs beside the ids. Tokenizers that differ only here are equal.
    roles: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The text of the token for each of "bos", "eos", "pad" and the like."""
    chat_template: str | None = field(default=None, compare=False)
    config: ModelConfig = field(default_factory=ModelConfig, compare=False)
    lineage: Lineage | None = field(default=None, compare=False)
    base_size: int = field(default=0, compare=False)
    """The ids below this are those of the tokenizer that was extended."""

    def __repr__(self) -> str:
        return f"<Vocabulary of {self.size:,} ids>"

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # no caches

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Vocabulary(**state)))  # an older pickle lacks the newer fields

    @cached_property
    def size(self) -> int:
        """The highest id plus one."""
        return max(len(self.tokens), max(self.named.values(), default=-1) + 1)

    @cached_property
    def ranks(self) -> dict[bytes, int]:
        """The id of each ordinary token, except those that only stand in for a byte."""
        tokens = list(self.tokens)
        for rank in self.fallback.byte_ids:
            if rank is not None and rank < len(tokens):
                tokens[rank] = None
        return {token: rank for rank, token in enumerate(tokens) if token is not None}

    @cached_property
    def always_matched(self) -> tuple[AddedToken, ...]:
        """The added tokens that are not special."""
        return tuple(token for token in self.added if token.text not in self.specials)

    @cached_property
    def named(self) -> dict[str, int]:
        """The id of each added token, special or not, by its text."""
        return {**self.specials, **{token.text: token.id for token in self.always_matched}}

    @cached_property
    def merges(self) -> dict[int, tuple[int, int]]:
        """The two halves of each token that merging can reach, by ascending id."""
        merges = {**self.known_merges, **self.encoder.merges()}
        return {rank: merges[rank] for rank in sorted(merges)}

    @cached_property
    def stages(self) -> dict[str, str]:
        """The fields that tiktoken could not express, each with words for it."""
        plain = Vocabulary(tokens=(), pattern="")
        used = [name for name in _STAGES if getattr(self, name) != getattr(plain, name)]
        return {name: _STAGES[name] for name in used if name != "added" or self.always_matched}

    @property
    def is_plain(self) -> bool:
        return not self.stages

    @property
    def runs_in_core(self) -> bool:
        return self.library_json is None

    def require_core(self, action: str) -> None:
        """Refuse a model that is not BPE. `action` is a participle, such as "extended"."""
        if not self.runs_in_core:
            raise ToktuiError(
                f"Only a BPE tokenizer can be {action}, and this is a {self.model_name} model.",
                "It works in eval, inspect and encode.",
            )

    @property
    def model_name(self) -> str:
        names = {"unigram": "Unigram", "wordpiece": "WordPiece", "wordlevel": "WordLevel"}
        return names.get(self.matching, "BPE")

    @cached_property
    def splitter(self) -> _core.Splitter:
        """For reading and counting: it cuts a document only where that changes no id."""
        if not self.runs_in_core:
            return _core.Splitter(WHOLE_TEXT)
        if self.always_matched or self.prefix_space != "never" or self.metaspace:
            return self.encoder.splitter
        return self._own_splitter

    @cached_property
    def _own_splitter(self) -> _core.Splitter:
        split = self.pattern if self.steps is None else self.steps
        if self.steps == ():  # encoding does not split, but counting still needs words
            split = _core.PATTERNS["qwen35"]
        return _core.Splitter(split, self.normalization)

    @cached_property
    def encoder(self) -> _core.Encoder:
        if self.library_json is not None:
            ordinary = (rank for rank, token in enumerate(self.tokens) if token is not None)
            stand_in = LibraryEncoder(self.library_json, (*ordinary, *self.named.values()))
            return cast(_core.Encoder, stand_in)
        return _core.Encoder(
            self.tokens,
            self._own_splitter,
            specials=dict(self.specials),
            added=self.added,
            prefix_space=self.prefix_space,
            metaspace=self.metaspace,
            unsplit=self.steps == (),
            chars=self.alphabet == "chars",
            longest_match=self.matching == "longest",
            merges=dict(self.known_merges),
            listed=self.listed_merges,
            whole_words=self.whole_words,
            byte_fallback=self.fallback.byte_ids,
            unknown=self.fallback.unknown_id,
            fuse_unknown=self.fallback.fuse_unknown,
        )

    def corpus_encoder(self, **options: Any) -> _core.CorpusEncoder:
        """`options` are those of `_core.CorpusEncoder`."""
        return _core.CorpusEncoder(self.encoder, **options)

    @cached_property
    def digest(self) -> str:
        """A SHA-256 of all that decides the ids, whatever file the tokenizer came from."""
        rules = (self.pattern, self.alphabet, self.matching, *sorted(self.specials.items()))
        digest = hashlib.sha256(ascii(rules).encode())
        tokens = [token or b"" for token in self.tokens]
        lengths = map(struct.Struct("<I").pack, map(len, tokens))
        digest.update(b"".join(map(bytes.__add__, lengths, tokens)))
        for name in self.stages:  # manifests store digests, so a plain tokenizer's must not change
            digest.update(json.dumps([name, getattr(self, name)], default=astuple).encode())
        return digest.hexdigest()

    @property
    def pattern_name(self) -> str | None:
        return next((name for name, regex in _core.PATTERNS.items() if regex == self.pattern), None)

    def token_bytes(self, token_id: int) -> bytes:
        """A token's bytes, or an added token's text. Raises KeyError for an unknown id."""
        if 0 <= token_id < len(self.tokens) and (token := self.tokens[token_id]) is not None:
            return token
        return self.encoder.decode([token_id])

    def without_prefix(self, decoded: bytes) -> bytes:
        """A decoded document, less the space that SentencePiece puts before every text."""
        is_prefixed = self.metaspace and self.prefix_space != "never"
        return decoded.removeprefix(b" ") if is_prefixed else decoded

    def find_special(self, name: str) -> int | None:
        """The id of a special token, spelled out (`<|bos|>`), in short or by its role (`bos`)."""
        if name not in self.specials and self.roles.get(name) in self.named:
            return self.named[self.roles[name]]
        spellings = (name, *_USUAL_ROLES.get(name, ()), f"<|{name}|>", f"<{name}>")
        return next((self.specials[text] for text in spellings if text in self.specials), None)

    def special_id(self, name: str) -> int:
        token_id = self.find_special(name)
        if token_id is None:
            present = ", ".join(list(self.specials)[:_MOST_SPECIALS_NAMED]) or "none"
            if (more := len(self.specials) - _MOST_SPECIALS_NAMED) > 0:
                present += f" and {more:,} more"
            raise ToktuiError(f"The tokenizer has no special token {name!r}.", f"It has {present}.")
        return token_id

    def with_merges(self, pairs: Iterable[tuple[int, int]]) -> Self:
        """Add a token for each pair of ids, numbered after every existing id."""
        tokens = [*self.tokens, *[None] * (self.size - len(self.tokens))]
        merges = {}
        for left, right in pairs:
            merges[len(tokens)] = (left, right)
            tokens.append((tokens[left] or b"") + (tokens[right] or b""))
        if not merges:
            return self
        listed = self.listed_merges
        return replace(
            self,
            tokens=tuple(tokens),
            known_merges={**self.known_merges, **merges},
            listed_merges=None if listed is None else (*listed, *merges.values()),
        )

    def with_specials(self, texts: Iterable[str]) -> Self:
        """Add the specials that are new, numbered after every existing id."""
        new = [text for text in dict.fromkeys(texts) if text not in self.named]
        added = {text: self.size + offset for offset, text in enumerate(new)}
        return replace(self, specials={**self.specials, **added})

    def with_roles(self, **roles: str) -> Self:
        """Give tokens roles, as in `eos="<|im_end|>"`. One that is new is added as a special."""
        return replace(self.with_specials(roles.values()), roles={**self.roles, **roles})

    def renumbered(self, new_ids: Mapping[int, int]) -> Self:
        """Move each id to `new_ids[id]`, and drop those left out. The lineage is the caller's."""
        moved = {new_ids[rank]: token for rank, token in enumerate(self.tokens) if rank in new_ids}
        end = max((rank for rank, token in moved.items() if token is not None), default=-1) + 1
        dropped = {token for token, rank in self.ranks.items() if rank not in new_ids}
        listed = self.listed_merges and tuple(
            (new_ids[left], new_ids[right])
            for left, right in self.listed_merges
            if left in new_ids
            and right in new_ids
            and self.token_bytes(left) + self.token_bytes(right) not in dropped
        )
        optional: Mapping[Any, int] = new_ids
        gone = {text for text, rank in self.named.items() if rank not in new_ids}
        return replace(
            self,
            tokens=tuple(map(moved.get, range(end))),
            specials={text: new_ids[i] for text, i in self.specials.items() if i in new_ids},
            added=tuple(replace(t, id=new_ids[t.id]) for t in self.added if t.id in new_ids),
            known_merges={
                new_ids[rank]: (new_ids[left], new_ids[right])
                for rank, (left, right) in self.known_merges.items()
                if rank in new_ids and left in new_ids and right in new_ids
            },
            listed_merges=listed,
            fallback=replace(
                self.fallback,
                byte_ids=tuple(map(optional.get, self.fallback.byte_ids)),
                unknown_id=optional.get(self.fallback.unknown_id),
            ),
            roles={role: text for role, text in self.roles.items() if text not in gone},
        )
