"""Where text and JSON Lines may be cut, and the plans that cut them there.

A file is seen as a grid of windows, each with at most one cut. The cut for an offset is that of the
first window from there on that has one. So two readers agree on their border without meeting.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

from toktui.engine.sources.parts import LONGEST_PART, Load, Plan, Settings, too_long
from toktui.engine.sources.storage import Check, open_file, read_range
from toktui.engine.sources.streams import Stream
from toktui.rustbpe import _core

WINDOW_BYTES = 1 << 14

ReadAt: TypeAlias = Callable[[int, int], bytes]
"""Takes an offset and a length."""


class Cut(NamedTuple):
    offset: int
    in_document: bool = False


Frame: TypeAlias = Callable[[bytes, Cut, Cut, int], Load]
"""Makes documents of the data between two cuts, which stands for so many stored bytes."""


@dataclass(frozen=True)
class Cutter:
    """Cuts after a separator or, failing that and given a splitter, between words."""

    separator: bytes
    splitter: _core.Splitter | None
    check: Check

    def find(self, read_at: ReadAt, start: int, stop: int | None = None) -> Cut | None:
        """The cut of the first window that begins from `start` and before `stop`, and has one."""
        if not self.separator and self.splitter is None:
            return None
        margin = 2 * len(self.separator)  # shows a separator across the edge, and what overlaps it
        edge = -(-start // WINDOW_BYTES) * WINDOW_BYTES
        while stop is None or edge < stop:
            self.check()
            behind = min(margin, edge)
            window = read_at(edge - behind, behind + WINDOW_BYTES + margin)
            if len(window) <= behind:
                break
            if cut := self._in_window(window, behind):
                return cut._replace(offset=edge - behind + cut.offset)
            edge += WINDOW_BYTES
        return None

    def _in_window(self, window: bytes, edge: int) -> Cut | None:
        length, limit = len(self.separator), edge + WINDOW_BYTES
        previous = -length
        for found in self._occurrences(window):
            # Of overlapping ones ("\n\n" in "\n\n\n"), only the first is sure to be a separator.
            if edge < found + length <= limit and found >= previous + length:
                return Cut(found + length)
            previous = found
        if self.splitter is None or previous >= 0:
            return None
        offset = self.splitter.safe_cut(window[edge:limit])
        if offset and edge + offset < len(window):
            return Cut(edge + offset, in_document=True)
        return None

    def _occurrences(self, window: bytes) -> Iterator[int]:
        found = -1
        while self.separator and (found := window.find(self.separator, found + 1)) >= 0:
            yield found


def plan_cuts(stream: Stream, cutter: Cutter, frame: Frame, settings: Settings) -> Plan:
    if stream.is_plain and not (stream.file.is_whole and stream.file.end <= settings.part_bytes):
        return _plan_ranges(stream, cutter, frame, settings)
    return _plan_stream(stream, cutter, frame, settings)


def _plan_ranges(stream: Stream, cutter: Cutter, frame: Frame, settings: Settings) -> Plan:
    """Mere arithmetic: each part finds its own ends."""
    file = stream.file
    first, last = _span_ends(stream, cutter, settings)

    def load(start: int, stop: int) -> Load:
        with open_file(file, settings.check) as handle:
            read_at = partial(read_range, file, handle)
            begin = first if start == first.offset else cutter.find(read_at, start, stop)
            if begin is None or begin.offset >= last.offset:
                return Load(stored_bytes=stop - start)
            end = min(cutter.find(read_at, stop, last.offset) or last, last)
            if end.offset - begin.offset > LONGEST_PART:
                raise too_long(file.name, "a place to cut it")
            data = read_at(begin.offset, end.offset - begin.offset)
        return frame(data, begin, end, stop - start)

    for start in range(first.offset, last.offset, settings.part_bytes):
        yield partial(load, start, min(start + settings.part_bytes, last.offset))


def _span_ends(stream: Stream, cutter: Cutter, settings: Settings) -> tuple[Cut, Cut]:
    file = stream.file
    first, last = Cut(stream.text.offset), Cut(file.size or 0)
    if file.is_whole:
        return first, last
    if settings.whole_documents:
        cutter = Cutter(cutter.separator, None, cutter.check)
    with open_file(file, settings.check) as handle:
        read_at = partial(read_range, file, handle)
        begin = cutter.find(read_at, file.start, file.end) if file.start else first
        if begin is None:
            return last, last
        return begin, cutter.find(read_at, file.end) or last


def _plan_stream(stream: Stream, cutter: Cutter, frame: Frame, settings: Settings) -> Plan:
    text = stream.text
    begin = Cut(text.offset)

    def read_at(offset: int, length: int) -> bytes:
        return text.peek(length, offset - text.offset)

    while text.peek(1):
        start = text.offset + settings.part_bytes
        end = cutter.find(read_at, start, start + LONGEST_PART)
        data = text.read(end.offset - begin.offset if end else LONGEST_PART + 1)
        if len(data) > LONGEST_PART:
            raise too_long(stream.file.name, "a place to cut it")
        end = end or Cut(text.offset)
        yield partial(frame, data, begin, end, stream.stored_progress())
        begin = end
