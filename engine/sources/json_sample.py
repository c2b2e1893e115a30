"""The first records of a JSON file, which show its form and its columns."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from toktui.engine.sources.storage import HEAD_BYTES, Buffer
from toktui.engine.sources.tables import MESSAGE_KEYS, Columns, KeyPath

_SAMPLE_RECORDS = 1000
_SAMPLE_BYTES = 64 << 20
_DEEPEST = 12
_BETWEEN = re.compile(r"[ \t\r\n,]*")
_DECODER = json.JSONDecoder(strict=False, parse_int=float)  # int() refuses very long numbers


@dataclass(frozen=True)
class JsonSample:
    records: list[Any]
    by_line: bool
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
        chars: Counter[KeyPath] = Counter()
        for record in self.records:
            for key, value in record.items() if isinstance(record, dict) else ():
                types.setdefault(key, set()).add(type(value))
                for path, text in _texts_in(value, (key,)):
                    chars[path] += len(text)
        strings = [(key,) for key, seen in types.items() if str in seen]
        nested = [path for path in chars if len(path) > 1 or str not in types[path[0]]]
        empty = [(key,) for key, seen in types.items() if seen == {type(None)}]
        plain = () if self._is_wrapper else tuple(strings)
        texts = (*strings, *nested, *empty)
        return Columns(tuple(types), texts, plain, tuple(nested), chars.__getitem__)

    @property
    def _is_wrapper(self) -> bool:
        """In {"version": "1.1", "data": [{...}]}, the only string is a label and not the text."""
        if self.in_array or len(self.records) != 1 or not self.has_objects:
            return False
        lists = (value for value in self.records[0].values() if isinstance(value, list))
        return any(isinstance(item, dict) for items in lists for item in items)


def _texts_in(value: Any, path: KeyPath, depth: int = 0) -> Iterator[tuple[KeyPath, str]]:
    """Each string in a value, under every path by which the core would read it."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict) and depth < _DEEPEST:
        for key, inner in value.items():
            yield from _texts_in(inner, (*path, key), depth + 1)
    elif isinstance(value, list) and depth < _DEEPEST:
        for item in value:
            is_message = isinstance(item, dict)
            keys = [(*path, key) for key in MESSAGE_KEYS] if is_message else []
            for inner, text in _texts_in(item, path, depth + 1):
                if inner in keys:
                    yield path, text
                yield inner, text


def sample_json(
    text: Buffer, wanted: Sequence[str], max_row_bytes: int, *, expect_lines: bool
) -> JsonSample:
    """Look ahead until the wanted columns show text, or enough records have shown none."""
    length, longest = HEAD_BYTES, min(_SAMPLE_BYTES, max_row_bytes // 2)  # parsing copies it
    while True:
        head = text.peek(length)
        sample = _parse_sample(head.decode(errors="replace"), expect_lines)
        enough = sample.columns.stated(wanted) or len(sample.records) >= _SAMPLE_RECORDS
        if enough or len(head) < length or length >= longest:
            return sample
        length = min(4 * length, longest)


def _parse_sample(head: str, expect_lines: bool) -> JsonSample:
    head = head.lstrip()
    in_array = head.startswith("[")
    records: list[Any] = []
    ends = [int(in_array)]
    with suppress(ValueError, RecursionError):
        while len(records) < _SAMPLE_RECORDS:
            start = match.end() if (match := _BETWEEN.match(head, ends[-1])) else ends[-1]
            record, end = _DECODER.raw_decode(head, start)
            records.append(record)
            ends.append(end)
    lines = head.split("\n", _SAMPLE_RECORDS)[:_SAMPLE_RECORDS]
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
            records.append(_DECODER.decode(line))
    return records
