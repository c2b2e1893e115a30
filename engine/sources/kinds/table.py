"""Lists the kinds of input file, and detects a file's kind from its name and its first bytes."""

import codecs

from toktui.engine.base.lfs import LFS_MAGIC, is_lfs_pointer, refuse_lfs_pointer
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.files.own_files import OWN_HEAD
from toktui.engine.sources.files.packing import CODECS, PACKED_SUFFIXES
from toktui.engine.sources.files.streams import SNIFF_BYTES, Stream
from toktui.engine.sources.kinds import (
    archives,
    arrow_files,
    csv_files,
    json_files,
    not_text,
    parquet,
    text,
)
from toktui.engine.sources.kinds.kind import FileKind, OpenedFile
from toktui.engine.sources.kinds.rows import WholeRows
from toktui.engine.sources.kinds.tasks import LONGEST_ROW

FILE_KINDS = (
    text.TEXT,
    json_files.JSON_LINES,
    json_files.JSON,
    csv_files.CSV,
    csv_files.TSV,
    parquet.PARQUET,
    arrow_files.ARROW,
)

_BY_NAME = {kind.name: kind for kind in FILE_KINDS}
_BY_SUFFIX = {suffix: kind for kind in FILE_KINDS for suffix in kind.suffixes}
_NEEDS_A_CLOSER_LOOK = (
    *(*not_text.BINARY_MAGIC, *CODECS),
    *(codecs.BOM_UTF8, parquet.MAGIC, LFS_MAGIC, not_text.WARC_MAGIC),
)


def detect(stream: Stream, options: ReadOptions, max_row_bytes: int = LONGEST_ROW) -> OpenedFile:
    """Work out what kind of file this is, and open it as that kind.

    A file that the user named is read or refused. One that was only found in a folder may be
    skipped, or read as plain text although it is JSON or CSV.
    """
    file, is_forced = stream.file, options.input_format != "auto"
    kind = declared_kind(file.path, options)
    if is_lfs_pointer(stream.head):
        # A repository's images may well be pointers, and would be skipped even if they were there.
        is_data = _kind_by_suffix(file.path) or file.path.lower().endswith(PACKED_SUFFIXES)
        if file.in_folder and not is_data:
            return OpenedFile("text", remark="lfs")
        refuse_lfs_pointer(file.name, stream.head)
    if options.input_format != "text":
        not_text.refuse_web_archive(stream)
    if archives.is_archive(stream):
        return OpenedFile("archive")
    if binary_kind := _binary_kind(stream, kind, is_forced=is_forced):
        return binary_kind.open(stream, options, max_row_bytes)
    if kind and kind.has_magic:  # --input-format names a binary kind, and this file is not of it
        return OpenedFile("text", remark="binary")
    head = stream.text.peek(SNIFF_BYTES)
    if not head:
        return OpenedFile((kind or text.TEXT).name, remark=None if file.in_folder else "empty")
    if not_text.is_binary(stream):
        if file.in_folder:
            return OpenedFile("text", remark="binary")
        not_text.refuse_binary(stream, is_forced=is_forced)
    if file.in_folder and OWN_HEAD.match(head):
        return OpenedFile("text", remark="own")
    if kind and is_forced:
        return kind.open(stream, options, max_row_bytes)
    return _open_by_content(stream, kind, options, max_row_bytes)


def declared_kind(path: str, options: ReadOptions) -> FileKind | None:
    """The kind that --input-format names, or else the one that the file's suffix stands for."""
    return _BY_NAME.get(options.input_format) or _kind_by_suffix(path)


def is_surely_text(data: bytes) -> bool:
    """A shortcut for small files: whether `detect` would read this valid UTF-8 just as it is."""
    if not data or b"\0" in data or data.startswith(_NEEDS_A_CLOSER_LOOK):
        return False
    return not (json_files.OBJECTS.match(data) or OWN_HEAD.match(data))


def _kind_by_suffix(path: str) -> FileKind | None:
    stem, dot, suffix = path.lower().rpartition(".")
    if dot + suffix in PACKED_SUFFIXES:
        _, dot, suffix = stem.rpartition(".")
    return _BY_SUFFIX.get(dot + suffix)


def _binary_kind(stream: Stream, declared: FileKind | None, *, is_forced: bool) -> FileKind | None:
    """The kind Parquet or Arrow if the file is one, else None. First bytes outrank the suffix."""
    is_named = not stream.file.in_folder
    matches = (
        k for k in FILE_KINDS if k.has_magic and k.has_magic(stream, is_named or k is declared)
    )
    by_magic = next(matches, None)
    if by_magic and not is_forced:
        return by_magic
    if not (declared and declared.has_magic):
        return None
    # --input-format parquet does not make a folder's README a Parquet file.
    is_meant = declared in (by_magic, _kind_by_suffix(stream.file.path))
    return declared if is_meant or is_named else None


def _open_by_content(
    stream: Stream, kind: FileKind | None, options: ReadOptions, max_row_bytes: int
) -> OpenedFile:
    """Open a file that is not binary as a table or as plain text, by its content and its suffix."""
    arguments, in_folder = (stream, options, max_row_bytes), stream.file.in_folder
    as_text = text.TEXT.open(*arguments)
    if isinstance(options, WholeRows) and (kind or not in_folder) and kind is not text.TEXT:
        is_json = json_files.OBJECTS.match(stream.text.peek(SNIFF_BYTES))
        opened = (kind or json_files.JSON_LINES).open(*arguments) if kind or is_json else as_text
        may_be_settings = in_folder and kind and kind.open_if_table
        return as_text if may_be_settings and not options.main_columns(opened.columns) else opened
    if kind is None or kind is text.TEXT:
        if not json_files.OBJECTS.match(stream.text.peek(SNIFF_BYTES)):
            return as_text
        table = json_files.open_unnamed(*arguments, is_txt=kind is not None)
        return table or (as_text if in_folder or kind else as_text._replace(remark="as_text"))
    if in_folder and kind.open_if_table:
        return kind.open_if_table(*arguments) or as_text._replace(remark="as_text")
    return kind.open(*arguments)
