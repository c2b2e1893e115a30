"""Writes an evaluation's result as Markdown, as CSV, or as the values for JSON."""

from collections.abc import Iterator
from typing import Any

from toktui.engine.base import tables
from toktui.engine.base.display import visible
from toktui.engine.base.tables import escape_markdown
from toktui.engine.evaluation.results import Health
from toktui.engine.evaluation.tables import Evaluation

_ROW_FIELDS = (
    "name",
    "kind",
    "bytes",
    "tokens",
    "ratio",
    "seen_by",
    "dropped",
    "problems",
    "lossy",
)


def to_record(evaluation: Evaluation) -> dict[str, Any]:
    """The evaluation's numbers for JSON. Tokenizers are named as they were given."""
    differences = ("diff_percent", "diff_interval", "tie")
    return {
        "headline": evaluation.headline,
        "tokenizers": {
            name: _fields(column, "vocab_size", "baseline", "run", "training_text")
            for name, column in evaluation.tokenizers.items()
        },
        "missing": dict(evaluation.missing),
        "rows": [_fields(row, *_ROW_FIELDS, *differences) for row in evaluation.rows],
        "scores": {
            name: {baseline: score._asdict() for baseline, score in scores.items()}
            for name, scores in evaluation.scores.items()
        },
        "languages": [_fields(row, *_ROW_FIELDS, "cost") for row in evaluation.languages],
        "health": {name: _health(health) for name, health in evaluation.health.items()},
        "health_rows": list(evaluation.health_rows),
    }


def to_markdown(evaluation: Evaluation) -> str:
    sections = [
        *map(escape_markdown, evaluation.headlines()),
        tables.to_markdown(evaluation.tables()),
    ]
    longest = [
        f"- {escape_markdown(label)}: "
        + ", ".join(escape_markdown(visible(token.data, whitespace=True)) for token in tokens)
        for name, label in evaluation.labels.items()
        if (tokens := evaluation.health[name].longest)
    ]
    sections += ["## Longest tokens", "\n".join(longest)] if longest else []
    missing = [escape_markdown(visible(why)) for why in evaluation.missing.values()]
    return "\n\n".join([*sections, *missing]) + "\n"


def to_csv(evaluation: Evaluation) -> str:
    """One measurement a line, ready for a pivot table."""
    headings = ("table", "text", "tokenizer", "measure", "value")
    return tables.to_csv(headings, _measurements(evaluation))


def _fields(value: object, *names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _health(health: Health) -> dict[str, Any]:
    longest = [_fields(token, "id", "bytes", "text") for token in health.longest]
    return {**vars(health), "used_share": health.used_share, "longest": longest}


def _measurements(evaluation: Evaluation) -> Iterator[tuple[object, ...]]:
    record = to_record(evaluation)
    for name, health in record["health"].items():
        for table, rows in (("texts", record["rows"]), ("languages", record["languages"])):
            for row in rows:
                values = {key: row[key][name] for key in ("tokens", "ratio", "cost") if key in row}
                savings = row.get("diff_percent", {}).get(name, {})
                values |= {f"diff_percent_vs_{other}": saving for other, saving in savings.items()}
                for other, interval in row.get("diff_interval", {}).get(name, {}).items():
                    if interval:
                        values[f"diff_low_vs_{other}"], values[f"diff_high_vs_{other}"] = interval
                values |= {"bytes": row["bytes"], "seen": int(name in row["seen_by"])}
                values["dropped"] = row["dropped"]
                values["lossy"] = int(name in row["lossy"])
                yield from ((table, row["name"], name, *item) for item in values.items())
        longest = enumerate(health.pop("longest"), start=1)
        values = {"vocab_size": record["tokenizers"][name]["vocab_size"], **health}
        values["training_text"] = record["tokenizers"][name]["training_text"]
        values |= {f"longest_{place}": token["text"] for place, token in longest}
        yield from (("vocabulary", "", name, *item) for item in values.items())
