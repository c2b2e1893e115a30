"""JSON Lines, and JSON records in an array or one after another."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import OnError
from toktui.engine.sources.boundaries import Boundary, BoundaryFinder, schedule_between_boundaries
from toktui.engine.sources.storage import HEAD_BYTES
from toktui.engine.sources.streams import Buffer, Stream
from toktui.engine.sources.tables import Columns
from toktui.engine.sources.tasks import (
    LONGEST_BATCH,
    ReadSetup,
    Schedule,
    TaskResult,
    batch_findings,
    explain_text_error,
    ready,
    too_long,
)
from toktui.rustbpe import _core

_SAMPLE_RECORDS = 1000
_SAMPLE_BYTES = 64 << 20
_SPACE = b" \t\r\n"
_BETWEEN = re.compile(r"[ \t\r\n,]*")
_DECODER = json.JSONDecoder(strict=False, parse_int=float)  # int() refuses very long numbers


@dataclass(frozen=True)
class JsonSample:
    """The first records of a file."""

    records: list[Any]
    by_line: bool
    in_array: bool

    @property
    def are_documents(self) -> bool:
        return bool(self.records) and all(isinstance(one, str | dict) for one in self.records)

    @property
    def has_objects(self) -> bool:
        return any(isinstance(record, dict) for record in self.records)

    @property
    def columns(self) -> Columns:
        types: dict[str, set[type]] = {}
        for record in self.records:
            for key, value in record.items() if isinstance(record, dict) else ():
                types.setdefault(key, set()).add(type(value))
        all_null = tuple(key for key, seen in types.items() if seen == {type(None)})
        strings = tuple(key for key, seen in types.items() if str in seen or key in all_null)
        return Columns(tuple(types), strings, strings if self._is_wrapper else all_null)

    @property
    def _is_wrapper(self) -> bool:
        """In {"version": "1.1", "data": [{...}]}, the only string is a label and not the text."""
        if self.in_array or len(self.records) != 1 or not self.has_objects:
            return False
        lists = (value for value in self.records[0].values() if isinstance(value, list))
        return any(isinstance(item, dict) for items in lists for item in items)


def sample_json(text: Buffer, column: str, *, expect_lines: bool) -> JsonSample:
    """Look ahead until `column` shows a string, or enough records have shown none."""
    length = HEAD_BYTES
    while True:
        head = text.peek(length)
        sample = _parse_sample(head.decode(errors="replace"), expect_lines)
        columns = sample.columns
        enough = columns.named(column) in columns.strings or len(sample.records) >= _SAMPLE_RECORDS
        if enough or len(head) < length or length >= _SAMPLE_BYTES:
            return sample
        length *= 4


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


def schedule_json_lines(stream: Stream, column: str, setup: ReadSetup) -> Schedule:
    def parse(data: bytes, on_error: OnError) -> _core.Batch:
        return _core.Batch.from_json_lines(data, column, on_error)

    def frame(data: bytes, begin: Boundary, _end: Boundary, stored_bytes: int) -> TaskResult:
        try:
            batch = parse(data, setup.options.on_error)
        except _core.TextError as error:
            raise _explain(error, stream, begin.offset) from None
        return _load(batch, data, begin.offset, stored_bytes, stream, parse)

    return schedule_between_boundaries(
        stream, BoundaryFinder(b"\n", None, setup.check), frame, setup
    )


def schedule_json(stream: Stream, column: str, setup: ReadSetup) -> Schedule:
    """Only parsing finds where a record ends, so this schedule parses as it goes."""
    text = stream.text

    def parse(data: bytes, on_error: OnError) -> _core.Batch:
        return _core.Batch.from_json(data, column, on_error)[0]

    in_array = _next_byte(text, _SPACE) == b"["
    text.drop(in_array)
    length = setup.batch_bytes
    while _next_byte(text, _SPACE + b",") not in (b"]", b""):
        data, offset = text.peek(length), text.offset
        try:
            batch, used = _core.Batch.from_json(data, column, setup.options.on_error)
        except _core.TextError as error:
            raise _explain(error, stream, offset) from None
        if used:
            text.drop(used)
            yield ready(_load(batch, data, offset, stream.stored_progress(), stream, parse))
        elif len(data) < length:
            raise _cut_off(stream)
        elif length >= LONGEST_BATCH:
            raise too_long(stream.file.name, "the end of a record")
        length = setup.batch_bytes if used else 2 * length
    if in_array and text.read(1) != b"]":
        raise _cut_off(stream)
    if _next_byte(text, _SPACE):
        cause = f"{stream.file.name}, {stream.line(text.offset)}: more follows the last record."
        raise ToktuiError(cause, "Give one array of objects or strings, or one of them a line.")


def _next_byte(text: Buffer, ignored: bytes) -> bytes:
    while ahead := text.peek(256):
        rest = ahead.lstrip(ignored)
        text.drop(len(ahead) - len(rest))
        if rest:
            return rest[:1]
    return b""


def _load(
    batch: _core.Batch,
    data: bytes,
    offset: int,
    stored_bytes: int,
    stream: Stream,
    parse: Callable[[bytes, OnError], _core.Batch],
) -> TaskResult:
    def locate(document: int) -> str:
        end = bisect_right(range(len(data)), document, key=lambda n: len(parse(data[:n], "skip")))
        return f"{stream.file.name}, {stream.line(offset + end - 1)}"

    name = stream.file.name
    findings = batch_findings(batch, name, offset, lambda _, at: stream.byte(offset + at))
    return TaskResult(batch, locate, stored_bytes, findings)


def _explain(error: _core.TextError, stream: Stream, offset: int) -> ToktuiError:
    offset += error.offset
    places = dict.fromkeys([stream.file.name, stream.line(offset), stream.byte(offset)])
    return explain_text_error(error, ", ".join(places))


def _cut_off(stream: Stream) -> ToktuiError:
    cause = f"{stream.file.name} is cut off: its JSON from {stream.line(stream.text.offset)} on"
    return ToktuiError(f"{cause} never ends.", "Download or export it again.")
