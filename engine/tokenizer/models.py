"""A tokenizer's model: its ordinary tokens, and the way that it spells a word in them.

To add a kind of model, write a class here, add it to `Model`, and store it in `formats/native.py`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, cast

from toktui.engine.tokenizer.library import LibraryCorpusEncoder, LibraryEncoder
from toktui.engine.tokenizer.stages import WHOLE_TEXT, PickledWithoutCaches, Stages
from toktui.rustbpe import _core

Alphabet = Literal["bytes", "chars"]
LibraryMatching = Literal["unigram", "wordpiece", "wordlevel"]
Matching = Literal["merges", "longest", LibraryMatching]

LIBRARY_NAMES: dict[LibraryMatching, str] = {
    "unigram": "Unigram",
    "wordpiece": "WordPiece",
    "wordlevel": "WordLevel",
}


@dataclass(frozen=True)
class Fallback:
    """What stands for a character that has no token. With nothing here, it is an error."""

    byte_ids: tuple[int | None, ...] = ()
    """The ids of `<0x00>` to `<0xFF>`."""
    unknown_id: int | None = None
    fuse_unknown: bool = False
    """Whether several unknown characters in a row are one token."""

    def renumbered(self, new_ids: Mapping[Any, int]) -> Self:
        byte_ids = tuple(map(new_ids.get, self.byte_ids))
        return replace(self, byte_ids=byte_ids, unknown_id=new_ids.get(self.unknown_id))


@dataclass(frozen=True)
class _Model(PickledWithoutCaches):
    """What every kind of model has."""

    table: _core.TokenTable = field(default_factory=_core.TokenTable)
    """The ordinary tokens and their merges. The core holds them, and lists them on request."""
    alphabet: Alphabet = "bytes"
    """What a word is made of before it becomes tokens."""

    @cached_property
    def ranks(self) -> dict[bytes, int]:
        """The id of each ordinary token, by its bytes."""
        return {token: rank for rank, token in enumerate(self.table.tokens) if token is not None}


@dataclass(frozen=True)
class _CoreModel(_Model):
    """A model that toktui's own core runs."""

    whole_words: bool = True
    """Whether a word that is a token is used as it is, without merging."""
    fallback: Fallback = field(default_factory=Fallback)

    name: ClassVar[str] = "BPE"
    runs_in_core: ClassVar[bool] = True

    @cached_property
    def ranks(self) -> dict[bytes, int]:
        """The id of each ordinary token, except those that only stand in for a byte."""
        stand_ins = set(self.fallback.byte_ids)
        tokens = enumerate(self.table.tokens)
        return {token: i for i, token in tokens if token is not None and i not in stand_ins}

    def encoder(self, stages: Stages) -> _core.Encoder:
        return _core.Encoder(self, stages, stages.splitter)

    def splitter(self, stages: Stages, encoder: Callable[[], _core.Encoder]) -> _core.Splitter:
        """Only the encoder's splitter knows of added tokens and spaces, but it is slow to make."""
        needs_encoder = stages.always_matched or stages.prefix_space != "never" or stages.metaspace
        return encoder().splitter if needs_encoder else stages.splitter

    def corpus_encoder(self, encoder: _core.Encoder, **options: Any) -> _core.CorpusEncoder:
        return _core.CorpusEncoder(encoder, **options)


@dataclass(frozen=True)
class Bpe(_CoreModel):
    """Joins neighbouring tokens: in the order of the table's list, or else lowest id first."""

    matching: ClassVar[Matching] = "merges"


@dataclass(frozen=True)
class LongestMatch(_CoreModel):
    """Was trained as BPE, but takes the longest token that begins the rest of a word."""

    matching: ClassVar[Matching] = "longest"


@dataclass(frozen=True, kw_only=True)
class LibraryModel(_Model):
    """Unigram, WordPiece or WordLevel. Hugging Face's `tokenizers` runs it, stages and all."""

    matching: LibraryMatching
    tokenizer_json: str = field(repr=False)

    runs_in_core: ClassVar[bool] = False
    # The library has its own rules for these, so toktui sees the defaults.
    whole_words: ClassVar[bool] = True
    fallback: ClassVar[Fallback] = Fallback()

    @property
    def name(self) -> str:
        return LIBRARY_NAMES[self.matching]

    def encoder(self, stages: Stages) -> _core.Encoder:
        ids = (rank for rank, token in enumerate(self.table.tokens) if token is not None)
        stand_in = LibraryEncoder(self.tokenizer_json, (*ids, *stages.named.values()))
        return cast(_core.Encoder, stand_in)

    def splitter(self, stages: Stages, encoder: Callable[[], _core.Encoder]) -> _core.Splitter:
        """toktui does not know where the library splits, so no document is ever cut."""
        return _core.Splitter(WHOLE_TEXT)

    def corpus_encoder(self, encoder: _core.Encoder, **options: Any) -> _core.CorpusEncoder:
        return cast(_core.CorpusEncoder, LibraryCorpusEncoder(encoder, **options))


Model = Bpe | LongestMatch | LibraryModel
