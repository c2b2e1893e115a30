"""From a corpus to its parts."""

from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate

from toktui.engine.sources import remote
from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.detection import Layout, begins_as_text, detect, named_as_text
from toktui.engine.sources.parts import LONGEST_PART, Load, Plan, Settings, ready
from toktui.engine.sources.report import Finding
from toktui.engine.sources.storage import read_small
from toktui.engine.sources.streams import PACKED_SUFFIXES, Stream
from toktui.rustbpe import _core

_GROUP_FILES = 512
_REMOTE_GROUP_FILES = 8
_REMOTE_PARTS = 4  # a request costs more than a read, so it fetches more


def plan_files(files: Sequence[SourceFile], settings: Settings) -> Plan:
    """Small files go in groups, each opened by the thread that takes its group."""
    group: list[SourceFile] = []
    group_bytes = 0
    for file in files:
        is_small = _is_small(file, settings)
        if is_small:
            group.append(file)
            group_bytes += file.span_bytes
        most = _REMOTE_GROUP_FILES if remote.is_remote(file.path) else _GROUP_FILES
        if group and (not is_small or len(group) >= most or 2 * group_bytes >= settings.part_bytes):
            yield partial(_load_group, group, settings)
            group, group_bytes = [], 0
        if not is_small:
            yield plan_file(file, settings)
    if group:
        yield partial(_load_group, group, settings)


def plan_file(file: SourceFile, settings: Settings) -> Plan:
    if remote.is_remote(file.path):
        settings = replace(settings, part_bytes=_REMOTE_PARTS * settings.part_bytes)
    with closing(Stream(file, settings.check)) as stream:
        layout = detect(stream, settings.options)
        column = wanted = settings.options.text_column
        if layout.is_table:
            column = layout.columns.choose(wanted, file.name)
        divides = layout.kind == "parquet" or (stream.is_plain and layout.kind in ("text", "jsonl"))
        if file.start == 0:
            yield ready(_opening(file, layout, column, wanted))
        if layout.plan and (divides or file.start == 0):
            yield from layout.plan(column, settings)


def _opening(file: SourceFile, layout: Layout, column: str, wanted: str) -> Load:
    findings = [Finding(layout.remark, file.name)] if layout.remark else []
    if layout.is_table and layout.columns.named(wanted) is None:
        findings.append(Finding("other_column", file.name, detail=repr(column[:40])))
    unread = 0 if layout.plan else file.span_bytes
    return Load(stored_bytes=unread, findings=tuple(findings), files=layout.remark != "binary")


def _is_small(file: SourceFile, settings: Settings) -> bool:
    if file.size is None or not file.is_whole or 8 * file.size > settings.part_bytes:
        return False
    return not file.path.lower().endswith((*PACKED_SUFFIXES, ".parquet"))  # they may unpack large


def _load_group(files: list[SourceFile], settings: Settings) -> Load:
    uncut = replace(settings, part_bytes=LONGEST_PART // 8)
    loads = [load for file in files for load in _load_small(file, uncut)]
    batches = [(load.batch, load.locate) for load in loads if load.batch]
    starts = [0, *accumulate(len(batch) for batch, _ in batches)]

    def locate(document: int) -> str:
        index = bisect_right(starts, document) - 1
        return batches[index][1](document - starts[index])

    return Load(
        _core.Batch.concat([batch for batch, _ in batches]),
        locate,
        sum(file.span_bytes for file in files),
        tuple(finding for load in loads for finding in load.findings),
        sum(load.files for load in loads),
    )


def _load_small(file: SourceFile, settings: Settings) -> Iterable[Load]:
    """Most files of a source tree are clean text, and planning them costs more than counting."""

    def locate(document: int) -> str:
        *_, load = _run(plan_file(file, replace(settings, check=lambda: None)))
        return load.locate(document)

    settings.check()
    options = settings.options
    may_be_plain = not remote.is_remote(file.path) and named_as_text(file.path, options)
    if may_be_plain and begins_as_text(data := read_small(file)):
        with suppress(_core.TextError):
            return [Load(_core.Batch.from_text(data, options.separator, "fail"), locate, files=1)]
    return _run(plan_file(file, settings))


def _run(plan: Plan) -> Iterator[Load]:
    for step in plan:
        if isinstance(step, Generator):
            yield from _run(step)
        else:
            yield step()
