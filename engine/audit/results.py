"""What an audit finds, as plain values. The attributes include every field of the JSON result.

A use is one occurrence of a token in the encoded text. A token is concentrated if five documents
hold most of its uses, and traced if the user asked about it with --token. A cure is a change to the
training options (the recipe) that is meant to remove concentrated tokens.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from toktui.engine.recipe.recipe import Recipe

Flag = Literal["concentrated", "unreachable", "unused", "scaffold", "rare", "partial"]
FLAGS: tuple[Flag, ...] = get_args(Flag)
"""Every flag, the worst first."""

NO_SCRIPT = "Common"
"""Unicode's name for what belongs to no script: digits, signs and spaces."""
PARTIAL_SCRIPT = "Partial"
"""The script name given to a token that holds parts of characters, and no whole letter."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    source: str
    """The file that holds the document."""
    document: int
    """The document's row in a table, line in JSON Lines, or number in another file, from 1."""
    place: str
    """Where the document begins in the file, as in "row 12" or "line 3040"."""
    copies: int
    """How many copies of the document were counted. `place` is that of the first."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Example(Document):
    """One of the documents that use a token most."""

    uses: int
    """The token's uses in all the copies. For an unused token, those of a token built on it."""
    snippet: str
    span: tuple[int, int]
    """Where the token is in the snippet, in characters."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Culprit(Document):
    """A document that concentrated tokens come from."""

    tokens: tuple[int, ...]
    """The ids of those concentrated tokens, worst first."""
    uses: int


@dataclass(frozen=True, slots=True, kw_only=True)
class TokenUse:
    """How the text uses one token."""

    id: int
    data: bytes
    uses: int
    weighted_uses: float
    """The uses, with each source scaled to its share of the mixture. Flags are based on these."""
    documents: int
    flags: tuple[Flag, ...]
    """The token's flags, worst first."""
    script: str
    concentration: float
    """The share of the token's weighted uses that lie in the five documents which use it most."""
    uses_by_source: Mapping[str, int]
    """The token's uses in each source that has any."""
    examples: tuple[Example, ...]
    part_of: int | None
    """The id of the most used of the longer tokens that are built on this one."""
    words: tuple[tuple[str, int], ...] = ()
    """For a traced token: the most frequent words in which it is formed, with their counts."""

    @property
    def text(self) -> str:
        return self.data.decode(errors="backslashreplace")

    @property
    def source(self) -> str | None:
        """The source that uses the token most."""
        return max(self.uses_by_source, key=self.uses_by_source.__getitem__, default=None)


@dataclass(frozen=True, kw_only=True)
class Script:
    """One writing system's share of the vocabulary, beside its share of the text."""

    name: str
    tokens: int
    vocabulary_share: float
    text_share: float
    """The share of the text's bytes that are in this script."""
    wasted: int
    source: str | None
    """The source that uses this script's tokens most."""


@dataclass(frozen=True, kw_only=True)
class SourceRead:
    """How much of one source was audited."""

    name: str
    documents: int
    bytes: int
    tokens: int
    scale: float
    """The factor by which this source's counts are multiplied to give it its share of the mix."""


@dataclass(frozen=True, kw_only=True)
class Cure:
    """A change to the recipe, and what training with it and auditing again showed."""

    word_cap: int
    forbid: tuple[str, ...]
    """The entries that the cure adds to --forbid."""
    concentrated: int
    wasted: int
    cost: float
    """The fraction by which the cure raises the number of tokens in the same text."""
    is_held_out: bool
    """Whether `cost` was measured on held-out text, or on the audited text without its junk."""
    helps: bool
    """Whether the cure did enough better than the original run and earlier cures to suggest it."""


@dataclass(frozen=True, kw_only=True)
class Results:
    """The findings of an audit. The subclass `Audit` adds methods that show them as tables."""

    tokenizer: str
    vocab_size: int
    base_size: int
    """If the tokenizer extends another, how many ids it keeps from that one. None is flagged."""
    judged: int
    """How many tokens could be flagged: all but single bytes, special, added and base tokens."""
    sources: tuple[SourceRead, ...]
    wasted: int
    """How many tokens have a flag other than `partial`."""
    flags: Mapping[Flag, int]
    """How many tokens have each flag."""
    scripts: tuple[Script, ...] = field(repr=False)
    culprits: tuple[Culprit, ...] = field(repr=False)
    """The documents that concentrated tokens come from, those with the most uses first."""
    tokens: tuple[TokenUse, ...] = field(repr=False)
    """The traced tokens, then each flagged one, worst first."""
    traced: tuple[int, ...]
    """The ids of the tokens that were asked for."""
    forbid: tuple[str, ...]
    """The --forbid entries that remove the worst tokens. Empty if retraining with them failed."""
    cures: tuple[Cure, ...] = ()
    """The cures that were tried, in order."""
    recipe: Recipe | None = field(default=None, repr=False)
    """The recipe of the last cure that helps, if any does."""
    command: str | None = None
    """The `train` command for `recipe`."""

    @property
    def own_size(self) -> int:
        """The number of ids, without those that were kept from a base tokenizer."""
        return self.vocab_size - self.base_size

    @property
    def wasted_share(self) -> float:
        return self.wasted / max(self.own_size, 1)

    @property
    def suggested_cure(self) -> Cure | None:
        """The last cure that helped, which is the one that `recipe` and `command` apply."""
        return next((cure for cure in reversed(self.cures) if cure.helps), None)

    @property
    def suspects(self) -> list[TokenUse]:
        return [token for token in self.tokens if token.flags]
