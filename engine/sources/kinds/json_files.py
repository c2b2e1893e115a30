"""Reads JSON Lines, and JSON with records in an array or one after another. The core parses it."""

import re
from collections.abc import Sequence
from functools import partial

from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.files.places import Place
from toktui.engine.sources.files.storage import HEAD_BYTES, Buffer
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds.boundaries import (
    Boundary,
    BoundaryFinder,
    schedule_between_boundaries,
)
from toktui.engine.sources.kinds.columns import AS_SOURCE_CODE, KeyPath
from toktui.engine.sources.kinds.json_sample import JsonSample, sample_json
from toktui.engine.sources.kinds.kind import FileKind, OpenedFile
from toktui.engine.sources.kinds.tasks import (
    ReadSetup,
    Schedule,
    TaskResult,
    batch_findings,
    explain_text_error,
    ready,
    too_long,
)
from toktui.rustbpe import _core

OBJECTS = re.compile(rb'\s*(?:\[\s*)?\{\s*"')
"""How a file of JSON objects begins."""

_SPACE = b" \t\r\n"


def _open(
    stream: Stream, options: ReadOptions, max_row_bytes: int, *, expect_lines: bool = False
) -> OpenedFile:
    sample = sample_json(stream.text, options.text_column, max_row_bytes, expect_lines=expect_lines)
    return _opened(stream, sample, options)


def _open_if_table(stream: Stream, options: ReadOptions, max_row_bytes: int) -> OpenedFile | None:
    """Open a JSON file that holds documents. Returns None for settings such as package.json."""
    wanted = options.text_column
    sample = sample_json(stream.text, wanted, max_row_bytes, expect_lines=False)
    has_text = sample.columns.find(wanted) is not None or not sample.has_objects
    has_documents = sample.columns.by_name(wanted) or (sample.are_documents and has_text)
    if sample.has_many_rows or (has_documents and not sample.is_settings(wanted)):
        return _opened(stream, sample, options)
    return None


def open_unnamed(
    stream: Stream, options: ReadOptions, max_row_bytes: int, *, is_txt: bool
) -> OpenedFile | None:
    """Open a pipe or a file that is not named as JSON, if it clearly is a table of JSON objects."""
    in_folder, wanted = stream.file.in_folder, options.text_column
    if is_txt and options.separator and options.separator + b"\n" in stream.text.peek(HEAD_BYTES):
        return None
    sample = sample_json(stream.text, wanted, max_row_bytes, expect_lines=False)
    has_rows = not in_folder and len(sample.records) > 1 and sample.are_documents
    has_column = sample.columns.by_name(wanted) and not (in_folder and sample.is_settings(wanted))
    if sample.has_many_rows or (not is_txt and (has_rows or has_column)):
        return _opened(stream, sample, options)
    return None


def _opened(stream: Stream, sample: JsonSample, options: ReadOptions) -> OpenedFile:
    if sample.shape == "keyed" and not sample.columns.by_name(options.text_column):
        raise ToktuiError(
            f"{stream.file.name} is a table in one JSON object, with its rows keyed by ids or "
            "row numbers, which toktui does not read.",
            'Save it as a list of rows, as to_json(orient="records") does in pandas. '
            + AS_SOURCE_CODE,
        )
    columns = sample.columns if sample.has_objects else None
    if sample.by_line:
        schedule = partial(_schedule_json_lines, stream)
        return OpenedFile("jsonl", schedule, columns, is_divisible=stream.is_seekable)
    return OpenedFile("json", partial(_schedule_json, stream), columns)


JSON_LINES = FileKind(
    name="jsonl", suffixes=(".jsonl", ".ndjson"), open=partial(_open, expect_lines=True)
)
JSON = FileKind(name="json", suffixes=(".json",), open=_open, open_if_table=_open_if_table)


def _schedule_json_lines(stream: Stream, paths: Sequence[KeyPath], setup: ReadSetup) -> Schedule:
    def frame(data: bytes, begin: Boundary, _end: Boundary, stored_bytes: int) -> TaskResult:
        try:
            batch = _core.Batch.from_json_lines(data, paths, setup.options.on_error)
        except _core.TextError as error:
            raise _explain(error, stream, begin.offset) from None
        return _result(batch, begin.offset, stored_bytes, stream)

    return schedule_between_boundaries(
        stream, BoundaryFinder(b"\n", None, setup.check), frame, setup
    )


def _schedule_json(stream: Stream, paths: Sequence[KeyPath], setup: ReadSetup) -> Schedule:
    """Yield a task for each batch. Parsing happens here, since only it finds a record's end."""
    text = stream.text

    in_array = _next_byte(text, _SPACE) == b"["
    text.drop(in_array)
    length = setup.batch_bytes
    while _next_byte(text, _SPACE + b",") not in (b"]", b""):
        data, offset = text.peek(length), text.offset
        try:
            batch, used = _core.Batch.from_json(data, paths, setup.options.on_error)
        except _core.TextError as error:
            raise _explain(error, stream, offset) from None
        if used:
            text.drop(used)
            yield ready(_result(batch, offset, stream.stored_progress(), stream))
        elif len(data) < length:
            raise _cut_off(stream)
        elif length >= setup.max_row_bytes:
            raise too_long(
                f"{stream.file.name}, {stream.line(offset)}", "a record", setup.max_row_bytes
            )
        length = setup.batch_bytes if used else min(2 * length, setup.max_row_bytes)
    if in_array and text.read(1) != b"]":
        raise _cut_off(stream)
    if _next_byte(text, _SPACE):
        cause = f"{stream.file.name}, {stream.line(text.offset)}: more follows the last record."
        raise ToktuiError(cause, "Give one array of objects or strings, or one of them a line.")


def _next_byte(text: Buffer, ignored: bytes) -> bytes:
    """Drop any `ignored` bytes, and return the byte after them without dropping it."""
    while ahead := text.peek(256):
        rest = ahead.lstrip(ignored)
        text.drop(len(ahead) - len(rest))
        if rest:
            return rest[:1]
    return b""


def _result(batch: _core.Batch, offset: int, stored_bytes: int, stream: Stream) -> TaskResult:
    def place(document: int) -> Place:
        return Place(stream.file, "byte", offset + batch.origin_of(document))

    name = stream.file.name
    findings = batch_findings(batch, name, offset, lambda _, at: stream.byte(offset + at))
    return TaskResult(batch, place, stored_bytes, findings)


def _explain(error: _core.TextError, stream: Stream, offset: int) -> ToktuiError:
    offset += error.offset
    places = dict.fromkeys([stream.file.name, stream.line(offset), stream.byte(offset)])
    return explain_text_error(error, ", ".join(places))


def _cut_off(stream: Stream) -> ToktuiError:
    cause = f"{stream.file.name} is cut off: its JSON from {stream.line(stream.text.offset)} on"
    return ToktuiError(f"{cause} never ends.", "Download or export it again.")
