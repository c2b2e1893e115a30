"""Divides all the files of a corpus, and the members of its archives, into reading tasks.

A task is a function that reads one batch. A schedule is a generator of tasks and other schedules.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate

from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.files import remote
from toktui.engine.sources.files.packing import PACKED_SUFFIXES
from toktui.engine.sources.files.places import Place
from toktui.engine.sources.files.storage import has_changed, read_small
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds import rows
from toktui.engine.sources.kinds.archives import ARCHIVE_SUFFIXES, Archive
from toktui.engine.sources.kinds.columns import AS_SOURCE_CODE
from toktui.engine.sources.kinds.kind import OpenedFile
from toktui.engine.sources.kinds.rows import WholeRows
from toktui.engine.sources.kinds.table import declared_kind, detect, is_surely_text
from toktui.engine.sources.kinds.tasks import (
    LONGEST_ROW,
    ReadSetup,
    Schedule,
    Task,
    TaskResult,
    amended,
    in_sequence,
    ready,
)
from toktui.engine.sources.kinds.text import TEXT
from toktui.engine.sources.kinds.values import schedule_values
from toktui.engine.sources.report import SKIPPED_FILES, Finding
from toktui.rustbpe import _core

_GROUP_FILES = 512
_REMOTE_GROUP_FILES = 8
_REMOTE_BATCHES = 4  # a request is slow, so each one fetches this many batches
_MAY_UNPACK_LARGE = *PACKED_SUFFIXES, *ARCHIVE_SUFFIXES, ".parquet", ".arrow", ".feather"


def schedule_files(files: Sequence[SourceFile], setup: ReadSetup) -> Schedule:
    """Schedule the files: a large one by itself, and a group of small ones as a single task."""
    if isinstance(setup.options, WholeRows):
        setup = setup._replace(batch_bytes=min(setup.batch_bytes, rows.ROWS_BATCH_BYTES))
    group: list[SourceFile] = []
    group_bytes = 0
    for file in files:
        is_small = _is_small(file, setup)
        if is_small:
            group.append(file)
            group_bytes += file.span_bytes
        most = _REMOTE_GROUP_FILES if remote.is_remote(file.path) else _GROUP_FILES
        if group and (not is_small or len(group) >= most or 2 * group_bytes >= setup.batch_bytes):
            yield partial(_read_group, group, setup)
            group, group_bytes = [], 0
        if not is_small:
            yield _schedule_file(file, setup)
    if group:
        yield partial(_read_group, group, setup)


def _schedule_file(file: SourceFile, setup: ReadSetup) -> Schedule:
    if file.values is not None:
        return schedule_values(file, setup)
    if remote.is_remote(file.path):
        return _open(file, setup._replace(batch_bytes=_REMOTE_BATCHES * setup.batch_bytes))

    def notice_change(result: TaskResult) -> TaskResult:
        if not has_changed(file):
            return result
        return replace(result, findings=(*result.findings, Finding("changed", file.name)))

    return amended(_open(file, setup), notice_change)


def _open(file: SourceFile, setup: ReadSetup) -> Schedule:
    with closing(Stream(file, setup.check, setup.options.encoding)) as stream:
        opened = detect(stream, setup.options, setup.max_row_bytes)
        if opened.kind == "archive":
            yield from _schedule_archive(stream, setup)
        else:
            yield from _schedule_documents(stream, opened, setup)


def _schedule_documents(stream: Stream, opened: OpenedFile, setup: ReadSetup) -> Schedule:
    """Schedule one file's documents, and report what was found out about the file.

    A file that cannot be divided is read whole by the part that has its first byte.
    """
    file, wanted = stream.file, setup.options.text_column
    paths = [tuple(name.split(".")) for name in wanted]  # for JSON that shows no columns
    findings: list[Finding] = []
    whole = setup.options if isinstance(setup.options, WholeRows) else None
    if whole and opened.schedule and opened.kind == "text" and file.in_folder:
        opened = OpenedFile("text", remark="not_rows")
    elif whole and opened.schedule:
        paths = rows.columns_to_read(opened, file, whole)
        if opened.columns and file.start == 0:
            findings += rows.unread_keys(opened.columns, file, whole)
    elif opened.columns:
        may_be_code = file.in_folder and opened.kind in ("json", "csv", "tsv")
        paths = opened.columns.choose(wanted, file.name, AS_SOURCE_CODE if may_be_code else "")
        if file.start == 0:
            findings += opened.columns.findings(file.name, paths, wanted)
    if opened.remark:
        findings.append(Finding(opened.remark, file.name))
    if opened.remark == "binary":
        findings += _unread(file, file.size or 0, setup)
    elif stream.guessed_encoding and opened.kind not in ("parquet", "arrow"):
        findings.append(Finding("wide", file.name, detail=stream.guessed_encoding))
    if file.start == 0:
        unread, is_skipped = not opened.schedule, opened.remark in SKIPPED_FILES
        stored_bytes = file.span_bytes if unread else 0
        yield ready(
            TaskResult(stored_bytes=stored_bytes, findings=tuple(findings), files=not is_skipped)
        )
    if opened.schedule and (opened.is_divisible or file.start == 0):
        tasks = opened.schedule(paths, setup)
        if whole and setup.uncut_head:  # `uncut_head` is set only for --holdout
            tasks = amended(tasks, partial(rows.with_deciding_texts, options=whole))
        elif opened.columns and not whole:
            tasks = opened.columns.with_json_parsed(tasks, paths, setup.options)
        yield from tasks


def _schedule_archive(stream: Stream, setup: ReadSetup) -> Schedule:
    """Schedule an archive's members like the files of a folder, with one open at a time."""
    archive = Archive(stream)
    all_bytes = binary_bytes = 0

    def run(task: Task, stored_bytes: int) -> TaskResult:
        return replace(task(), stored_bytes=stored_bytes)

    with closing(archive.members()) as members:
        for member in members:
            if member.chunks is None:
                yield ready(TaskResult(findings=(Finding("hidden", member.file.name),)))
                continue
            encoding = setup.options.encoding
            with closing(Stream(member.file, setup.check, encoding, member.chunks)) as inner:
                opened = detect(inner, setup.options, setup.max_row_bytes)
                for task in in_sequence(_schedule_documents(inner, opened, setup)):
                    yield partial(run, task, archive.stored_progress())
            all_bytes += member.size
            binary_bytes += member.size if opened.remark == "binary" else 0
    if binary_bytes:
        stored_bytes = archive.stored_bytes * binary_bytes / all_bytes
        yield ready(TaskResult(findings=_unread(stream.file, stored_bytes, setup)))


def _unread(file: SourceFile, stored_bytes: float, setup: ReadSetup) -> tuple[Finding, ...]:
    """The finding that says what fraction of the corpus's bytes this file had skipped as binary.

    The user is warned if these fractions add up to over a half.
    """
    if not (stored_bytes and setup.corpus_bytes):
        return ()
    return (Finding("unread", file.name, fraction=stored_bytes / setup.corpus_bytes),)


def _is_small(file: SourceFile, setup: ReadSetup) -> bool:
    if file.size is None or not file.is_whole or 8 * file.size > setup.batch_bytes:
        return False
    if isinstance(setup.options, WholeRows):  # `_read_small` would take the file for plain text
        return False
    return not file.path.lower().endswith(_MAY_UNPACK_LARGE)


def _read_group(files: list[SourceFile], setup: ReadSetup) -> TaskResult:
    uncut = setup._replace(batch_bytes=LONGEST_ROW // 8)
    results = [result for file in files for result in _read_small(file, uncut)]
    batches = [result.batch for result in results if result.batch]
    places = [result.place for result in results if result.batch]
    starts = [0, *accumulate(map(len, batches))]

    def place(document: int) -> Place:
        index = bisect_right(starts, document) - 1
        return places[index](document - starts[index])

    return TaskResult(
        _core.Batch.concat(batches),
        place,
        sum(file.span_bytes for file in files),
        tuple(finding for result in results for finding in result.findings),
        sum(result.files for result in results),
    )


def _read_small(file: SourceFile, setup: ReadSetup) -> Iterable[TaskResult]:
    """Read one small file at once.

    Valid plain text goes straight to the core, because detecting the kind of a small file and
    making its tasks costs more than counting its words.
    """
    setup.check()
    options = setup.options
    is_local_utf8 = not (remote.is_remote(file.path) or options.encoding)
    if (
        is_local_utf8
        and declared_kind(file.path, options) in (None, TEXT)
        and is_surely_text(data := read_small(file))
    ):
        with suppress(_core.TextError):
            batch = _core.Batch.from_text(data, options.separator, "fail")
            return [
                TaskResult(
                    batch, lambda index: Place(file, "byte", batch.origin_of(index)), files=1
                )
            ]
    return (task() for task in in_sequence(_schedule_file(file, setup)))
