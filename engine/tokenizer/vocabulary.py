"""`Vocabulary`: a whole tokenizer as an immutable value, whatever file it came from.

Ordinary tokens are those that the model, such as BPE, produces. Added tokens are found by their
text before the model runs. A special token is an added token that is matched only if the caller
allows it. A role is the job that a special token has for a model, such as bos, eos or pad.
"""

import hashlib
import json
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from toktui.engine.base.errors import ToktuiError
from toktui.engine.tokenizer.lineage import Lineage
from toktui.engine.tokenizer.models import Bpe, Fallback, Model
from toktui.engine.tokenizer.stages import AddedToken, PickledWithoutCaches, Stages
from toktui.rustbpe import _core

BYTE_TOKENS = tuple(bytes([byte]) for byte in range(256))

_USUAL_ROLES = {
    "bos": ("<|bos|>", "<|endoftext|>", "<s>", "<|begin_of_text|>"),
    "eos": ("<|eos|>", "<|endoftext|>", "<|assistant_end|>", "</s>", "<|end_of_text|>"),
}
_MOST_SPECIALS_NAMED = 12

# The features that affect ids and that tiktoken lacks, each with a description for messages. The
# names and their order go into `Vocabulary.digest`, which is stored, so they must not change.
_BEYOND_TIKTOKEN = {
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


@dataclass(frozen=True)
class ModelConfig:
    """What a language model's files say beyond the ids, kept so that exports can write it back.

    The ids in here go stale when tokens are renumbered, so the writer looks each up by its text.
    """

    components: Mapping[str, Any] = field(default_factory=dict)
    """`tokenizer.json` without its tokens and merges: post-processor, decoder and so on."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """`tokenizer_config.json` without its added tokens and its chat template."""
    added_in_vocab: tuple[str, ...] = ()
    """The added tokens that the file also listed among the ordinary ones."""
    token_texts: tuple[str, ...] = ()
    """The tokens that the components and settings name, and that must therefore stay."""


@dataclass(frozen=True, repr=False)
class Vocabulary(PickledWithoutCaches):
    """A tokenizer. Its stages turn a text into words, and its model turns each word into ids."""

    stages: Stages
    model: Model = field(default_factory=Bpe)

    # The fields below do not affect the ids, and are ignored when tokenizers are compared.
    roles: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The text of the token for each of "bos", "eos", "pad" and the like."""
    chat_template: str | None = field(default=None, compare=False)
    config: ModelConfig = field(default_factory=ModelConfig, compare=False)

    lineage: Lineage | None = field(default=None, compare=False)
    """Where the tokenizer came from, if it was made by extending or pruning another."""

    @classmethod
    def plain(
        cls, tokens: Sequence[bytes | None], pattern: str, specials: Mapping[str, int] | None = None
    ) -> Self:
        """A tokenizer like tiktoken's: one regex, and bytes that merge lowest id first."""
        return cls(Stages(pattern=pattern, specials=specials or {}), Bpe(_core.TokenTable(tokens)))

    def __repr__(self) -> str:
        return f"<Vocabulary of {self.size:,} ids>"

    @property
    def tokens(self) -> tuple[bytes | None, ...]:
        """Ordinary tokens by id. None marks a gap or an added token; the last is never None."""
        return self.model.table.tokens

    @property
    def ranks(self) -> dict[bytes, int]:
        """The id of each ordinary token by its bytes, without fallback tokens such as `<0x41>`."""
        return self.model.ranks

    @property
    def specials(self) -> Mapping[str, int]:
        return self.stages.specials

    @property
    def named(self) -> dict[str, int]:
        """The id of each added token, special or not, by its text."""
        return self.stages.named

    @property
    def pattern(self) -> str:
        return self.stages.pattern

    @property
    def pattern_name(self) -> str | None:
        return next((name for name, regex in _core.PATTERNS.items() if regex == self.pattern), None)

    @cached_property
    def size(self) -> int:
        """The highest id plus one."""
        return max(len(self.model.table), max(self.named.values(), default=-1) + 1)

    @cached_property
    def merges(self) -> dict[int, tuple[int, int]]:
        """The two halves of each token that merging can reach, by ascending id."""
        merges = {**self.model.table.halves, **self.encoder.merges()}
        return {rank: merges[rank] for rank in sorted(merges)}

    @cached_property
    def encoder(self) -> _core.Encoder:
        return self.model.encoder(self.stages)

    @cached_property
    def splitter(self) -> _core.Splitter:
        """The splitter for reading a corpus. It cuts a document only where no id changes."""
        return self.model.splitter(self.stages, lambda: self.encoder)

    def corpus_encoder(self, **options: Any) -> _core.CorpusEncoder:
        """An encoder for batches of documents. `options` are those of `_core.CorpusEncoder`."""
        return self.model.corpus_encoder(self.encoder, **options)

    def require_bpe(self, action: str) -> None:
        """Refuse a model that is not BPE. `action` is a participle, such as "extended"."""
        if not self.model.is_bpe:
            raise ToktuiError(
                f"Only a BPE tokenizer can be {action}, and this is a {self.model.name} model.",
                "It works in eval, inspect and encode.",
            )

    @property
    def is_plain(self) -> bool:
        """Whether a pattern, tokens and specials describe the whole tokenizer, as in tiktoken."""
        return not self._extras

    @property
    def beyond_tiktoken(self) -> dict[str, str]:
        """The tokenizer's features that tiktoken lacks, each with a description for messages."""
        return {name: _BEYOND_TIKTOKEN[name] for name in self._extras}

    @cached_property
    def _extras(self) -> dict[str, Any]:
        """The value of each name in `_BEYOND_TIKTOKEN` that is in use."""
        stages, model = self.stages, self.model
        values = {
            "library_json": model.sentencepiece or model.tokenizer_json or None,
            "metaspace": stages.metaspace,
            "fallback": model.fallback if model.fallback != Fallback() else None,
            "normalization": stages.normalization,
            "added": stages.added if stages.always_matched else None,
            "prefix_space": stages.prefix_space if stages.prefix_space != "never" else None,
            "steps": stages.steps,
            "listed_merges": model.table.listed,
            "whole_words": None if model.whole_words else False,
        }
        return {name: values[name] for name in _BEYOND_TIKTOKEN if values[name] is not None}

    @cached_property
    def digest(self) -> str:
        """A SHA-256 of all that decides the ids, whatever file the tokenizer came from."""
        model = self.model
        rules = (self.pattern, model.alphabet, model.matching, *sorted(self.specials.items()))
        digest = hashlib.sha256(ascii(rules).encode())
        digest.update(model.table.packed())
        for name, value in self._extras.items():
            digest.update(json.dumps([name, value], default=astuple).encode())
        return digest.hexdigest()

    def token_bytes(self, token_id: int) -> bytes:
        """A token's bytes, or an added token's text. Raises KeyError for an unknown id."""
        token = self.model.table.get(token_id)
        return self.encoder.decode([token_id]) if token is None else token

    def without_prefix(self, decoded: bytes) -> bytes:
        """Remove from a decoded document the space that SentencePiece puts before every text."""
        is_prefixed = self.stages.metaspace and self.stages.prefix_space != "never"
        return decoded.removeprefix(b" ") if is_prefixed else decoded

    def find_special(self, name: str) -> int | None:
        """Find a special token's id by its text (`<|bos|>`), its bare name or its role (`bos`)."""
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

    def with_stages(self, **changes: Any) -> Self:
        """Change these fields of its `Stages`."""
        return replace(self, stages=replace(self.stages, **changes))

    def with_model(self, **changes: Any) -> Self:
        """Change these fields of its model."""
        return replace(self, model=replace(self.model, **changes))

    def with_tokens(self, tokens: Sequence[bytes | None]) -> Self:
        """Replace the ordinary tokens. Those that take part in a merge must keep their ids."""
        table = self.model.table
        return self.with_model(table=_core.TokenTable(tokens, table.halves, table.listed))

    def with_merges(self, pairs: Iterable[tuple[int, int]]) -> Self:
        """Add a token for each pair of ids, numbered after every existing id."""
        table, pairs = self.model.table, list(pairs)
        return self.with_model(table=table.with_merges(pairs, self.size)) if pairs else self

    def with_specials(self, texts: Iterable[str], matched: Container[str] = ()) -> Self:
        """Add the specials that are new, numbered after every existing id.

        Those that are in `matched` become added tokens that are not special.
        """
        new = [text for text in dict.fromkeys(texts) if text not in self.named]
        ids = {text: self.size + offset for offset, text in enumerate(new)}
        added = tuple(AddedToken(text, ids.pop(text)) for text in new if text in matched)
        return self.with_stages(specials={**self.specials, **ids}, added=self.stages.added + added)

    def with_roles(self, **roles: str) -> Self:
        """Give tokens roles, as in `eos="<|im_end|>"`. One that is new is added as a special."""
        return replace(self.with_specials(roles.values()), roles={**self.roles, **roles})

    def renumbered(self, new_ids: Mapping[int, int]) -> Self:
        """Move each id to `new_ids[id]`, and drop those left out. The lineage is not updated."""
        table = self.model.table
        moved = {new_ids[rank]: token for rank, token in enumerate(self.tokens) if rank in new_ids}
        end = max((rank for rank, token in moved.items() if token is not None), default=-1) + 1
        halves = {
            new_ids[rank]: (new_ids[left], new_ids[right])
            for rank, (left, right) in table.halves.items()
            if rank in new_ids and left in new_ids and right in new_ids
        }
        dropped = {token for token, rank in self.ranks.items() if rank not in new_ids}
        listed = table.listed and tuple(
            (new_ids[left], new_ids[right])
            for left, right in table.listed
            if left in new_ids
            and right in new_ids
            and self.token_bytes(left) + self.token_bytes(right) not in dropped
        )
        gone = {text for text, rank in self.named.items() if rank not in new_ids}
        return replace(
            self.with_model(
                table=_core.TokenTable(tuple(map(moved.get, range(end))), halves, listed),
                fallback=self.model.fallback.renumbered(new_ids),
            ),
            stages=self.stages.renumbered(new_ids),
            roles={role: text for role, text in self.roles.items() if text not in gone},
        )
