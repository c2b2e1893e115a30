"""Plain text: a document is what lies between two separators, or else the whole file."""

from collections.abc import Sequence
from functools import partial

from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.files.places import Place
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds.boundaries import (
    Boundary,
    BoundaryFinder,
    schedule_between_boundaries,
)
from toktui.engine.sources.kinds.columns import KeyPath
from toktui.engine.sources.kinds.kind import FileKind, OpenedFile
from toktui.engine.sources.kinds.tasks import (
    ReadSetup,
    Schedule,
    TaskResult,
    batch_findings,
    explain_text_error,
)
from toktui.rustbpe import _core


def _schedule(stream: Stream, _paths: Sequence[KeyPath], setup: ReadSetup) -> Schedule:
    name, separator = stream.file.name, setup.options.separator

    def frame(data: bytes, begin: Boundary, end: Boundary, stored_bytes: int) -> TaskResult:
        try:
            batch = _core.Batch.from_text(
                data,
                separator,
                setup.options.on_error,
                continues=begin.in_document,
                unfinished=end.in_document,
                following=end.following,
            )
        except _core.TextError as error:
            where = f"{name}, {stream.byte(begin.offset + error.offset)}"
            raise explain_text_error(error, where) from None

        def place(document: int) -> Place:
            return Place(stream.file, "byte", begin.offset + batch.origin_of(document))

        findings = batch_findings(
            batch, name, begin.offset, lambda _, offset: stream.byte(begin.offset + offset)
        )
        return TaskResult(batch, place, stored_bytes, findings)

    finder = BoundaryFinder(separator, setup.splitter, setup.check, setup.uncut_head)
    return schedule_between_boundaries(stream, finder, frame, setup)


def _open(stream: Stream, _options: ReadOptions, _max_row_bytes: int) -> OpenedFile:
    return OpenedFile("text", partial(_schedule, stream), is_divisible=stream.is_seekable)


TEXT = FileKind(name="text", suffixes=(".txt",), open=_open)
