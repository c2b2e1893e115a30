"""What a comparison finds, as plain values. The attributes are the keys of the JSON result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from toktui.engine.evaluation import bootstrap
from toktui.engine.runs.parallel import LanguageCosts

RUNTIMES = ("tiktoken", "hf", "llama.cpp")


@dataclass(frozen=True, kw_only=True)
class ComparedText:
    """One of the texts on which all the tokenizers were scored."""

    name: str
    weight: float
    bytes: int
    documents: int
    dropped: int
    """How many documents were left out, because one of the tokenizers was trained on them."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One tokenizer's row. If it cannot encode one of the texts, it has no score and comes last."""

    tokenizer: str
    """The tokenizer's name or path, as the user gave it."""
    run: str | None
    vocab_size: int
    """The vocabulary size that was scored, which --equal-size may have reduced."""
    tokens: Mapping[str, int | None]
    """The number of tokens in each text, by the text's name."""
    tokens_per_byte: float | None
    """The weighted mean over the texts, which decides the order."""
    behind_percent: float | None = None
    """How many percent more tokens this tokenizer needs than the best one."""
    behind_interval: tuple[float, float] | None = None
    """The 95% interval of `behind_percent`. None if a text is too short for the bootstrap."""
    tie: bool = False
    """Whether chance could explain the gap to the best tokenizer. False for the best itself."""
    bigram_bpb: float | None
    """Bits per byte under a bigram model of the tokens.

    It is None if the tokenizer cannot encode a text, or no text has five documents or passages.
    """
    languages: Mapping[str, int | None]
    """The number of tokens in each language of the parallel text (one text in translations)."""
    runs_in: tuple[str, ...]
    findings: tuple[str, ...]
    differs_by: Mapping[str, Any]
    lossy: tuple[str, ...]
    """The names of the texts that do not come back unchanged when their tokens are decoded."""
    training_text: Literal["known", "not known"]
    draws: Mapping[str, tuple[float, ...]] = field(default_factory=dict, repr=False)
    """The tokens per byte in each resampling of the bootstrap, by the text's name."""

    @property
    def bytes_per_token(self) -> float | None:
        return 1 / self.tokens_per_byte if self.tokens_per_byte else None

    @property
    def costs(self) -> LanguageCosts:
        return LanguageCosts(self.languages)

    @property
    def language_costs(self) -> dict[str, float | None]:
        return self.costs.costs

    @property
    def worst_language(self) -> str | None:
        return self.costs.worst_language if self.languages else None

    @property
    def worst_cost(self) -> float | None:
        return self.costs.worst_cost if self.languages else None

    @property
    def gini(self) -> float | None:
        return self.costs.gini if self.languages else None

    def saving_on(self, text: str, other: "Entry") -> float:
        """The percent of tokens saved against `other` on a text, or 0 if it may be chance."""
        ours, theirs = self.tokens[text], other.tokens[text]
        if not (ours and theirs):
            return 0
        saving = bootstrap.saving(ours, theirs)
        is_drawn = text in self.draws and text in other.draws
        margin = bootstrap.margin(self.draws[text], other.draws[text]) if is_drawn else 0
        return saving if abs(saving) > margin else 0


@dataclass(frozen=True, kw_only=True)
class Standings:
    """The numbers of a comparison. The subclass `Leaderboard` adds sentences and tables."""

    ranking: tuple[Entry, ...]
    """An entry for each tokenizer, best first."""
    texts: tuple[ComparedText, ...]
    parallel: str | None = None
    """The parallel text, as it was given."""
    credit: str = ""
    """The authors and the licence of the parallel text, if it is a published dataset."""
