"""An evaluation as tables of finished text, for a terminal or a report to lay out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from toktui.engine.base.display import visible
from toktui.engine.base.tables import (
    NO_VALUE,
    Cell,
    Group,
    ReportTable,
    Role,
    Series,
    Tabular,
    Tone,
    number,
    to_html,
)
from toktui.engine.base.units import format_bytes, listed, plural
from toktui.engine.evaluation.headline import headline, own_tokens
from toktui.engine.evaluation.results import EvaluatedTokenizer, EvaluationResults, Health, Row

SEEN_MARK = "*"
LOSSY_MARK = "≈"
_FULL_BAR_PERCENT = 100
_RATIO_NOTE = "Ratio is bytes per token."
_PASSAGE_NOTE = (
    "Cost is the tokens for one short passage, relative to English. That is too little to rank "
    "by: --parallel takes real translations."
)
COST_NOTE = "Cost is tokens relative to English or, without English, to the cheapest."
_DIFF_NOTE = "Diff % is the share of the baseline's tokens saved."


@dataclass(frozen=True)
class Report:
    comparisons: Sequence[ReportTable]
    """A table for each baseline, with a line for each text."""
    notes: Sequence[str]
    """The footnotes that all the comparisons share."""
    languages: ReportTable
    health: ReportTable


class Evaluation(EvaluationResults, Tabular):
    """The result of an evaluation."""

    def report(self) -> Report:
        builder = _Builder(self)
        baselines: Sequence[EvaluatedTokenizer | None] = self.baselines or [None]
        comparisons = [builder.comparison(each) for each in baselines]
        return Report(comparisons, builder.notes(), builder.languages(), builder.health())

    def side_by_side(self) -> ReportTable:
        """All the comparisons in one table, for a screen that has few lines."""
        return _Builder(self).side_by_side()

    def tables(self) -> list[ReportTable]:
        report = self.report()
        *others, last = report.comparisons
        last = replace(last, notes=report.notes)
        return [*others, last, report.languages, report.health]

    @property
    def headline(self) -> dict[str, list[str]]:
        """The summary sentences for each evaluated tokenizer that is not a baseline."""
        return {each.name: headline(self, each.name) for each in self.subjects}

    def headlines(self) -> list[str]:
        """A paragraph for each tokenizer under test, the one with the fewest tokens first."""
        names = sorted((each.name for each in self.subjects), key=partial(own_tokens, self))
        said = {name: " ".join(self.headline[name]) for name in names}
        return [f"{self.labels[name]}: {text}" for name, text in said.items() if text]

    def _repr_html_(self) -> str:
        return to_html(self.tables(), lead=self.headlines())


class _Builder:
    def __init__(self, evaluation: EvaluationResults) -> None:
        self._evaluation = evaluation
        self._labels = evaluation.labels

    def comparison(self, baseline: EvaluatedTokenizer | None) -> ReportTable:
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
            better = Series("Better", winners, is_numeric=False, role="verdict")
            groups.append(Group("", [better], is_optional=True))
        sized = [f"{self._labels[each.name]} ({each.vocabulary.size:,})" for each in subjects]
        title = listed(sized)
        if baseline:
            title += f" against {self._labels[baseline.name]} ({baseline.vocabulary.size:,})"
        return ReportTable(title, lead, groups)

    def side_by_side(self) -> ReportTable:
        evaluation, names = self._evaluation, list(self._labels)
        rows, baselines = evaluation.rows, [column.name for column in evaluation.baselines]

        def ratio(row: Row, name: str) -> Cell:
            wins = names[1:] and row.is_fair_to(*names) and name in row.best()
            cell = number(row.ratio[name], ".2f", "good" if wins else "plain")
            return cell._replace(text=LOSSY_MARK + cell.text) if name in row.lossy else cell

        groups = []
        for name, label in self._labels.items():
            series = [
                Series("Tokens", [_count(row, name) for row in rows], role="background"),
                Series("Ratio", [ratio(row, name) for row in rows]),
            ]
            base = evaluation.bases.get(name)
            # On a narrow screen, a tokenizer that extends another shows only its Diff % against
            # that.
            foremost = [base.name] if base and base.name in baselines else baselines
            for baseline in baselines if name not in baselines else ():
                is_kept = name == names[0] and baseline in foremost
                role: Role = "derived" if is_kept else "background"
                cells = [_saving(row, name, baseline) for row in rows]
                bars = [_bar(row.saving(name, baseline)) for row in rows]
                heading = f"Diff % {self._labels[baseline]}"
                series.append(Series(heading, cells, bars=bars, is_signed=True, role=role))
            groups.append(Group(label, series))
        notes = [_RATIO_NOTE, *[_DIFF_NOTE] * bool(baselines)]
        notes += [f"{SEEN_MARK} Seen in training: no winner."] * any(row.seen_by for row in rows)
        title = listed([self._labels[column.name] for column in evaluation.subjects], most=3)
        if baselines:
            title += f" against {listed([self._labels[name] for name in baselines], most=3)}"
        return ReportTable(
            title, [_texts("Text", rows)], groups, notes + _dropped(rows) + self._problems(rows)
        )

    def notes(self) -> list[str]:
        rows = self._evaluation.rows
        notes = [_RATIO_NOTE]
        if self._evaluation.baselines:
            notes[0] += f" {_DIFF_NOTE}"
            if any(row.resampled for row in rows):
                notes.append("± is its 95% interval over documents. One that spans zero is a tie.")
        if any(row.seen_by for row in rows):
            notes.append(f"{SEEN_MARK} Seen in training, so it flatters the run and wins nothing.")
        notes += _dropped(rows)
        columns = self._evaluation.columns
        if unknown := [self._labels[c.name] for c in columns if c.training_text != "known"]:
            notes.append(f"Training text not known, or only in part: {listed(unknown)}.")
        return notes + self._problems(rows)

    def languages(self) -> ReportTable:
        evaluation = self._evaluation
        rows = evaluation.languages
        costs = {name: [row.cost[name] for row in rows] for name in self._labels}
        dearest = max((cost or 1 for each in costs.values() for cost in each), default=1)
        groups = []
        for name, label in self._labels.items():
            tokens = [_count(row, name, _tone_if_best(row, name)) for row in rows]
            relative = [Cell(f"{cost:.1f}×") if cost else NO_VALUE for cost in costs[name]]
            bars = [(cost or 0) / dearest for cost in costs[name]]
            groups.append(
                Group(
                    label,
                    [Series("Tokens", tokens, role="derived"), Series("Cost", relative, bars=bars)],
                )
            )
        notes = [COST_NOTE if evaluation.parallel else _PASSAGE_NOTE]
        notes += [f"The text is {evaluation.credit}."] * bool(evaluation.credit)
        notes += [f"{SEEN_MARK} Seen in training."] * any(row.seen_by for row in rows)
        return ReportTable(
            "Languages", [_texts("Language", rows)], groups, notes + self._problems(rows)
        )

    def health(self) -> ReportTable:
        evaluation = self._evaluation
        measures: dict[str, Callable[[EvaluatedTokenizer, Health], Cell]] = {
            "Vocabulary size": lambda column, _: number(column.vocabulary.size, ","),
            "Used": lambda _, health: number(health.used_share, ".1%"),
            "Tokens per word": lambda _, health: number(health.tokens_per_word, ".2f"),
            "Rényi efficiency": lambda _, health: number(health.renyi_efficiency, ".3f"),
            "Rényi, all ids": lambda _, health: number(health.renyi_efficiency_declared, ".3f"),
            "Worst language": lambda _, health: Cell(visible(health.worst_language or "")),
            "Worst cost": lambda _, health: number(health.worst_cost, ".2f"),
            "Language Gini": lambda _, health: number(health.language_gini, ".3f"),
            "Partial characters": lambda _, health: number(health.partial, ","),
            "Unreachable tokens": lambda _, health: number(health.unreachable, ","),
        }
        groups = []
        for column in evaluation.columns:
            cells = [
                measure(column, evaluation.health[column.name]) for measure in measures.values()
            ]
            groups.append(Group("", [Series(self._labels[column.name], cells)]))
        lead = Group("", [Series("Measure", list(map(Cell, measures)), is_numeric=False)])
        texts = f"{format_bytes(evaluation.health_bytes)} of {listed(evaluation.health_rows)}"
        return ReportTable("Vocabulary", [lead], groups, [f"Use, words and Rényi are on {texts}."])

    def _compression(self, name: str, baseline: EvaluatedTokenizer | None) -> Group:
        rows = self._evaluation.rows
        width = len(f"{max(count or 0 for row in rows for count in row.tokens.values()):,}")
        series = [
            Series("Tokens", [_count(row, name) for row in rows], width=width),
            Series("Ratio", [number(row.ratio[name], ".2f") for row in rows], role="derived"),
        ]
        if baseline:
            cells = [_saving(row, name, baseline.name) for row in rows]
            bars = [_bar(row.saving(name, baseline.name)) for row in rows]
            series.append(Series("Diff %", cells, bars=bars, is_signed=True))
            intervals = [row.interval(name, baseline.name) for row in rows]
            if any(intervals):
                margins = [f"{(each[1] - each[0]) / 2:.1f}" if each else "" for each in intervals]
                series.append(
                    Series("±", [Cell(text, "muted") for text in margins], role="derived")
                )
        return Group(self._labels[name], series)

    def _winner(self, row: Row, names: list[str], baseline: EvaluatedTokenizer | None) -> Cell:
        best = row.best(*names)
        if not row.is_fair_to(*names):
            return NO_VALUE
        if len(best) > 1:
            return Cell("Tie")
        if baseline and baseline.name in best:
            return Cell(self._labels[baseline.name], "bad")
        is_alone = len(self._evaluation.subjects) == 1
        return Cell("Ours" if is_alone else self._labels[best[0]], "good")

    def _problems(self, rows: Sequence[Row]) -> list[str]:
        notes = []
        for name, label in self._labels.items():
            if failed := [row for row in rows if name in row.problems]:
                texts = listed([row.name for row in failed])
                where = f"in {visible(failed[0].name)}, " if failed[1:] else ""
                why = visible(failed[0].problems[name])
                notes.append(f"– {label} cannot encode {texts} ({where}{why}).")
            if changed := [row.name for row in rows if name in row.lossy]:
                notes.append(f"{LOSSY_MARK} {label} decodes {listed(changed)} to another text.")
        return notes


def _dropped(rows: Sequence[Row]) -> list[str]:
    counts = [f"{plural(row.dropped, 'document')} of {row.name}" for row in rows if row.dropped]
    return [f"Dropped as seen in training: {listed(counts)}."] if counts else []


def _texts(heading: str, rows: Sequence[Row]) -> Group:
    names = [Cell(visible(row.name) + (f" {SEEN_MARK}" if row.seen_by else "")) for row in rows]
    sizes = [number(row.bytes, ",", "muted") for row in rows]
    return Group(
        "", [Series(heading, names, is_numeric=False), Series("Bytes", sizes, role="background")]
    )


def _count(row: Row, name: str, tone: Tone = "plain") -> Cell:
    cell = number(row.tokens[name], ",", tone)
    return cell._replace(text=LOSSY_MARK + cell.text) if name in row.lossy else cell


def _saving(row: Row, name: str, baseline: str) -> Cell:
    saving = row.saving(name, baseline)
    if not saving:
        return number(saving, ".1f")
    tone: Tone = "plain" if row.is_tie(name, baseline) else "good" if saving > 0 else "bad"
    return number(saving, "+.1f", tone)


def _bar(saving: float | None) -> float:
    return min(max((saving or 0) / _FULL_BAR_PERCENT, -1), 1)


def _tone_if_best(row: Row, name: str) -> Tone:
    is_best = len(row.tokens) > 1 and name in row.best()
    return "good" if is_best and name not in row.lossy and not row.seen_by else "plain"
