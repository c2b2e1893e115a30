"""The parts of a `Vocabulary` that models' tokenizers have beyond tiktoken's one regex."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Normalization = Literal["nfc", "nfkc"]

PrefixSpace = Literal["never", "missing", "first", "always"]
"""When a space is put before the text between added tokens: where it has none ("missing"), the
same but only at the start of a document ("first"), or whatever it begins with ("always")."""

Metaspace = Literal["normalizer", "pre_tokenizer"]
"""The stage in which a SentencePiece-style tokenizer turns spaces into `▁`."""

ADDED_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized")


@dataclass(frozen=True)
class AddedToken:
    """Text that is found before the split, and gets an id of its own."""

    text: str
    id: int
    lstrip: bool = False
    """It takes the whitespace before it."""
    rstrip: bool = False
    """It takes the whitespace after it."""
    single_word: bool = False
    """It is not found inside a word."""
    normalized: bool = False
    """It is looked for after the normaliser, not before."""

    @property
    def flags(self) -> dict[str, bool]:
        return {flag: getattr(self, flag) for flag in ADDED_TOKEN_FLAGS}


class SplitStep(NamedTuple):
    """One link of a chain of splits. Each divides the words of the one before."""

    kind: Literal["regex", "punctuation", "digits", "bytes"]
    """After "bytes", the steps see each byte as a character, in GPT-2's spelling."""
    regex: str = ""
    behavior: str = "Isolated"
    """What becomes of a match, as `tokenizers` names it."""
    invert: bool = False


@dataclass(frozen=True)
class Fallback:
    """What stands for a character that has no token. With nothing here, it is an error."""

    byte_ids: tuple[int | None, ...] = ()
    """The ids of `<0x00>` to `<0xFF>`."""
    unknown_id: int | None = None
    fuse_unknown: bool = False
    """Whether several unknown characters in a row are one token."""


@dataclass(frozen=True)
class ModelConfig:
    """What a model's files say beyond the ids, kept as it was read so that it can be written back.

    The ids in here go stale when tokens are renumbered. The writer looks each up by its text.
    """

    components: Mapping[str, Any] = field(default_factory=dict)
    """`tokenizer.json` without its tokens and merges: post-processor, decoder and so on."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """`tokenizer_config.json` without its added tokens and its chat template."""
    added_in_vocab: tuple[str, ...] = ()
    """The added tokens that the file also listed among the ordinary ones."""
    token_texts: tuple[str, ...] = ()
    """The tokens that the components and settings name, and that must therefore stay."""
