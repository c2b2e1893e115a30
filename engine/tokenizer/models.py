"""The kinds of tokenizer model, such as BPE. A model holds the tokens, and encodes one word.

As in Hugging Face's `tokenizers`, "model" does not mean the language model. The stages are the
steps before it, which normalise text and split it into words. "The core" is toktui's Rust
extension.

To add a kind of model, write a class here, add it to `Model`, and store it in `formats/native.py`.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, cast

from toktui.engine.tokenizer.library import LibraryCorpusEncoder, LibraryEncoder
from toktui.engine.tokenizer.stages import WHOLE_TEXT, PickledWithoutCaches, Stages
from toktui.engine.tokenizer.unigram import SentencePieceEncoder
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
    """The tokens that encode a character which has no token. If there are none, encoding fails."""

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
    """The units that encoding starts from: bytes or characters."""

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
    is_bpe: ClassVar[bool] = True
    learned_noun: ClassVar[str] = "merge"
    """The word in messages for a token that is neither in the alphabet nor an added token."""
    keeps_separators: ClassVar[bool] = True
    """Whether a corpus can be encoded with a delimiter token exactly at each text separator."""
    decodes_each_token_alone: ClassVar[bool] = True
    """Whether a token's text is the same whatever its neighbours are."""
    # Only a `LibraryModel` carries the files that it came from.
    tokenizer_json: ClassVar[str] = ""
    sentencepiece: ClassVar[str] = ""

    @property
    def unknown_id(self) -> int | None:
        """The id for text that has no token, such as that of `<unk>`."""
        return self.fallback.unknown_id

    @property
    def has_unknown_token(self) -> bool:
        return self.unknown_id is not None

    @cached_property
    def ranks(self) -> dict[bytes, int]:
        """The id of each ordinary token by its bytes, without fallback tokens such as `<0x41>`."""
        stand_ins = set(self.fallback.byte_ids)
        tokens = enumerate(self.table.tokens)
        return {token: i for i, token in tokens if token is not None and i not in stand_ins}

    def check(self, stages: Stages, encoder: Callable[[], _core.Encoder]) -> None:
        """Raise the core's error if it cannot run this model with these stages."""
        try:
            stages.splitter  # noqa: B018
        except ValueError as error:
            raise ValueError(f"its pattern is not a valid regex ({error})") from error
        encoder()

    def split(self, stages: Stages, text: str) -> list[str]:
        return stages.splitter.split(text)

    def encoder(self, stages: Stages) -> _core.Encoder:
        return _core.Encoder(self, stages, stages.splitter)

    def splitter(self, stages: Stages, encoder: Callable[[], _core.Encoder]) -> _core.Splitter:
        """The splitter for reading a corpus.

        Only the encoder's own splitter knows about added tokens and prefix spaces. An encoder is
        slow to build, so it is used only if the stages need it.
        """
        needs_encoder = stages.always_matched or stages.prefix_space != "never" or stages.metaspace
        return encoder().splitter if needs_encoder else stages.splitter

    def corpus_encoder(self, encoder: _core.Encoder, **options: Any) -> _core.CorpusEncoder:
        return _core.CorpusEncoder(encoder, **options)


@dataclass(frozen=True)
class Bpe(_CoreModel):
    """BPE, which merges tokens in the order of the table's list, or else lowest id first."""

    matching: ClassVar[Matching] = "merges"

    @property
    def description(self) -> str:
        """How the model encodes, for users. It is empty for the usual way, which is tiktoken's."""
        return "merges in the order of their list" if self.table.has_list else ""


@dataclass(frozen=True)
class LongestMatch(_CoreModel):
    """A model that was trained as BPE, but encodes by taking the longest token that fits."""

    matching: ClassVar[Matching] = "longest"
    description: ClassVar[str] = "longest match"


@dataclass(frozen=True, kw_only=True)
class LibraryModel(_Model):
    """A Unigram, WordPiece or WordLevel model. Another library runs it, including its stages."""

    matching: LibraryMatching
    tokenizer_json: str = field(repr=False)
    """The `tokenizer.json` that Hugging Face's library runs, unless `sentencepiece` is set."""
    sentencepiece: str = field(default="", repr=False)
    """The SentencePiece file that the model came from, in base64. If set, SentencePiece runs it."""

    is_bpe: ClassVar[bool] = False
    learned_noun: ClassVar[str] = "longer token"
    has_unknown_token: ClassVar[bool] = True
    keeps_separators: ClassVar[bool] = False
    decodes_each_token_alone: ClassVar[bool] = False
    # The library has its own rules for these, so toktui sees the defaults.
    whole_words: ClassVar[bool] = True
    fallback: ClassVar[Fallback] = Fallback()

    @property
    def unknown_id(self) -> int | None:
        """The id for text that has no token, such as that of WordPiece's `[UNK]`."""
        model = json.loads(self.tokenizer_json)["model"]
        is_by_text = "unk_token" in model
        found = model["vocab"].get(model["unk_token"]) if is_by_text else model.get("unk_id")
        return None if found is None else int(found)

    @property
    def name(self) -> str:
        return LIBRARY_NAMES[self.matching]

    @property
    def description(self) -> str:
        library = "sentencepiece" if self.sentencepiece else "Hugging Face's tokenizers"
        return f"{self.name}, run by {library}"

    def check(self, stages: Stages, encoder: Callable[[], _core.Encoder]) -> None:
        """Do nothing. The library checks its file when the model is first used."""

    def split(self, stages: Stages, text: str) -> list[str]:
        return [text]

    def encoder(self, stages: Stages) -> _core.Encoder:
        if self.sentencepiece:
            return cast(_core.Encoder, SentencePieceEncoder(self.sentencepiece, stages.specials))
        ids = (rank for rank, token in enumerate(self.table.tokens) if token is not None)
        stand_in = LibraryEncoder(self.tokenizer_json, (*ids, *stages.named.values()))
        return cast(_core.Encoder, stand_in)

    def splitter(self, stages: Stages, encoder: Callable[[], _core.Encoder]) -> _core.Splitter:
        """A splitter that never cuts a document, since the library's split is not known."""
        return _core.Splitter(WHOLE_TEXT)

    def corpus_encoder(self, encoder: _core.Encoder, **options: Any) -> _core.CorpusEncoder:
        return cast(_core.CorpusEncoder, LibraryCorpusEncoder(encoder, **options))


Model = Bpe | LongestMatch | LibraryModel
