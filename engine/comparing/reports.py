"""Writes a comparison's result as Markdown, as CSV, or as the values for JSON."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from typing import Any

from toktui.engine.base import tables
from toktui.engine.comparing import recipes
from toktui.engine.comparing.leaderboard import Leaderboard
from toktui.engine.comparing.results import Entry

_STORED = tuple(each.name for each in fields(Entry) if each.repr)
_DERIVED = ("bytes_per_token", "language_costs", "worst_language", "worst_cost", "gini")
_CSV_DECIMALS = 6


def to_record(board: Leaderboard) -> dict[str, Any]:
    return {
        "ranking": [_entry(entry) for entry in board.ranking],
        "texts": [asdict(text) for text in board.texts],
        "parallel": board.parallel,
        "credit": board.credit,
        "verdict": board.verdict,
    }


def to_markdown(board: Leaderboard) -> str:
    return tables.to_markdown(board.tables()) + "\n"


def to_csv(board: Leaderboard) -> str:
    """One row for each tokenizer, best first."""
    rows = [dict(_columns(rank, entry)) for rank, entry in enumerate(board.ranking, start=1)]
    return tables.to_csv(list(rows[0]), (row.values() for row in rows), decimals=_CSV_DECIMALS)


def _entry(entry: Entry) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in (*_STORED, *_DERIVED)}


def _columns(rank: int, entry: Entry) -> Iterator[tuple[str, object]]:
    yield "rank", rank
    for name, value in _entry(entry).items():
        if name == "behind_interval":
            yield from zip(("behind_low", "behind_high"), value or (None, None), strict=True)
        elif name == "differs_by":
            yield name, recipes.describe(value)
        elif isinstance(value, dict):
            yield from ((f"{name}:{key}", each) for key, each in value.items())
        else:
            yield name, " ".join(value) if isinstance(value, tuple) else value
