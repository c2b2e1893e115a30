"""A comparison as tables of finished text, for a terminal or a report to lay out."""

from collections.abc import Callable
from dataclasses import replace

from toktui.engine.base.display import visible
from toktui.engine.base.tables import (
    NO_VALUE,
    Cell,
    ReportTable,
    Series,
    Tabular,
    number,
    numbers,
    words,
)
from toktui.engine.base.units import format_bytes, listed, plural
from toktui.engine.comparing import recipes
from toktui.engine.comparing.results import RUNTIMES, Entry, Standings
from toktui.engine.comparing.verdict import labels, verdict
from toktui.engine.evaluation.tables import COST_NOTE, LOSSY_MARK

BIGRAM_WORTH = "Bigram bits per byte (lower is better) screen out poor tokenizers of one size."
_FEW_BYTES = 3_000_000


class Leaderboard(Standings, Tabular):
    """The result of a comparison."""

    @property
    def verdict(self) -> list[str]:
        return verdict(self)

    @property
    def scope(self) -> str:
        """The text that the tokenizers were scored on, in a few words."""
        size = format_bytes(sum(text.bytes for text in self.texts))
        names = [text.name for text in self.texts]
        if len({round(text.weight, 4) for text in self.texts}) > 1:
            names = [f"{text.name} ({text.weight:.0%})" for text in self.texts]
        return f"{size} of {listed(names) if len(names) <= 3 else plural(len(names), 'text')}"

    def tables(self) -> list[ReportTable]:
        summary = self.summary()
        return [
            replace(summary, notes=[*self.verdict, *summary.notes]),
            *self.breakdowns(),
            *self._findings(),
        ]

    def summary(self) -> ReportTable:
        """A row for each tokenizer, best first."""
        entries = self.ranking
        series = [
            words("Tokenizer", labels(self).values()),
            numbers("Size", (entry.vocab_size for entry in entries)),
            Series("Bytes/token", [rate_cell(entry) for entry in entries]),
            Series("Behind", [behind_cell(entry, entries[0]) for entry in entries]),
            Series("±", [_margin(entry) for entry in entries], role="background"),
            numbers("Bigram", (entry.bigram_bpb for entry in entries), ".3f"),
        ]
        if self.parallel:
            series.append(Series("Worst", [_worst(entry) for entry in entries]))
            series.append(numbers("Gini", (entry.gini for entry in entries), ".3f"))
        series.append(words("Runs in", map(runtimes, entries)))
        if any(differences := [recipes.describe(entry.differs_by) for entry in entries]):
            series.append(words("Differs by", differences)._replace(role="derived"))
        return ReportTable.of(
            f"{plural(len(entries), 'tokenizer')} on {self.scope}", series, self.notes()
        )

    def notes(self) -> list[str]:
        entries, named = self.ranking, labels(self)

        def those(is_meant: Callable[[Entry], object]) -> str:
            return listed([named[entry.tokenizer] for entry in entries if is_meant(entry)], most=3)

        has_bigrams = any(entry.bigram_bpb for entry in entries)
        notes = [BIGRAM_WORTH] if has_bigrams else []
        if not has_bigrams and entries[0].tokens_per_byte:
            notes.append("There is too little text for bigram bits.")
        elif has_bigrams and sum(text.bytes for text in self.texts) < _FEW_BYTES:
            notes = ["Bigram bits (lower is better) say little here: they want 30 MB of text."]
        if dropped := sum(text.dropped for text in self.texts):
            notes.append(f"Dropped as seen in training: {plural(dropped, 'document')}.")
        if unknown := those(lambda entry: entry.training_text != "known"):
            notes.append(f"Training text not known: {unknown}.")
        if lossy := those(lambda entry: entry.lossy):
            notes.append(f"{LOSSY_MARK} Decodes to another text: {lossy}.")
        if failed := those(lambda entry: entry.tokens_per_byte is None):
            notes.append(f"– Cannot encode all of the text: {failed}.")
        return notes + [f"Languages are from {self.credit}."] * bool(self.credit)

    def breakdowns(self) -> list[ReportTable]:
        """Tables of the tokens in each text and, with a parallel text, of each language's cost."""
        named = labels(self)
        lead = [
            words("Text", (text.name for text in self.texts)),
            numbers("Weight", (text.weight for text in self.texts), ".0%"),
            numbers("Bytes", (text.bytes for text in self.texts)),
        ]
        tokens = [numbers(named[each.tokenizer], each.tokens.values()) for each in self.ranking]
        tables = [ReportTable.of("Tokens by text", lead + tokens)]
        if self.parallel:
            costs = [
                numbers(named[entry.tokenizer], entry.language_costs.values(), ".2f")
                for entry in self.ranking
            ]
            languages = words("Language", self.ranking[0].languages)
            tables.append(ReportTable.of("Cost by language", [languages, *costs], [COST_NOTE]))
        return tables

    def _findings(self) -> list[ReportTable]:
        names = words("Tokenizer", labels(self).values())
        findings = [" ".join(entry.findings) for entry in self.ranking]
        return [ReportTable.of("Findings", [names, words("Findings", findings)])] * any(findings)


def rate_cell(entry: Entry) -> Cell:
    cell = number(entry.bytes_per_token, ".3f")
    return cell._replace(text=LOSSY_MARK + cell.text) if entry.lossy else cell


def behind_cell(entry: Entry, first: Entry) -> Cell:
    if entry.behind_percent is None:
        return NO_VALUE
    if entry is first or entry.tie:
        return Cell("tie" if entry.tie else "best", "good")
    return Cell(f"{entry.behind_percent:.{2 if entry.behind_percent < 1 else 1}f}%")


def runtimes(entry: Entry) -> str:
    return "all three" if entry.runs_in == RUNTIMES else " ".join(entry.runs_in) or "toktui only"


def _margin(entry: Entry) -> Cell:
    low, high = entry.behind_interval or (0, 0)
    return Cell(f"{(high - low) / 2:.2f}" if high > low else "", "muted")


def _worst(entry: Entry) -> Cell:
    cost = f"{entry.worst_cost:.1f}×" if entry.worst_cost else "–"
    return Cell(f"{visible(entry.worst_language or '')} {cost}")
