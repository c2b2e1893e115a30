"""What an evaluation finds, as plain values. Counts are keyed by each tokenizer's name.

The attributes include every field of the JSON result, under the same names.

A tokenizer has seen a text if it was trained on it. An extension is a tokenizer that was made by
adding tokens to another, its base. A parallel text is one text in several translations.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from toktui.engine.evaluation import bootstrap
from toktui.engine.evaluation.names import short_labels
from toktui.engine.tokenizer.inspection import Token
from toktui.engine.tokenizer.vocabulary import Vocabulary

RowKind = Literal["sample", "training", "held-out", "file", "data", "language"]


@dataclass(frozen=True)
class EvaluatedTokenizer:
    """One of the evaluated tokenizers, under the name that the user gave."""

    name: str
    vocabulary: Vocabulary
    baseline: bool = False
    run: str | None = None
    """The name of the tokenizer's run, if it has one. It is a better heading than `latest`."""
    training_text: Literal["known", "not known"] = "not known"
    """Whether all the text that trained this tokenizer and its bases is on record."""
    documents: int | None = None
    """How many documents its training text has, or None if a limit left that unknown.

    It is 0 if there is no such text to read again, as with a pipe or a counts file.
    """

    @property
    def vocab_size(self) -> int:
        return self.vocabulary.size


@dataclass(frozen=True, kw_only=True)
class Row:
    """One text, and what each tokenizer makes of it."""

    name: str
    kind: RowKind
    text: str = field(repr=False)
    bytes: int
    tokens: Mapping[str, int | None]
    """The number of tokens by tokenizer. None if one cannot encode the text: see `problems`."""
    problems: Mapping[str, str] = field(default_factory=dict)
    lossy: tuple[str, ...] = ()
    """The tokenizers whose tokens decode to another text."""
    seen_by: tuple[str, ...] = ()
    """The tokenizers that were trained on some of this text."""
    dropped: int = 0
    """How many documents were left out of the text, because a tokenizer had seen them."""
    baselines: tuple[str, ...] = field(default=(), repr=False)
    resampled: Mapping[str, Sequence[int]] = field(default_factory=dict, repr=False)
    """Each tokenizer's tokens in each of the bootstrap's draws, if there are many documents."""
    cost: Mapping[str, float | None] = field(default_factory=dict)
    """For a language's row: by tokenizer, its tokens divided by those of the English text.

    Without English, the language with the fewest tokens is the divisor.
    """

    @cached_property
    def ratio(self) -> dict[str, float | None]:
        """Bytes per token."""
        return {name: self.bytes / count if count else None for name, count in self.tokens.items()}

    @cached_property
    def diff_percent(self) -> dict[str, dict[str, float | None]]:
        """The percent of tokens saved, by tokenizer and then by baseline."""
        return {n: {b: self.saving(n, b) for b in self.baselines} for n in self._subjects}

    @cached_property
    def diff_interval(self) -> dict[str, dict[str, tuple[float, float] | None]]:
        """The 95% interval of the percent saved, by tokenizer and then by baseline."""
        return {n: {b: self.interval(n, b) for b in self.baselines} for n in self._subjects}

    @cached_property
    def tie(self) -> dict[str, dict[str, bool]]:
        """Whether the two counts tie, by tokenizer and then by baseline."""
        return {n: {b: self.is_tie(n, b) for b in self.baselines} for n in self._subjects}

    def saving(self, name: str, baseline: str) -> float | None:
        """How many percent fewer tokens `name` needs than `baseline`: nanochat's "Diff %"."""
        ours, theirs = self.tokens[name], self.tokens[baseline]
        return bootstrap.saving(ours, theirs) if ours and theirs else None

    def interval(self, name: str, baseline: str) -> tuple[float, float] | None:
        """The 95% interval of the saving. A text of few documents has none."""
        saving = self.saving(name, baseline)
        if saving is None or not self.resampled.keys() >= {name, baseline}:
            return None
        margin = bootstrap.margin(self.resampled[name], self.resampled[baseline])
        return saving - margin, saving + margin

    def is_tie(self, name: str, baseline: str) -> bool:
        """Whether the counts are equal, or the interval of their difference spans zero."""
        if interval := self.interval(name, baseline):
            return interval[0] <= 0 <= interval[1]
        return self.saving(name, baseline) == 0

    def best(self, *names: str) -> tuple[str, ...]:
        """The tokenizer with the fewest tokens and any that tie, of `names` or else of all."""
        counts = {name: count for name in names or self.tokens if (count := self.tokens[name])}
        fewest = min(counts, key=counts.__getitem__, default="")
        # Each pair is compared as the table's Diff % compares it: against the baseline.
        pairs = {name: sorted((name, fewest), key=self.baselines.__contains__) for name in counts}
        return tuple(name for name, pair in pairs.items() if self.is_tie(*pair))

    def is_fair_to(self, *names: str) -> bool:
        """Whether one of `names` can be called the winner on this text.

        It cannot if any of them was trained on the text, or if the only best one decodes it
        wrongly.
        """
        best = self.best(*names)
        is_won_by_loss = len(best) == 1 and best[0] in self.lossy
        return bool(best) and not is_won_by_loss and not set(names) & set(self.seen_by)

    @property
    def _subjects(self) -> list[str]:
        return [name for name in self.tokens if name not in self.baselines]


@dataclass(frozen=True)
class Base:
    """The tokenizer that one of the evaluated ones extends."""

    name: str
    tokens: Mapping[str, int | None]
    """The base's number of tokens in each text, by the name of its row."""
    new_rows: tuple[str, ...]
    """The rows of the text that the extension was trained on, and of its held-out text."""


class WinsAndLosses(NamedTuple):
    """How many unseen texts a tokenizer wins, ties and loses against a baseline."""

    wins: int
    ties: int
    losses: int


class LongToken(Token):
    @property
    def bytes(self) -> int:
        return len(self.data)

    @property
    def text(self) -> str:
        return self.data.decode(errors="backslashreplace")


@dataclass(frozen=True, kw_only=True)
class Health:
    """Statistics of one vocabulary and of how texts use it. Special tokens are not counted.

    The texts are the health rows, which `EvaluationResults.health_rows` names.
    """

    tokens: int
    used: int
    """How many distinct tokens occur in the health rows."""
    tokens_per_word: float | None
    """Tokens per word in the health rows. Words are separated by whitespace."""
    renyi_efficiency: float | None
    """From 0 to 1: how evenly the health rows use the tokens that occur in them."""
    renyi_efficiency_declared: float | None
    """The Rényi efficiency over all ids, so that unused ids lower it."""
    partial: int
    """How many merged tokens hold a part of a character."""
    unreachable: int | None
    """How many tokens of whole characters do not encode to themselves. None if it is not BPE."""
    longest: tuple[LongToken, ...]
    language_gini: float | None = None
    """The Gini coefficient of the languages' costs: 0 if all cost the same."""
    worst_language: str | None = None
    worst_cost: float | None = None

    @property
    def used_share(self) -> float:
        return self.used / self.tokens


@dataclass(frozen=True, kw_only=True)
class EvaluationResults:
    """The numbers of an evaluation. The subclass `Evaluation` adds their tables."""

    columns: tuple[EvaluatedTokenizer, ...]
    """The tokenizers under test, and then the baselines that could be loaded."""
    missing: Mapping[str, str]
    """Each baseline that could not be loaded, and the reason."""
    rows: tuple[Row, ...]
    languages: tuple[Row, ...]
    """A row for each language, all with translations of the same text."""
    parallel: str | None = None
    """The parallel text as it was given. None if the languages are the built-in passages."""
    credit: str = ""
    """The authors and the licence of the parallel text, if it is a published dataset."""
    bases: Mapping[str, Base] = field(default_factory=dict)
    """The base of each tokenizer under test that is an extension."""
    health: Mapping[str, Health]
    health_rows: tuple[str, ...]
    """The names of the rows on which health is measured. No tokenizer was trained on them."""
    health_bytes: int

    @property
    def tokenizers(self) -> dict[str, EvaluatedTokenizer]:
        return {column.name: column for column in self.columns}

    @cached_property
    def labels(self) -> dict[str, str]:
        """A short heading for each tokenizer."""
        return short_labels({column.name: column.run for column in self.columns})

    @property
    def subjects(self) -> tuple[EvaluatedTokenizer, ...]:
        return tuple(column for column in self.columns if not column.baseline)

    @property
    def baselines(self) -> tuple[EvaluatedTokenizer, ...]:
        return tuple(column for column in self.columns if column.baseline)

    @cached_property
    def scores(self) -> dict[str, dict[str, WinsAndLosses]]:
        """The wins, ties and losses, by tokenizer and then by baseline."""
        return {
            subject.name: {
                each.name: self._score(subject.name, each.name) for each in self.baselines
            }
            for subject in self.subjects
        }

    def _score(self, name: str, baseline: str) -> WinsAndLosses:
        best = [row.best(name, baseline) for row in self.rows if row.is_fair_to(name, baseline)]
        wins, losses = best.count((name,)), best.count((baseline,))
        return WinsAndLosses(wins, len(best) - wins - losses, losses)
