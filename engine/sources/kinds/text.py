"""Plain text: documents between separators."""

from toktui.engine.sources.files.places import Place
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds.boundaries import (
    Boundary,
    BoundaryFinder,
    schedule_between_boundaries,
)
from toktui.engine.sources.kinds.tasks import (
    ReadSetup,
    Schedule,
    TaskResult,
    batch_findings,
    explain_text_error,
)
from toktui.rustbpe import _core


def schedule_text(stream: Stream, setup: ReadSetup) -> Schedule:
    name, separator = stream.file.name, setup.options.separator

    def frame(data: bytes, begin: Boundary, end: Boundary, stored_bytes: int) -> TaskResult:
        try:
            batch = _core.Batch.from_text(
                data,
                separator,
                setup.options.on_error,
                continues=begin.in_document,
                unfinished=end.in_document,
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
