"""What kind of file this is, from its name and its first bytes."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import Kind, ReadOptions
from toktui.engine.sources import parquet
from toktui.engine.sources.corpus import COUNTS_MAGIC, COUNTS_SUFFIX
from toktui.engine.sources.delimited import DelimitedSource
from toktui.engine.sources.json_records import sample_json, schedule_json, schedule_json_lines
from toktui.engine.sources.report import Topic
from toktui.engine.sources.streams import CODECS, PACKED_SUFFIXES, Stream
from toktui.engine.sources.tables import Columns
from toktui.engine.sources.tasks import ReadSetup, Schedule
from toktui.engine.sources.text import schedule_text

_SUFFIXES: dict[str, Kind] = {
    "parquet": "parquet",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "json",
    "csv": "csv",
    "tsv": "tsv",
    "txt": "text",
}
_OBJECTS = re.compile(rb'\s*(?:\[\s*)?\{\s*"')
_SNIFF_BYTES = 8192
_BINARY_MAGIC = b"%PDF-", b"PK\x03\x04", b"\xfd7zXZ\0", b"\x89PNG", b"\xff\xd8\xff", b"ARROW1\0"
_TAR = re.compile(rb".{257}ustar(?:\0|  \0)", re.DOTALL)
_COUNTS = COUNTS_MAGIC + b'{"format_version"'
_TELLING = *_BINARY_MAGIC, *CODECS, _COUNTS, codecs.BOM_UTF8, parquet.MAGIC
_NOT_CONTROLS = bytes([*range(9, 14), 27, *range(32, 256)])


@dataclass(frozen=True)
class DetectedFormat:
    """How one file is read. Without a `schedule` there is nothing to read."""

    kind: Kind
    schedule: Callable[[str, ReadSetup], Schedule] | None = None  # takes the text column
    columns: Columns = field(default_factory=Columns)
    is_table: bool = False
    remark: Topic | None = None


def detect(stream: Stream, options: ReadOptions) -> DetectedFormat:
    file, head = stream.file, stream.text.peek(_SNIFF_BYTES)
    forced = options.input_format != "auto"
    kind = _kind_by_name(file.path) if options.input_format == "auto" else options.input_format
    is_binary = _is_binary(head)
    has_magic = head.startswith(parquet.MAGIC) and (is_binary or head[4:5] == b"\x15")
    if (has_magic and not forced) or (kind == "parquet" and not (forced and file.in_folder)):
        return _parquet(stream)
    if kind == "parquet":
        return _parquet(stream) if has_magic or _kind_by_name(file.path) == kind else _binary()
    if not head:
        return DetectedFormat(kind or "text", remark=None if file.in_folder else "empty")
    if is_binary and file.in_folder:
        return _binary()
    if head.startswith(_COUNTS):
        remedy = f"Give it unpacked, as a file whose name ends in {COUNTS_SUFFIX}."
        raise ToktuiError(f"{file.name} holds word counts, not text.", remedy)
    if is_binary and not forced:
        remedy = "Unpack or convert it, or pass --input-format text to read it as it is."
        raise ToktuiError(f"{file.name} is a binary file, not text.", remedy)
    lenient = file.in_folder and not forced
    match kind:
        case "csv" | "tsv":
            return _delimited(stream, kind, options.column, lenient)
        case "json" | "jsonl":
            return _json(stream, kind, options.column, lenient and kind == "json")
        case None if _OBJECTS.match(head):
            return _json_if_plainly(stream, options.column)
        case _:
            return _text(stream)


def named_as_text(path: str, options: ReadOptions) -> bool:
    kind = _kind_by_name(path) if options.input_format == "auto" else options.input_format
    return kind in (None, "text")


def begins_as_text(data: bytes) -> bool:
    """Whether valid UTF-8 with no telling name is sure to be read as the text it is."""
    return (
        bool(data) and b"\0" not in data and not (data.startswith(_TELLING) or _OBJECTS.match(data))
    )


def _kind_by_name(path: str) -> Kind | None:
    stem, dot, suffix = path.lower().rpartition(".")
    if dot + suffix in PACKED_SUFFIXES:
        _, dot, suffix = stem.rpartition(".")
    return _SUFFIXES.get(suffix) if dot else None


def _is_binary(head: bytes) -> bool:
    """A stray NUL does not make a text binary, and nor does an old encoding."""
    if head.startswith((*_BINARY_MAGIC, _COUNTS)) or _TAR.match(head):
        return True
    controls = len(head.translate(None, _NOT_CONTROLS))
    if controls < 2:
        return False
    try:
        codecs.utf_8_decode(head, "strict", False)
    except UnicodeDecodeError:
        return controls > len(head) / 50
    return b"\0" in head and controls > max(len(head) / 10, 2)


def _binary() -> DetectedFormat:
    return DetectedFormat("text", remark="binary")


def _text(stream: Stream, remark: Topic | None = None) -> DetectedFormat:
    return DetectedFormat("text", lambda _, setup: schedule_text(stream, setup), remark=remark)


def _parquet(stream: Stream) -> DetectedFormat:
    if stream.file.size is None or stream.codec:
        cause = f"Parquet cannot be read through a pipe or an archive, as {stream.file.name} is."
        raise ToktuiError(cause, "Give the .parquet file itself.")
    source = parquet.ParquetSource(stream.file, stream.check)
    return DetectedFormat("parquet", source.schedule, source.columns, is_table=True)


def _delimited(stream: Stream, kind: Kind, wanted: str, lenient: bool) -> DetectedFormat:
    source = DelimitedSource(stream, wanted, tabs=kind == "tsv")
    if lenient and source.columns.named(wanted) is None and not source.is_plain_table(wanted):
        return _text(stream, "as_text")
    source.require_header_first(wanted)
    return DetectedFormat(kind, source.schedule, source.columns, is_table=True)


def _json(stream: Stream, kind: Kind, wanted: str, lenient: bool) -> DetectedFormat:
    sample = sample_json(stream.text, wanted, expect_lines=kind == "jsonl")
    columns = sample.columns
    if lenient and columns.named(wanted) not in columns.strings:
        is_settings = len(sample.records) == 1 and not sample.in_array
        has_text = columns.find(wanted) is not None or not sample.has_objects
        if is_settings or not (sample.are_documents and has_text):
            return _text(stream, "as_text")
    if sample.by_line:
        return DetectedFormat(
            "jsonl", partial(schedule_json_lines, stream), columns, sample.has_objects
        )
    return DetectedFormat("json", partial(schedule_json, stream), columns, sample.has_objects)


def _json_if_plainly(stream: Stream, wanted: str) -> DetectedFormat:
    """With no telling name, as on a pipe, JSON is a table only if it plainly is one."""
    sample = sample_json(stream.text, wanted, expect_lines=False)
    columns = sample.columns
    has_rows = not stream.file.in_folder and len(sample.records) > 1 and sample.are_documents
    if has_rows or columns.named(wanted) in columns.strings:
        return _json(stream, "json", wanted, lenient=False)
    return _text(stream)
