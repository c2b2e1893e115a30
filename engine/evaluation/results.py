"""What an evaluation finds, as plain values. Counts are keyed by each tokenizer's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from toktui.engine.tokenizer.inspection import Token
from toktui.engine.tokenizer.vocabulary import Vocabulary

RowKind = Literal["sample", "training", "held-out", "file", "data", "language"]


@dataclass(frozen=True)
class Column:
    """A tokenizer under the name by which it was asked for."""

    name: str
    vocabulary: Vocabulary
    is_baseline: bool = False
    run_name: str = ""
    """Of the run that it comes from, which says more than `latest` or a path."""


@dataclass(frozen=True, kw_only=True)
class Row:
    """One text, and what each tokenizer makes of it."""

    name: str
    kind: RowKind
    text: str = field(repr=False)
    size: int
    """UTF-8 bytes."""
    tokens: Mapping[str, int | None]
    """None where a tokenizer cannot encode the text; `problems` then says why."""
    problems: Mapping[str, str] = field(default_factory=dict)
    seen_by: tuple[str, ...] = ()
    """The tokenizers that were trained on this text."""

    def ratio(self, name: str) -> float | None:
        """Bytes per token."""
        count = self.tokens[name]
        return self.size / count if count else None

    def saving(self, name: str, baseline: str) -> float | None:
        """How many percent fewer tokens `name` needs than `baseline`: nanochat's "Diff %"."""
        ours, theirs = self.tokens[name], self.tokens[baseline]
        return 100 * (theirs - ours) / theirs if ours and theirs else None

    def best(self, *names: str) -> tuple[str, ...]:
        """Those of `names` (by default, of all) that need the fewest tokens."""
        counts = {name: n for name in names or self.tokens if (n := self.tokens[name])}
        return tuple(name for name, count in counts.items() if count == min(counts.values()))


@dataclass(frozen=True, kw_only=True)
class Health:
    """The state of one vocabulary. Specials are not counted."""

    tokens: int
    used: int
    """Distinct tokens in the texts of `Evaluation.health_rows`."""
    tokens_per_word: float | None
    """In those texts, where a word is what stands between whitespace."""
    renyi_efficiency: float | None
    """From 0 to 1: how evenly those texts use the tokens that they use."""
    partial: int
    """Learned tokens that are not whole characters."""
    unreachable: int
    """Tokens of whole characters that do not encode to themselves."""
    longest: tuple[Token, ...]

    @property
    def used_share(self) -> float:
        return self.used / self.tokens


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    columns: tuple[Column, ...]
    """The tokenizers under test, then the baselines that could be loaded."""
    missing: Mapping[str, str]
    """Each baseline that could not, with a line on how to get it."""
    rows: tuple[Row, ...]
    languages: tuple[Row, ...]
    """One passage in each language, English first."""
    health: Mapping[str, Health]
    health_rows: tuple[str, ...]
    """The rows on which use is measured: those that no tokenizer was trained on."""
    health_bytes: int

    @property
    def subjects(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if not column.is_baseline)

    @property
    def baselines(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.is_baseline)

    def cost(self, language: Row, name: str) -> float | None:
        """A language's tokens as a multiple of English's."""
        count, english = language.tokens[name], self.languages[0].tokens[name]
        return count / english if count and english else None

    def inequality(self, name: str) -> float | None:
        """The Gini coefficient of the languages' costs: 0 if all cost the same."""
        counts = [count for language in self.languages if (count := language.tokens[name])]
        if len(counts) < len(self.languages):
            return None
        return sum(abs(a - b) for a in counts for b in counts) / (2 * len(counts) * sum(counts))
