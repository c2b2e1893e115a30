"""An evaluation for a report or a program: Markdown, CSV, and the values for JSON."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from toktui.engine.base.display import visible
from toktui.engine.evaluation.results import Evaluation, Health, Row
from toktui.engine.evaluation.tables import Table, labels, tables

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$]")


def to_record(evaluation: Evaluation) -> dict[str, Any]:
    """Every number, without the texts. Tokenizers are named as they were given."""
    names = [column.name for column in evaluation.columns]
    return {
        "tokenizers": {
            column.name: {
                "vocab_size": column.vocabulary.size,
                "baseline": column.is_baseline,
                "run": column.run_name or None,
            }
            for column in evaluation.columns
        },
        "missing": dict(evaluation.missing),
        "rows": [
            _row(row) | {"diff_percent": _savings(evaluation, row)} for row in evaluation.rows
        ],
        "languages": [
            _row(row) | {"cost": {name: evaluation.cost(row, name) for name in names}}
            for row in evaluation.languages
        ],
        "health": {
            name: _health(evaluation.health[name], evaluation.inequality(name)) for name in names
        },
        "health_rows": list(evaluation.health_rows),
    }


def to_markdown(evaluation: Evaluation) -> str:
    sections = [_markdown_table(table) for table in tables(evaluation)]
    longest = [
        f"- {_escape(label)}: "
        + ", ".join(_escape(visible(token.data, whitespace=True)) for token in tokens)
        for name, label in labels(evaluation).items()
        if (tokens := evaluation.health[name].longest)
    ]
    sections += ["## Longest tokens", "\n".join(longest)] if longest else []
    return "\n\n".join([*sections, *map(_escape, evaluation.missing.values())]) + "\n"


def to_csv(evaluation: Evaluation) -> str:
    """One measurement a line, ready for a pivot table."""
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(("table", "text", "tokenizer", "measure", "value"))
    writer.writerows(map(_csv_cell, line) for line in _measurements(evaluation))
    return file.getvalue()


def _row(row: Row) -> dict[str, Any]:
    return {
        "name": row.name,
        "kind": row.kind,
        "bytes": row.size,
        "tokens": dict(row.tokens),
        "ratio": {name: row.ratio(name) for name in row.tokens},
        "seen_by": list(row.seen_by),
        "problems": dict(row.problems),
    }


def _savings(evaluation: Evaluation, row: Row) -> dict[str, dict[str, float | None]]:
    return {
        subject.name: {
            each.name: row.saving(subject.name, each.name) for each in evaluation.baselines
        }
        for subject in evaluation.subjects
    }


def _health(health: Health, gini: float | None) -> dict[str, Any]:
    longest = [
        {
            "id": token.id,
            "bytes": len(token.data),
            "text": token.data.decode(errors="backslashreplace"),
        }
        for token in health.longest
    ]
    return {
        **vars(health),
        "used_share": health.used_share,
        "language_gini": gini,
        "longest": longest,
    }


def _measurements(evaluation: Evaluation) -> Iterator[tuple[object, ...]]:
    record = to_record(evaluation)
    for name, health in record["health"].items():
        for table, rows in (("texts", record["rows"]), ("languages", record["languages"])):
            for row in rows:
                values = {key: row[key][name] for key in ("tokens", "ratio", "cost") if key in row}
                savings = row.get("diff_percent", {}).get(name, {})
                values |= {f"diff_percent_vs_{other}": saving for other, saving in savings.items()}
                values |= {"bytes": row["bytes"], "seen": int(name in row["seen_by"])}
                yield from ((table, row["name"], name, *item) for item in values.items())
        longest = enumerate(health.pop("longest"), start=1)
        values = {"vocab_size": record["tokenizers"][name]["vocab_size"], **health}
        values |= {f"longest_{place}": token["text"] for place, token in longest}
        yield from (("vocabulary", "", name, *item) for item in values.items())


def _csv_cell(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    if not isinstance(value, str):
        return round(value, 4) if isinstance(value, float) else value
    text = visible(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _markdown_table(table: Table) -> str:
    groups = [*table.lead, *table.groups]
    series = [each for group in groups for each in group.series]
    headings = [
        f"{group.title} {each.heading}".strip() for group in groups for each in group.series
    ]
    lines = [
        _markdown_row(map(_escape, headings)),
        _markdown_row("---:" if each.is_numeric else "---" for each in series),
        *(
            _markdown_row(_escape(cell.text) for cell in cells)
            for cells in zip(*(each.cells for each in series), strict=True)
        ),
    ]
    return "\n\n".join([f"## {_escape(table.title)}", "\n".join(lines), *map(_escape, table.notes)])


def _markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escape(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)
