"""What kind of file this is, from its name and its first bytes."""

import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.lfs import LFS_MAGIC, is_lfs_pointer, refuse_lfs_pointer
from toktui.engine.recipe.reading import Kind, ReadOptions
from toktui.engine.sources.corpus import COUNTS_MAGIC, COUNTS_SUFFIX
from toktui.engine.sources.files.own_files import OWN_HEAD
from toktui.engine.sources.files.packing import CODECS, PACKED_SUFFIXES
from toktui.engine.sources.files.storage import HEAD_BYTES
from toktui.engine.sources.files.streams import SNIFF_BYTES, Stream
from toktui.engine.sources.kinds import archives, arrow_files, parquet
from toktui.engine.sources.kinds.columns import Columns, KeyPath
from toktui.engine.sources.kinds.json_files import schedule_json, schedule_json_lines
from toktui.engine.sources.kinds.json_sample import sample_json
from toktui.engine.sources.kinds.tasks import LONGEST_ROW, ReadSetup, Schedule
from toktui.engine.sources.kinds.text import schedule_text
from toktui.engine.sources.report import Topic

_SUFFIXES: dict[str, Kind] = {
    "parquet": "parquet",
    "arrow": "arrow",
    "feather": "arrow",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "json",
    "csv": "csv",
    "tsv": "tsv",
    "txt": "text",
}
_OBJECTS = re.compile(rb'\s*(?:\[\s*)?\{\s*"')
_COUNTS = COUNTS_MAGIC + b'{"format_version"'
_BINARY_MAGIC = (
    *(b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"\x93NUMPY", arrow_files.FILE_MAGIC, _COUNTS),
    *(b"PK\x03\x04", b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", b"\x04\x22\x4d\x18"),  # the last: lz4
)
_TELLING = *_BINARY_MAGIC, *CODECS, codecs.BOM_UTF8, parquet.MAGIC, LFS_MAGIC, b"WARC/"
_WARC = re.compile(rb"WARC/[01]\.\d+\r?\n(?:[\w-]+:.*\n)*?WARC-", re.IGNORECASE)
_NOT_CONTROLS = bytes([*range(9, 14), 27, *range(32, 256)])


@dataclass(frozen=True)
class DetectedFormat:
    """How one file is read. Without a `schedule` it has no documents of its own."""

    kind: Kind | Literal["archive"]
    schedule: Callable[[Sequence[KeyPath], ReadSetup], Schedule] | None = None
    columns: Columns = field(default_factory=Columns)
    is_table: bool = False
    remark: Topic | None = None


def detect(
    stream: Stream, options: ReadOptions, max_row_bytes: int = LONGEST_ROW
) -> DetectedFormat:
    file, forced = stream.file, options.input_format != "auto"
    kind = kind_by_name(file.path) if options.input_format == "auto" else options.input_format
    if is_lfs_pointer(stream.head):
        # A repository's images may well be pointers, and would be skipped even if they were there.
        if file.in_folder and not _is_named_as_data(file.path):
            return DetectedFormat("text", remark="lfs")
        refuse_lfs_pointer(file.name, stream.head)
    if _WARC.match(stream.head) and options.input_format != "text":
        cause = f"{file.name} is a web archive (WARC or WET), which toktui does not read."
        raise ToktuiError(cause, "Extract its text to JSON Lines first, as datatrove or warcio do.")
    if archives.is_archive(stream):
        return DetectedFormat("archive")
    match _columnar_kind(stream, kind, forced):
        case "parquet":
            return _parquet(stream, max_row_bytes)
        case "arrow":
            source = arrow_files.ArrowSource(stream, max_row_bytes)
            return DetectedFormat("arrow", source.schedule, source.columns, is_table=True)
    if kind in ("parquet", "arrow"):
        return DetectedFormat("text", remark="binary")
    head = stream.text.peek(SNIFF_BYTES)
    if not head:
        return DetectedFormat(kind or "text", remark=None if file.in_folder else "empty")
    is_wide = stream.encoding.startswith(("utf-16", "utf-32"))
    if stream.head.startswith(_BINARY_MAGIC) or _is_binary(head if is_wide else stream.head):
        if file.in_folder:
            return DetectedFormat("text", remark="binary")
        if not forced or head.startswith(_COUNTS):
            raise _not_text(stream)
    if file.in_folder and OWN_HEAD.match(head):
        return DetectedFormat("text", remark="own")
    lenient = file.in_folder and not forced
    match kind:
        case "csv" | "tsv":
            return _delimited(stream, kind, options, lenient)
        case "json" | "jsonl":
            return _json(stream, kind, options, max_row_bytes, lenient and kind == "json")
        case None | "text" if not forced and _OBJECTS.match(head):
            return _json_if_plainly(stream, options, max_row_bytes, is_txt=kind == "text")
        case _:
            return _text(stream)


def named_as_text(path: str, options: ReadOptions) -> bool:
    kind = kind_by_name(path) if options.input_format == "auto" else options.input_format
    return kind in (None, "text")


def begins_as_text(data: bytes) -> bool:
    """Whether valid UTF-8 with no telling name is sure to be read as the text it is."""
    if not data or b"\0" in data or data.startswith(_TELLING):
        return False
    return not (_OBJECTS.match(data) or OWN_HEAD.match(data))


def kind_by_name(path: str) -> Kind | None:
    stem, dot, suffix = path.lower().rpartition(".")
    if dot + suffix in PACKED_SUFFIXES:
        _, dot, suffix = stem.rpartition(".")
    return _SUFFIXES.get(suffix) if dot else None


def _is_named_as_data(path: str) -> bool:
    return bool(kind_by_name(path)) or path.lower().endswith(PACKED_SUFFIXES)


def _columnar_kind(stream: Stream, kind: Kind | None, forced: bool) -> Kind | None:
    """Parquet or Arrow, if it is either. In a folder, --input-format does not make a file so."""
    head, by_magic = stream.head, None
    if head.startswith(parquet.MAGIC) and (head[4:5] == b"\x15" or _is_binary(head)):
        by_magic = "parquet"
    elif head.startswith(arrow_files.FILE_MAGIC) or (
        head.startswith(arrow_files.STREAM_MAGIC) and (kind == "arrow" or not stream.file.in_folder)
    ):
        by_magic = "arrow"
    if by_magic and not forced:
        return "parquet" if by_magic == "parquet" else "arrow"
    is_sure = kind in (by_magic, kind_by_name(stream.file.path)) or not stream.file.in_folder
    return kind if is_sure else None


def _is_binary(head: bytes) -> bool:
    """A stray NUL does not make a text binary, and nor does an old encoding."""
    if archives.TAR.match(head):
        return True
    controls = len(head.translate(None, _NOT_CONTROLS))
    if controls < 2:
        return False
    try:
        codecs.utf_8_decode(head, "strict", False)
    except UnicodeDecodeError:
        return controls > len(head) / 50
    return b"\0" in head and controls > max(len(head) / 10, 2)


def _not_text(stream: Stream) -> ToktuiError:
    name = stream.file.name
    if stream.head.startswith(_COUNTS):
        remedy = f"Give it unpacked, as a file whose name ends in {COUNTS_SUFFIX}."
        return ToktuiError(f"{name} holds word counts, not text.", remedy)
    remedy = "Unpack or convert it."
    if not stream.head.startswith(_BINARY_MAGIC):
        remedy += " If it is text after all, pass --encoding, or --input-format text."
    return ToktuiError(f"{name} is a binary file, not text.", remedy)


def _text(stream: Stream, remark: Topic | None = None) -> DetectedFormat:
    return DetectedFormat("text", lambda _, setup: schedule_text(stream, setup), remark=remark)


def _parquet(stream: Stream, max_row_bytes: int) -> DetectedFormat:
    file, copy = stream.file, None
    if file.in_archive:  # its index comes last, so it cannot be read as it goes by
        copy = stream.copy_to_disk()
    elif file.size is None or stream.codec:
        cause = f"Parquet cannot be read through a pipe or packed again, as {file.name} is."
        raise ToktuiError(cause, "Give the .parquet file itself.")
    source = parquet.ParquetSource(file, stream.check, max_row_bytes, copy)
    return DetectedFormat("parquet", source.schedule, source.columns, is_table=True)


def _delimited(stream: Stream, kind: Kind, options: ReadOptions, lenient: bool) -> DetectedFormat:
    from toktui.engine.sources.kinds.csv_files import DelimitedSource

    source = DelimitedSource(stream, options, tabs=kind == "tsv")
    if lenient and not source.is_table():
        return _text(stream, "as_text")
    return DetectedFormat(kind, source.schedule, source.columns, is_table=True)


def _json(
    stream: Stream, kind: Kind, options: ReadOptions, max_row_bytes: int, lenient: bool
) -> DetectedFormat:
    wanted = options.text_column
    sample = sample_json(stream.text, wanted, max_row_bytes, expect_lines=kind == "jsonl")
    columns = sample.columns
    if lenient and not sample.has_many_rows:
        has_text = columns.find(wanted) is not None or not sample.has_objects
        is_table = columns.by_name(wanted) or (sample.are_documents and has_text)
        if sample.is_settings(wanted) or not is_table:
            return _text(stream, "as_text")
    if sample.by_line:
        return DetectedFormat(
            "jsonl", partial(schedule_json_lines, stream), columns, sample.has_objects
        )
    return DetectedFormat("json", partial(schedule_json, stream), columns, sample.has_objects)


def _json_if_plainly(
    stream: Stream, options: ReadOptions, max_row_bytes: int, *, is_txt: bool
) -> DetectedFormat:
    """With no telling name, as on a pipe, JSON is a table only if it plainly is one."""
    file, wanted = stream.file, options.text_column
    if is_txt and options.separator and options.separator + b"\n" in stream.text.peek(HEAD_BYTES):
        return _text(stream)
    sample = sample_json(stream.text, wanted, max_row_bytes, expect_lines=False)
    has_rows = not file.in_folder and len(sample.records) > 1 and sample.are_documents
    has_column = sample.columns.by_name(wanted) and not (
        file.in_folder and sample.is_settings(wanted)
    )
    if sample.has_many_rows or (not is_txt and (has_rows or has_column)):
        return _json(stream, "json", options, max_row_bytes, lenient=False)
    return _text(stream, None if file.in_folder or is_txt else "as_text")
