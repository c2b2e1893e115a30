"""Tells whether one JSON object is a table, or settings such as a source tree has.

A lock file has many records of one shape too. But its strings are versions, addresses and hashes,
and a table's strings are text. A locale file has text, but in short strings under names, not ids.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Literal

from toktui.engine.sources.kinds.columns import MANY_ROWS, strings_in

Shape = Literal["listed", "keyed"]
"""Whether a table's rows are in lists, which --text-column can name, or each under its own key."""

DECODER = json.JSONDecoder(strict=False, parse_int=float)  # int() refuses very long numbers

_ROWS_EXAMINED = 1000
_DEEPEST_WRAPPER = 2
_DOCUMENT_CHARS = 200  # the strings of a locale file are shorter on average, and a hash always is
_LABEL_CHARS = 60  # the strings of a program's interface are shorter on average
_DIGIT = re.compile(r"\d")
_SOURCE_CODE_KEYS = {
    "cells",  # a notebook
    *("$schema", "openapi", "swagger"),  # schemas
    *("lockfileVersion", "content-hash", "pins"),  # the lock files of npm, Composer and Swift
}
_WORDS = re.compile(r"[a-zA-Z]{2}\W?\s|\s[a-zA-Z]{2}|[^\0-\x7f]")
"""A word beside a space, or a script that may have no spaces."""
_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_BEFORE_ITEM = re.compile(r"\s*[\[,]\s*")


def shape_of(value: dict[str, Any]) -> Shape | None:
    """How the object holds its rows, or None unless nearly all its strings are in rows."""
    if not _SOURCE_CODE_KEYS.isdisjoint(value):
        return None
    if _is_numbered_table(value) or _has_documents(value) or _is_split_frame(value):
        return "keyed"
    if _has_columns(value) and _is_text(value, within=value):
        if all(map(_has_named_labels, value.values())):  # a locale file of several languages
            return None
        return "keyed" if any(isinstance(each, dict) for each in value.values()) else "listed"
    tables = list(_tables_in(value))
    if not tables:
        return None
    largest = max(tables, key=_chars)
    alike = [table for table in tables if _fields(table) == _fields(largest)]
    if sum(map(_chars, alike)) <= 0.9 * _chars(value):
        return None
    return "keyed" if isinstance(largest, dict) else "listed"


def are_lists_of_text(records: list[Any]) -> bool:
    """Whether there are many records, and each is a list, such as a row's cells or its messages."""
    first = records[:_ROWS_EXAMINED]
    if len(first) < MANY_ROWS or not all(isinstance(record, list) for record in first):
        return False
    are_messages = common_keys([item for record in first for item in record[:1]])
    return bool(are_messages or len(set(map(len, first))) == 1) and _is_text(first, within=first)


def common_keys(records: list[Any]) -> list[str]:
    """The keys under which nearly all the records have strings. Too few records have none."""
    first = records[:_ROWS_EXAMINED]
    rows = [record for record in first if isinstance(record, dict)]
    keys = Counter(key for row in rows for key, value in row.items() if any(strings_in(value)))
    least = 0.9 * len(first)
    return [key for key, times in keys.items() if times >= least] if len(rows) >= MANY_ROWS else []


def parse_start(text: str, start: int = 0, depth: int = _DEEPEST_WRAPPER) -> Any:
    """The object or list that begins at `start`, with those members that end within the text."""
    is_object = text.startswith("{", start)
    members: dict[Any, Any] = {}
    with suppress(ValueError, RecursionError):
        while before := (_KEY if is_object else _BEFORE_ITEM).match(text, start):
            key = DECODER.decode(before[1]) if is_object else len(members)
            try:
                members[key], start = DECODER.raw_decode(text, before.end())
            except ValueError:
                if depth and text.startswith(("{", "["), before.end()):
                    members[key] = parse_start(text, before.end(), depth - 1)
                break
    return members if is_object else list(members.values())


def _tables_in(value: Any, depth: int = _DEEPEST_WRAPPER) -> Iterator[Any]:
    """The lists and objects of many records, as in {"train": [...], "test": [...]}."""
    if isinstance(value, list | dict) and _is_table(value):
        yield value
    elif isinstance(value, dict) and depth:
        for inner in value.values():
            yield from _tables_in(inner, depth - 1)


def _is_table(value: list[Any] | dict[str, Any]) -> bool:
    """Whether a list or an object holds records with common fields.

    In an object those fields must hold text, since settings are often records under keys too.
    """
    fields = _fields(value)
    if not fields or isinstance(value, list):
        return bool(fields)
    rows = _first_rows(value)
    cells = [row.get(field) for row in rows if isinstance(row, dict) for field in fields]
    return _is_text(cells, within=rows) and not _has_named_labels(value)


def _has_named_labels(value: Any) -> bool:
    """Whether an object has short strings under names. An id nearly always has a digit."""
    if not isinstance(value, dict):
        return False
    first = dict(islice(value.items(), _ROWS_EXAMINED))
    if 2 * sum(bool(_DIGIT.search(key)) for key in first) >= len(first):
        return False
    lengths = [len(text) for _, text in strings_in(first)]
    return sum(lengths) < _LABEL_CHARS * len(lengths)


def _fields(table: list[Any] | dict[str, Any]) -> set[str]:
    return set(common_keys(_first_rows(table))) if len(table) >= MANY_ROWS else set()


def _first_rows(table: list[Any] | dict[str, Any]) -> list[Any]:
    """The first rows of a list or an object. Of a list under a key, only the first item counts."""
    if isinstance(table, list):
        return table[:_ROWS_EXAMINED]
    entries = islice(table.values(), _ROWS_EXAMINED)
    return [row for each in entries for row in (each[:1] if isinstance(each, list) else [each])]


def _has_columns(value: dict[str, Any]) -> bool:
    """Whether the object has several columns of one length, as a data frame is saved."""
    lengths = {len(each) if isinstance(each, list | dict) else 0 for each in value.values()}
    return len(value) > 1 and len(lengths) == 1 and min(lengths) >= MANY_ROWS


def _is_text(cells: Any, within: Any) -> bool:
    """Whether the cells have text that makes up over a third of all the strings around them."""
    strings = (text for _, text in strings_in(cells))
    chars = sum(
        len(text) for text in strings if len(text) >= _DOCUMENT_CHARS or _WORDS.search(text)
    )
    return 3 * chars > _chars(within)


def _has_documents(value: dict[str, Any]) -> bool:
    """Whether the object has a long text under each of many keys."""
    if len(value) < MANY_ROWS or not all(isinstance(each, str) for each in value.values()):
        return False
    return _chars(value) >= _DOCUMENT_CHARS * len(value)


def _is_split_frame(value: dict[str, Any]) -> bool:
    """Whether it is what pandas writes for orient="split"."""
    rows = value.get("data")
    return "columns" in value and isinstance(rows, list) and are_lists_of_text(rows)


def _is_numbered_table(value: dict[str, Any]) -> bool:
    """Whether row numbers are the keys of the rows, or of each column's cells, as in pandas."""
    by_row = _is_numbered(value) and bool(common_keys(list(value.values())))
    return by_row or (all(map(_is_numbered, value.values())) and _chars(value) > 0)


def _is_numbered(value: Any) -> bool:
    return isinstance(value, dict) and len(value) >= MANY_ROWS and all(map(str.isdecimal, value))


def _chars(value: Any) -> int:
    return sum(len(text) for _, text in strings_in(value))
