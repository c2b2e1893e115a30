"""Divides plain text and JSON Lines into batches, at separators or between words.

Threads and machines must agree on where one's range ends and the next one's begins, without talking
to each other. So a file is seen as a fixed grid of windows, each with at most one boundary, and a
range that nominally ends at some offset really ends at the first boundary in a later window.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

from toktui.engine.base.errors import ToktuiError
from toktui.engine.sources.files.storage import Check, open_file, read_range
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds.tasks import ReadSetup, Schedule, TaskResult, too_long
from toktui.rustbpe import _core

WINDOW_BYTES = 1 << 14
_FOLLOWING_BYTES = 2 * _core.Batch.DECIDING_BYTES

ReadAt: TypeAlias = Callable[[int, int], bytes]
"""Gives the bytes at an offset, up to a length."""


class Boundary(NamedTuple):
    """An offset at which one batch may end and the next begin."""

    offset: int
    in_document: bool = False
    following: bytes = b""
    """For a cut inside a document, its next few kilobytes.

    toktui records hashes of the training text, and the text of one hash may cross the cut.
    """


Frame: TypeAlias = Callable[[bytes, Boundary, Boundary, int], TaskResult]
"""Finds the documents in the bytes between two boundaries. The `int` is their size on disk."""


@dataclass(frozen=True)
class BoundaryFinder:
    """Finds where a file may be cut: after a separator or, given a splitter, between words."""

    separator: bytes
    splitter: _core.Splitter | None
    check: Check
    uncut_head: int = 0  # a document is never cut within this many bytes of its start

    def find(self, read_at: ReadAt, start: int, stop: int | None = None) -> Boundary | None:
        """The first boundary in the windows that begin from `start` and before `stop`."""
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
            if found := self._in_window(window, behind):
                found = found._replace(offset=edge - behind + found.offset)
                if not found.in_document:
                    return found
                if not self._is_in_head(read_at, found.offset):
                    return found._replace(following=self._following(read_at, found.offset))
            edge += WINDOW_BYTES
        return None

    def _following(self, read_at: ReadAt, offset: int) -> bytes:
        text = read_at(offset, _FOLLOWING_BYTES)
        return text.partition(self.separator)[0] if self.separator else text

    def _is_in_head(self, read_at: ReadAt, offset: int) -> bool:
        if offset < self.uncut_head:
            return True
        if not (self.uncut_head and self.separator):
            return False
        return self.separator in read_at(offset - self.uncut_head, self.uncut_head)

    def _in_window(self, window: bytes, edge: int) -> Boundary | None:
        length, limit = len(self.separator), edge + WINDOW_BYTES
        previous = -length
        for found in self._occurrences(window):
            # Where matches overlap, as in three newlines, only the first is sure to be a separator.
            if edge < found + length <= limit and found >= previous + length:
                return Boundary(found + length)
            previous = found
        if self.splitter is None or previous >= 0:
            return None
        offset = self.splitter.safe_cut(window[edge:limit])
        if offset and edge + offset < len(window):
            return Boundary(edge + offset, in_document=True)
        return None

    def _occurrences(self, window: bytes) -> Iterator[int]:
        found = -1
        while self.separator and (found := window.find(self.separator, found + 1)) >= 0:
            yield found


def schedule_between_boundaries(
    stream: Stream, finder: BoundaryFinder, frame: Frame, setup: ReadSetup
) -> Schedule:
    if stream.is_seekable and not (stream.file.is_whole and stream.file.end <= setup.batch_bytes):
        return _schedule_ranges(stream, finder, frame, setup)
    return _schedule_stream(stream, finder, frame, setup)


def _schedule_ranges(
    stream: Stream, finder: BoundaryFinder, frame: Frame, setup: ReadSetup
) -> Schedule:
    """Yield a task for each range of a seekable file. Each task finds its own boundaries."""
    file = stream.file
    first, last = _span_ends(stream, finder, setup)

    def read(start: int, stop: int) -> TaskResult:
        with open_file(file, setup.check) as handle:
            read_at = partial(read_range, file, handle)
            begin = first if start == first.offset else finder.find(read_at, start, stop)
            if begin is None or begin.offset >= last.offset:
                return TaskResult(stored_bytes=stop - start)
            end = min(finder.find(read_at, stop, last.offset) or last, last)
            if end.offset - stop > setup.max_row_bytes:
                raise _too_long(stream, finder, stop, setup)
            data = read_at(begin.offset, end.offset - begin.offset)
        return frame(data, begin, end, stop - start)

    for start in range(first.offset, last.offset, setup.batch_bytes):
        yield partial(read, start, min(start + setup.batch_bytes, last.offset))


def _span_ends(
    stream: Stream, finder: BoundaryFinder, setup: ReadSetup
) -> tuple[Boundary, Boundary]:
    """Move the ends of the file's span, which are arbitrary offsets, to real boundaries."""
    file = stream.file
    first, last = Boundary(stream.text.offset), Boundary(file.size or 0)
    if file.is_whole:
        return first, last
    if setup.whole_documents:
        finder = replace(finder, splitter=None)
    with open_file(file, setup.check) as handle:
        read_at = partial(read_range, file, handle)
        begin = finder.find(read_at, file.start, file.end) if file.start else first
        if begin is None:
            return last, last
        return begin, finder.find(read_at, file.end) or last


def _schedule_stream(
    stream: Stream, finder: BoundaryFinder, frame: Frame, setup: ReadSetup
) -> Schedule:
    """Yield the tasks of a file that is read from front to back, such as a pipe or a gzip file.

    This generator reads the bytes itself, and its tasks only parse them.
    """
    text = stream.text
    begin = Boundary(text.offset)

    def read_at(offset: int, length: int) -> bytes:
        return text.peek(length, offset - text.offset)

    while text.peek(1):
        start = text.offset + max(setup.batch_bytes, finder.uncut_head)
        stop = start + setup.max_row_bytes
        end = finder.find(read_at, start, stop)
        if not end and read_at(stop, 1):
            raise _too_long(stream, finder, start, setup)
        data = text.read((end.offset if end else stop) - begin.offset)
        end = end or Boundary(text.offset)
        yield partial(frame, data, begin, end, stream.stored_progress())
        begin = end


def _too_long(stream: Stream, finder: BoundaryFinder, offset: int, setup: ReadSetup) -> ToktuiError:
    what = "an unbroken stretch" if finder.splitter else "a row"
    return too_long(f"{stream.file.name}, {stream.line(offset)}", what, setup.max_row_bytes)
