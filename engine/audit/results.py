"""What an audit finds, as plain values. The attributes include every field of the JSON result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from toktui.engine.recipe.recipe import Recipe

Flag = Literal["concentrated", "unreachable", "unused", "scaffold", "rare", "partial"]
FLAGS: tuple[Flag, ...] = get_args(Flag)
"""The worst first."""

NO_SCRIPT = "Common"
"""Unicode's name for what belongs to no script: digits, signs and spaces."""
PARTIAL_SCRIPT = "Partial"
"""Stands for the script of a token that has only parts of its letters."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    source: str
    """The file."""
    document: int
    """From 1: its row in a table, its line in JSON Lines, or its number in any other file."""
    place: str
    """Where it begins in the file, as in "row 12" or "line 3040"."""
    copies: int
    """How often it occurs, as far as was counted. The place is that of the first copy counted."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Example(Document):
    """One of the documents that use a token most."""

    uses: int
    """In all its copies. For a token that is never used, those of a token that is built on it."""
    snippet: str
    span: tuple[int, int]
    """Where the token is in the snippet, in characters."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Culprit(Document):
    """A document that concentrated tokens come from."""

    tokens: tuple[int, ...]
    """Their ids, worst first."""
    uses: int


@dataclass(frozen=True, slots=True, kw_only=True)
class TokenUse:
    """How the text uses one token."""

    id: int
    data: bytes
    uses: int
    documents: int
    flags: tuple[Flag, ...]
    """The worst first."""
    script: str
    concentration: float
    """The share of its uses that its five largest documents hold."""
    uses_by_source: Mapping[str, int]
    """Only the sources that use it."""
    examples: tuple[Example, ...]
    part_of: int | None
    """Of the longer tokens that are built on it, the one that is used most."""
    words: tuple[tuple[str, int], ...] = ()
    """For a traced token: the most frequent words in which it is formed, with their counts."""

    @property
    def text(self) -> str:
        return self.data.decode(errors="backslashreplace")

    @property
    def source(self) -> str | None:
        """The source that uses it most."""
        return max(self.uses_by_source, key=self.uses_by_source.__getitem__, default=None)


@dataclass(frozen=True, kw_only=True)
class Script:
    """One writing system's share of the vocabulary, beside its share of the text."""

    name: str
    tokens: int
    vocabulary_share: float
    text_share: float
    """Of the bytes."""
    wasted: int
    source: str | None
    """The source that uses its tokens most."""


@dataclass(frozen=True, kw_only=True)
class Read:
    """How much of one source was audited."""

    name: str
    documents: int
    bytes: int
    tokens: int


@dataclass(frozen=True, kw_only=True)
class Results:
    """All the findings. `Audit` adds their tables."""

    tokenizer: str
    vocab_size: int
    base_size: int
    """The ids that an extension keeps from its base. They are not judged."""
    judged: int
    """The tokens that could be flagged: all others but single bytes, specials and added tokens."""
    sources: tuple[Read, ...]
    wasted: int
    """The tokens with any flag other than `partial`."""
    flags: Mapping[Flag, int]
    """How many tokens have each."""
    scripts: tuple[Script, ...] = field(repr=False)
    culprits: tuple[Culprit, ...] = field(repr=False)
    """Those with the most uses of concentrated tokens first."""
    tokens: tuple[TokenUse, ...] = field(repr=False)
    """The traced tokens, then each flagged one, worst first."""
    traced: tuple[int, ...]
    """The ids of the tokens that were asked for."""
    forbid: tuple[str, ...]
    """What to add to --forbid to remove the worst."""
    recipe: Recipe | None = field(repr=False)
    """The run's recipe with that added, if there is anything to add."""
    command: str | None
    """The `train` command for that recipe."""

    @property
    def own_size(self) -> int:
        """The ids that shares are of: for an extension, those that it adds."""
        return self.vocab_size - self.base_size

    @property
    def wasted_share(self) -> float:
        return self.wasted / max(self.own_size, 1)

    @property
    def suspects(self) -> list[TokenUse]:
        return [token for token in self.tokens if token.flags]
