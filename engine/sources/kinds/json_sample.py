"""Parses the first records of a JSON file, to learn its layout and its columns."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from toktui.engine.sources.files.storage import HEAD_BYTES, Buffer
from toktui.engine.sources.kinds.columns import MANY_ROWS, Columns, KeyPath, is_default, strings_in
from toktui.engine.sources.kinds.conversations import MESSAGE_KEYS
from toktui.engine.sources.kinds.json_tables import (
    DECODER,
    Shape,
    are_lists_of_text,
    common_keys,
    parse_start,
    shape_of,
)

_SAMPLE_RECORDS = 1000
_SAMPLE_BYTES = 64 << 20
_SURVEY_BYTES = 1 << 20
_DEEPEST = 12
_LABEL_KEY = re.compile(
    r"(?:^|[_ -])(?:id|uuid|ur[il]|path|file(?:name)?|source|date|time(?:stamp)?|lang(?:uage)?)$",
    re.I,
)
_BETWEEN = re.compile(r"[ \t\r\n,]*")


@dataclass(frozen=True)
class JsonSample:
    records: list[Any]
    by_line: bool
    """Whether each record has a line of its own, so that the file can be divided between lines."""
    in_array: bool

    @property
    def are_documents(self) -> bool:
        return bool(self.records) and all(isinstance(one, str | dict) for one in self.records)

    @property
    def has_objects(self) -> bool:
        return any(isinstance(record, dict) for record in self.records)

    @cached_property
    def columns(self) -> Columns:
        types: dict[str, set[type]] = {}
        paths: dict[KeyPath, None] = {}
        rows = [record for record in self.records if isinstance(record, dict)]
        for row in rows:
            for key, value in row.items():
                types.setdefault(key, set()).add(type(value))
                paths |= dict.fromkeys(_text_paths(value, (key,)))
        strings = [(key,) for key, seen in types.items() if str in seen]
        nested = [path for path in paths if len(path) > 1 or str not in types[path[0]]]
        empty = [(key,) for key, seen in types.items() if seen == {type(None)}]
        plain = () if self._is_wrapper else tuple(strings)
        texts = (*strings, *nested, *empty)
        return Columns(tuple(types), texts, plain, tuple(nested), lambda: rows)

    @cached_property
    def shape(self) -> Shape | None:
        """If the file is one object that holds a table, whether its rows are in lists or keyed."""
        return shape_of(self.records[0]) if len(self.records) == 1 and self.has_objects else None

    @property
    def has_many_rows(self) -> bool:
        """Whether the file has many like records with text, at its top level or in one object."""
        return bool(self.shape or common_keys(self.records) or are_lists_of_text(self.records))

    def is_settings(self, wanted: Sequence[str]) -> bool:
        """Whether the file is one object of settings, such as a locale file, not a document.

        It is if it lacks the wanted key, or has at least half of its text outside `text`.
        """
        if len(self.records) != 1 or not self.has_objects:
            return False
        if (paths := self.columns.by_name(wanted)) is None:
            return not self.in_array
        if not is_default(wanted) or paths[0] in self.columns.nested:
            return False
        strings = list(strings_in(self.records[0]))
        chosen = sum(len(text) for path, text in strings if path == paths[0])
        return 2 * chosen <= sum(
            len(text) for path, text in strings if not _LABEL_KEY.search(path[-1])
        )

    @property
    def _is_wrapper(self) -> bool:
        """Whether the file is one object around a list of records, as in {"data": [{...}]}."""
        if self.in_array or len(self.records) != 1 or not self.has_objects:
            return False
        lists = (value for value in self.records[0].values() if isinstance(value, list))
        return any(isinstance(item, dict) for items in lists for item in items)


def _text_paths(value: Any, path: KeyPath, depth: int = 0) -> Iterator[KeyPath]:
    """The paths within a value at which there is a string or a list of messages."""
    if isinstance(value, str):
        yield path
    elif isinstance(value, dict) and depth < _DEEPEST:
        for key, inner in value.items():
            yield from _text_paths(inner, (*path, key), depth + 1)
    elif isinstance(value, list) and depth < _DEEPEST:
        for item in value:
            for inner in _text_paths(item, path, depth + 1):
                if isinstance(item, dict) and inner[len(path)] in MESSAGE_KEYS:
                    yield path
                yield inner


def sample_json(
    text: Buffer, wanted: Sequence[str], max_row_bytes: int, *, expect_lines: bool
) -> JsonSample:
    """Parse the first records of `text` without consuming them.

    It looks further until some rows have the wanted columns, or many rows have lacked them.
    """
    length, longest = HEAD_BYTES, min(_SAMPLE_BYTES, max_row_bytes // 2)  # parsing copies it
    while True:
        head = text.peek(length)
        sample = _parse_sample(head.decode(errors="replace"), expect_lines)
        has_rows = len(sample.records) >= MANY_ROWS or length >= _SURVEY_BYTES
        enough = len(sample.records) >= _SAMPLE_RECORDS or (
            has_rows and sample.columns.by_name(wanted)
        )
        if enough or len(head) < length:
            return sample
        if length >= longest:
            return sample if sample.records else _start_of_table(head) or sample
        length = min(4 * length, longest)


def _start_of_table(head: bytes) -> JsonSample | None:
    """Parse the start of one object that is too large to parse whole. None unless it is a table."""
    start = parse_start(head[: 4 * _SURVEY_BYTES].decode(errors="replace").lstrip())
    sample = JsonSample([start], by_line=False, in_array=False)
    return sample if sample.shape else None


def _parse_sample(head: str, expect_lines: bool) -> JsonSample:
    """Parse the start of a file both as JSON and as JSON Lines, and keep whichever fits.

    The file's name is not enough, because each is often saved under the other's suffix.
    """
    head = head.lstrip()
    in_array = head.startswith("[")
    records: list[Any] = []
    ends = [int(in_array)]
    with suppress(ValueError, RecursionError):
        while len(records) < _SAMPLE_RECORDS:
            start = match.end() if (match := _BETWEEN.match(head, ends[-1])) else ends[-1]
            record, end = DECODER.raw_decode(head, start)
            records.append(record)
            ends.append(end)
    lines = head.split("\n", _SAMPLE_RECORDS)[:_SAMPLE_RECORDS]
    has_a_list_a_line = in_array and len(lines) > MANY_ROWS and _parse_lines(lines[:1])
    if has_a_list_a_line and are_lists_of_text(lists := _parse_lines(lines)):
        return JsonSample(lists, by_line=True, in_array=False)
    on_own_lines = not in_array and bool(_parse_lines(lines[:1]))
    is_spread = len(records) > 1 or (bool(records) and not head[ends[-1] :].strip("], \t\r\n"))
    if on_own_lines or (expect_lines and not in_array and not is_spread):
        by_line = _parse_lines(lines)
        if expect_lines or len(by_line) >= len(records) > 1:
            return JsonSample(by_line, by_line=True, in_array=False)
    return JsonSample(records, by_line=False, in_array=in_array)


def _parse_lines(lines: list[str]) -> list[Any]:
    records = []
    for line in lines:
        with suppress(ValueError, RecursionError):
            records.append(DECODER.decode(line))
    return records
