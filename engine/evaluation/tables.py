"""An evaluation as tables of finished text, for a terminal or a report to lay out."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from toktui.engine.base.display import visible
from toktui.engine.base.units import format_bytes
from toktui.engine.evaluation.results import Column, Evaluation, Health, Row

Tone = Literal["plain", "good", "bad", "muted"]

SEEN_MARK = "*"
_LONGEST_LABEL = 20
_FULL_BAR_PERCENT = 100


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Series:
    """One column of a table."""

    heading: str
    cells: Sequence[Cell]
    is_numeric: bool = True
    bars: Sequence[float] = ()
    """Each row's value from 0 to 1, for those with the room to draw it."""
    is_signed: bool = False
    """The bars run from -1."""
    width: int = 0
    """The least, so that it lines up with its like in the next table."""


@dataclass(frozen=True)
class Group:
    """Columns under one tokenizer's name, or under none."""

    title: str
    series: Sequence[Series]
    is_optional: bool = False
    """It only sums up the others, and may go if there is no room for it."""


@dataclass(frozen=True)
class Table:
    title: str
    lead: Sequence[Group]
    """What each part repeats, if the table has to be cut into parts."""
    groups: Sequence[Group]
    notes: Sequence[str] = ()


_NONE = Cell("–", "muted")


def tables(evaluation: Evaluation) -> list[Table]:
    """The comparison with each baseline, then the languages and the vocabularies."""
    builder = _Builder(evaluation)
    baselines: Sequence[Column | None] = evaluation.baselines or [None]
    comparisons = [builder.comparison(each, each is baselines[-1]) for each in baselines]
    return [*comparisons, builder.languages(), builder.health()]


def labels(evaluation: Evaluation) -> dict[str, str]:
    """A short heading for each tokenizer, unless two would then look alike."""
    short = {
        each.name: _shorten(visible(each.run_name or each.name)) for each in evaluation.columns
    }
    uses = Counter(short.values())
    return {name: label if uses[label] == 1 else visible(name) for name, label in short.items()}


class _Builder:
    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._labels = labels(evaluation)

    def comparison(self, baseline: Column | None, with_notes: bool) -> Table:
        rows = self._evaluation.rows
        subjects = self._evaluation.subjects
        names = [column.name for column in subjects]
        lead = [_texts("Text", rows)]
        groups = [self._compression(name, baseline) for name in names]
        if baseline:
            lead.append(self._compression(baseline.name, None))
            names.append(baseline.name)
        if len(names) > 1:
            winners = [self._winner(row, names, baseline) for row in rows]
            groups.append(
                Group("", [Series("Better", winners, is_numeric=False)], is_optional=True)
            )
        notes = ["Ratio is bytes per token."]
        if baseline:
            notes[0] += " Diff % is the share of the baseline's tokens saved."
        if any(row.seen_by for row in rows):
            notes.append(f"{SEEN_MARK} Seen in training, so it flatters the run.")
        sized = [f"{self._labels[each.name]} ({each.vocabulary.size:,})" for each in subjects]
        title = _listed(sized)
        if baseline:
            title += f" against {self._labels[baseline.name]} ({baseline.vocabulary.size:,})"
        return Table(title, lead, groups, notes + self._problems(rows) if with_notes else ())

    def languages(self) -> Table:
        evaluation = self._evaluation
        rows = evaluation.languages
        costs = {name: [evaluation.cost(row, name) for row in rows] for name in self._labels}
        dearest = max((cost or 1 for each in costs.values() for cost in each), default=1)
        groups = []
        for name, label in self._labels.items():
            tokens = [_number(row.tokens[name], ",", _tone_if_best(row, name)) for row in rows]
            relative = [Cell(f"{cost:.1f}×") if cost else _NONE for cost in costs[name]]
            bars = [(cost or 0) / dearest for cost in costs[name]]
            groups.append(
                Group(label, [Series("Tokens", tokens), Series("Cost", relative, bars=bars)])
            )
        notes = ["Cost is the tokens for one passage, relative to English.", *self._problems(rows)]
        return Table("Languages", [_texts("Language", rows)], groups, notes)

    def health(self) -> Table:
        evaluation = self._evaluation
        measures: dict[str, Callable[[Column, Health], Cell]] = {
            "Vocabulary size": lambda column, _: _number(column.vocabulary.size, ","),
            "Used": lambda _, health: _number(health.used_share, ".1%"),
            "Tokens per word": lambda _, health: _number(health.tokens_per_word, ".2f"),
            "Rényi efficiency": lambda _, health: _number(health.renyi_efficiency, ".3f"),
            "Language Gini": lambda column, _: _number(evaluation.inequality(column.name), ".3f"),
            "Partial characters": lambda _, health: _number(health.partial, ","),
            "Unreachable tokens": lambda _, health: _number(health.unreachable, ","),
        }
        groups = []
        for column in evaluation.columns:
            cells = [
                measure(column, evaluation.health[column.name]) for measure in measures.values()
            ]
            groups.append(Group("", [Series(self._labels[column.name], cells)]))
        lead = Group("", [Series("Measure", list(map(Cell, measures)), is_numeric=False)])
        texts = f"{format_bytes(evaluation.health_bytes)} of {_listed(evaluation.health_rows)}"
        return Table("Vocabulary", [lead], groups, [f"Use, words and Rényi are on {texts}."])

    def _compression(self, name: str, baseline: Column | None) -> Group:
        rows = self._evaluation.rows
        width = len(f"{max(count or 0 for row in rows for count in row.tokens.values()):,}")
        series = [
            Series("Tokens", [_number(row.tokens[name], ",") for row in rows], width=width),
            Series("Ratio", [_number(row.ratio(name), ".2f") for row in rows]),
        ]
        if baseline:
            savings = [row.saving(name, baseline.name) for row in rows]
            cells = [
                _number(saving, "+.1f" if saving else ".1f", _tone_of_sign(saving))
                for saving in savings
            ]
            bars = [min(max((saving or 0) / _FULL_BAR_PERCENT, -1), 1) for saving in savings]
            series.append(Series("Diff %", cells, bars=bars, is_signed=True))
        return Group(self._labels[name], series)

    def _winner(self, row: Row, names: list[str], baseline: Column | None) -> Cell:
        best = row.best(*names)
        if len(best) != 1:
            return Cell("Tie") if best else _NONE
        if baseline and baseline.name in best:
            return Cell(self._labels[baseline.name], "bad")
        is_alone = len(self._evaluation.subjects) == 1
        return Cell("Ours" if is_alone else self._labels[best[0]], "good")

    def _problems(self, rows: Sequence[Row]) -> list[str]:
        notes = []
        for name, label in self._labels.items():
            if failed := [row for row in rows if name in row.problems]:
                texts = _listed([row.name for row in failed])
                where = f"in {visible(failed[0].name)}, " if failed[1:] else ""
                why = visible(failed[0].problems[name])
                notes.append(f"– {label} cannot encode {texts} ({where}{why}).")
        return notes


def _texts(heading: str, rows: Sequence[Row]) -> Group:
    names = [Cell(visible(row.name) + (f" {SEEN_MARK}" if row.seen_by else "")) for row in rows]
    sizes = [_number(row.size, ",", "muted") for row in rows]
    return Group("", [Series(heading, names, is_numeric=False), Series("Bytes", sizes)])


def _number(value: float | None, style: str, tone: Tone = "plain") -> Cell:
    return _NONE if value is None else Cell(format(value, style), tone)


def _tone_of_sign(value: float | None) -> Tone:
    return "plain" if not value else "good" if value > 0 else "bad"


def _tone_if_best(row: Row, name: str) -> Tone:
    return "good" if len(row.tokens) > 1 and name in row.best() else "plain"


def _listed(names: Sequence[str], most: int = 5) -> str:
    shown = [visible(name) for name in names]
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _shorten(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"…{label[1 - _LONGEST_LABEL :]}"
