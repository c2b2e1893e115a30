"""The stages of a tokenizer: the steps that turn a text into words, before BPE encodes each.

They find the added tokens, normalise the rest of the text, and split it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from toktui.rustbpe import _core

Normalization = Literal["nfc", "nfkc"]

PrefixSpace = Literal["never", "missing", "first", "always", "sentencepiece"]
"""When a space is put before each stretch of text between added tokens.

"missing" adds one unless the stretch begins with one. "first" does so only at the start of a
document. "always" adds one in every case. "sentencepiece" is like "always", except that a
normalised added token is matched without a space before it.
"""

Metaspace = Literal["normalizer", "pre_tokenizer"]
"""The stage in which a SentencePiece-style tokenizer turns spaces into `▁`."""

WHOLE_TEXT = r"[\s\S]+"
"""The pattern that does not split."""

ADDED_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized")


@dataclass(frozen=True)
class AddedToken:
    """A token that is matched in the text before the split, so that merges never apply to it."""

    text: str
    id: int
    lstrip: bool = False
    """Whether the token absorbs the whitespace before it."""
    rstrip: bool = False
    """Whether the token absorbs the whitespace after it."""
    single_word: bool = False
    """Whether the token is matched only as a whole word."""
    normalized: bool = False
    """Whether the token is matched in the normalised text instead of the raw text."""

    @property
    def heeds_neighbours(self) -> bool:
        """Whether the token absorbs whitespace, or is matched only as a whole word."""
        return self.lstrip or self.rstrip or self.single_word

    @property
    def flags(self) -> dict[str, bool]:
        return {flag: getattr(self, flag) for flag in ADDED_TOKEN_FLAGS}


class SplitStep(NamedTuple):
    """One of a chain of splits. Each step divides the words that the step before it gave."""

    kind: Literal["regex", "punctuation", "digits", "bytes"]
    """What the step splits on. Steps after "bytes" see each byte as GPT-2's character for it."""
    regex: str = ""
    behavior: str = "Isolated"
    """What becomes of a match, as `tokenizers` names it."""
    invert: bool = False


@dataclass(frozen=True)
class PickledWithoutCaches:
    """A base for dataclasses that are pickled without their cached properties.

    The caches may hold Rust objects that cannot be pickled, and Ray sends values as pickles.
    """

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True, kw_only=True)
class Stages(PickledWithoutCaches):
    """How a tokenizer finds added tokens in a text, normalises the rest and splits it."""

    # The fields of the added tokens
    specials: Mapping[str, int] = field(default_factory=dict)
    """The id of each special token. Its text encodes as ordinary text unless a caller allows it."""
    added: tuple[AddedToken, ...] = ()
    """The added tokens that are not special, and those specials that have a flag set."""

    # The fields of the normaliser
    normalization: Normalization | None = None
    prefix_space: PrefixSpace = "never"
    metaspace: Metaspace | None = None
    """Set for a SentencePiece-style tokenizer. Its tokens hold a space where its files have `▁`."""

    # The fields of the split
    pattern: str = ""
    """The split regex itself, never its name. Empty where `steps` takes its place."""
    steps: tuple[SplitStep, ...] | None = None
    """A chain of splits that no one regex equals. An empty chain means that text is not split."""

    @cached_property
    def always_matched(self) -> tuple[AddedToken, ...]:
        """The added tokens that are not special."""
        return tuple(token for token in self.added if token.text not in self.specials)

    @cached_property
    def named(self) -> dict[str, int]:
        """The id of each added token, special or not, by its text."""
        return {**self.specials, **{token.text: token.id for token in self.always_matched}}

    @cached_property
    def splitter(self) -> _core.Splitter:
        """A splitter that ignores added tokens. To read a corpus, use `Vocabulary.splitter`."""
        split = self.pattern if self.steps is None else self.steps
        if self.steps == ():  # encoding does not split, but counting still needs words
            split = _core.PATTERNS["qwen35"]
        return _core.Splitter(split, self.normalization)

    def without_added_tokens(self) -> Self:
        return replace(self, specials={}, added=())

    def renumbered(self, new_ids: Mapping[int, int]) -> Self:
        """Move each added token to `new_ids[id]`, and drop those that are left out."""
        return replace(
            self,
            specials={text: new_ids[i] for text, i in self.specials.items() if i in new_ids},
            added=tuple(replace(t, id=new_ids[t.id]) for t in self.added if t.id in new_ids),
        )
