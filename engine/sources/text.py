"""Plain text: documents between separators."""

from toktui.engine.sources.cuts import Cut, Cutter, plan_cuts
from toktui.engine.sources.parts import Load, Plan, Settings, batch_findings, explain_text_error
from toktui.engine.sources.streams import Stream
from toktui.rustbpe import _core


def plan_text(stream: Stream, settings: Settings) -> Plan:
    name, separator = stream.file.name, settings.options.separator

    def frame(data: bytes, begin: Cut, end: Cut, stored_bytes: int) -> Load:
        try:
            batch = _core.Batch.from_text(
                data,
                separator,
                settings.options.on_error,
                continues=begin.in_document,
                unfinished=end.in_document,
            )
        except _core.TextError as error:
            place = f"{name}, {stream.byte(begin.offset + error.offset)}"
            raise explain_text_error(error, place) from None

        def locate(document: int) -> str:
            pieces = data.split(separator, document)[:document] if document else []
            offset = sum(len(piece) + len(separator) for piece in pieces)
            return f"{name}, {stream.line(begin.offset + offset)}"

        findings = batch_findings(
            batch, name, begin.offset, lambda _, offset: stream.byte(begin.offset + offset)
        )
        return Load(batch, locate, stored_bytes, findings)

    return plan_cuts(stream, Cutter(separator, settings.splitter, settings.check), frame, settings)
