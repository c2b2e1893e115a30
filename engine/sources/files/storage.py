"""Reads the raw bytes of local files, of pipes, and of objects behind s3:// and gs://."""

import io
import os
import queue
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, cast

from toktui.engine.base.context import POLL_SECONDS
from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.sources.corpus import STDIN, SourceFile
from toktui.engine.sources.files import remote

Check = Callable[[], None]
"""Raises `Cancelled` if reading should stop."""

HEAD_BYTES = 1 << 16
CHUNK_BYTES = 1 << 20
_REMOTE_CHUNK_BYTES = 16 << 20


class Buffer(io.RawIOBase):
    """A readable file over an iterator of chunks. `peek` shows bytes without consuming them."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._ahead = bytearray()
        self.offset = 0

    def peek(self, length: int, skip: int = 0) -> bytes:
        """The next `length` bytes after `skip`, or fewer at the end of the file."""
        while len(self._ahead) < skip + length and (chunk := next(self._chunks, None)) is not None:
            self._ahead += chunk
        with memoryview(self._ahead) as ahead:
            return bytes(ahead[skip : skip + length])

    def drop(self, length: int) -> None:
        """Consume `length` bytes, which `peek` must already have returned."""
        del self._ahead[:length]
        self.offset += length

    def read(self, length: int = -1, /) -> bytes:
        data = self.peek(length)
        self.drop(len(data))
        return data

    def readable(self) -> bool:
        return True


@contextmanager
def open_file(file: SourceFile, check: Check) -> Iterator[IO[bytes]]:
    """Open a local or remote file for random access. An `OSError` becomes a `ToktuiError`."""
    if remote.is_remote(file.path):
        yield cast("IO[bytes]", remote.RemoteObject(file, check))
        return
    try:
        with Path(file.path).open("rb") as handle:
            yield handle
    except OSError as error:
        raise explain_os_error(error, "read", file.name) from error


def read_small(file: SourceFile) -> bytes:
    """Read a local file in three system calls. Empty on an error, or if its size has changed."""
    try:
        descriptor = os.open(file.path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            data = os.read(descriptor, file.end + 1)
        finally:
            os.close(descriptor)
    except OSError:
        return b""
    return data if len(data) == file.size else b""


def has_changed(file: SourceFile) -> bool:
    """Whether a local file is no longer as it was listed. A pipe or its copy cannot change."""
    if file.size is None or not file.modified_ns:
        return False
    try:
        status = Path(file.path).stat()
    except OSError:
        return True
    return (status.st_size, status.st_mtime_ns) != (file.size, file.modified_ns)


def read_range(file: SourceFile, handle: IO[bytes], offset: int, length: int) -> bytes:
    """Read `length` bytes at `offset`, but none beyond the size that the file had when listed."""
    length = min(length, (file.size or 0) - offset)
    if length <= 0:
        return b""
    handle.seek(offset)
    data = handle.read(length)
    if len(data) < length:
        raise ToktuiError(f"{file.name} shrank while it was read.", "Try again when it is written.")
    return data


def read_chunks(file: SourceFile, check: Check) -> Generator[bytes, None, None]:
    """Yield all the bytes of a file or pipe, in chunks.

    A file's first chunk is small, since the caller may want only its start.
    """
    if file.size is None:
        yield from _read_pipe(file, check)
        return
    with open_file(file, check) as handle:
        length = HEAD_BYTES
        while chunk := handle.read(length):
            yield chunk
            check()
            length = _REMOTE_CHUNK_BYTES if remote.is_remote(file.path) else CHUNK_BYTES


def _read_pipe(file: SourceFile, check: Check) -> Iterator[bytes]:
    """Yield a pipe's chunks, which a background thread reads.

    No portable call interrupts a read from a silent pipe, so cancelling abandons that thread.
    """
    chunks: queue.Queue[bytes | OSError] = queue.Queue(maxsize=16)
    abandoned = threading.Event()

    def hand_over(item: bytes | OSError) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                chunks.put(item, timeout=POLL_SECONDS)
                return True
        return False

    threading.Thread(target=_pump, args=(file.path, hand_over), daemon=True).start()
    try:
        while True:
            check()
            with suppress(queue.Empty):
                item = chunks.get(timeout=POLL_SECONDS)
                if isinstance(item, OSError):
                    raise explain_os_error(item, "read", file.name)
                if not item:
                    return
                yield item
    finally:
        abandoned.set()


def _pump(path: str, hand_over: Callable[[bytes | OSError], bool]) -> None:
    try:
        with nullcontext(_stdin()) if path == STDIN else Path(path).open("rb", 0) as pipe:
            while hand_over(chunk := pipe.read(CHUNK_BYTES)) and chunk:
                pass
    except OSError as error:
        hand_over(error)


def _stdin() -> IO[bytes]:
    if sys.stdin is None or sys.stdin.closed:
        raise OSError("it is closed")
    # Unbuffered, because a thread left holding the buffer's lock would crash Python's exit.
    raw: IO[bytes] = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    with suppress(OSError, AttributeError):
        # A non-blocking pipe that has no data yet would look as if it had ended.
        os.set_blocking(raw.fileno(), True)
    return raw
