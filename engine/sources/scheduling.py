"""From a corpus to its tasks."""

from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate

from toktui.engine.sources import remote
from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.detection import DetectedFormat, begins_as_text, detect, named_as_text
from toktui.engine.sources.report import Finding
from toktui.engine.sources.storage import read_small
from toktui.engine.sources.streams import PACKED_SUFFIXES, Stream
from toktui.engine.sources.tasks import LONGEST_BATCH, ReadSetup, Schedule, TaskResult, ready
from toktui.rustbpe import _core

_GROUP_FILES = 512
_REMOTE_GROUP_FILES = 8
_REMOTE_BATCHES = 4  # a request costs more than a read, so it fetches more


def schedule_files(files: Sequence[SourceFile], setup: ReadSetup) -> Schedule:
    """Small files go in groups, each opened by the thread that takes its group."""
    group: list[SourceFile] = []
    group_bytes = 0
    for file in files:
        is_small = _is_small(file, setup)
        if is_small:
            group.append(file)
            group_bytes += file.span_bytes
        most = _REMOTE_GROUP_FILES if remote.is_remote(file.path) else _GROUP_FILES
        if group and (not is_small or len(group) >= most or 2 * group_bytes >= setup.batch_bytes):
            yield partial(_load_group, group, setup)
            group, group_bytes = [], 0
        if not is_small:
            yield schedule_file(file, setup)
    if group:
        yield partial(_load_group, group, setup)


def schedule_file(file: SourceFile, setup: ReadSetup) -> Schedule:
    if remote.is_remote(file.path):
        setup = replace(setup, batch_bytes=_REMOTE_BATCHES * setup.batch_bytes)
    with closing(Stream(file, setup.check)) as stream:
        detected = detect(stream, setup.options)
        column = wanted = setup.options.column
        if detected.is_table:
            column = detected.columns.choose(wanted, file.name)
        divides = detected.kind == "parquet" or (
            stream.is_plain and detected.kind in ("text", "jsonl")
        )
        if file.start == 0:
            yield ready(_opening(file, detected, column, wanted))
        if detected.schedule and (divides or file.start == 0):
            yield from detected.schedule(column, setup)


def _opening(file: SourceFile, detected: DetectedFormat, column: str, wanted: str) -> TaskResult:
    findings = [Finding(detected.remark, file.name)] if detected.remark else []
    if detected.is_table and detected.columns.named(wanted) is None:
        findings.append(Finding("other_column", file.name, detail=repr(column[:40])))
    unread = 0 if detected.schedule else file.span_bytes
    return TaskResult(
        stored_bytes=unread, findings=tuple(findings), files=detected.remark != "binary"
    )


def _is_small(file: SourceFile, setup: ReadSetup) -> bool:
    if file.size is None or not file.is_whole or 8 * file.size > setup.batch_bytes:
        return False
    return not file.path.lower().endswith((*PACKED_SUFFIXES, ".parquet"))  # they may unpack large


def _load_group(files: list[SourceFile], setup: ReadSetup) -> TaskResult:
    uncut = replace(setup, batch_bytes=LONGEST_BATCH // 8)
    loads = [load for file in files for load in _load_small(file, uncut)]
    batches = [(load.batch, load.locate) for load in loads if load.batch]
    starts = [0, *accumulate(len(batch) for batch, _ in batches)]

    def locate(document: int) -> str:
        index = bisect_right(starts, document) - 1
        return batches[index][1](document - starts[index])

    return TaskResult(
        _core.Batch.concat([batch for batch, _ in batches]),
        locate,
        sum(file.span_bytes for file in files),
        tuple(finding for load in loads for finding in load.findings),
        sum(load.files for load in loads),
    )


def _load_small(file: SourceFile, setup: ReadSetup) -> Iterable[TaskResult]:
    """Most files of a source tree are clean text, and planning them costs more than counting."""

    def locate(document: int) -> str:
        *_, load = _run(schedule_file(file, replace(setup, check=lambda: None)))
        return load.locate(document)

    setup.check()
    options = setup.options
    may_be_plain = not remote.is_remote(file.path) and named_as_text(file.path, options)
    if may_be_plain and begins_as_text(data := read_small(file)):
        with suppress(_core.TextError):
            return [
                TaskResult(_core.Batch.from_text(data, options.separator, "fail"), locate, files=1)
            ]
    return _run(schedule_file(file, setup))


def _run(schedule: Schedule) -> Iterator[TaskResult]:
    for step in schedule:
        if isinstance(step, Generator):
            yield from _run(step)
        else:
            yield step()
