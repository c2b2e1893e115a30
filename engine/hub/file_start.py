"""Downloading only the start of a file, such as the tokenizer before a model's weights."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from toktui.engine.base.context import Context
from toktui.engine.hub import client
from toktui.engine.hub.retry import BackOff, raise_for_status

StartReader = Callable[[BinaryIO, Path], object]
"""A function that reads only as much of a stream as it needs. The path is for its errors."""


class _Recording(io.RawIOBase):
    """A file over the chunks of an HTTP response, which keeps every byte that has arrived."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.content = bytearray()
        self._chunks, self._position = filter(None, chunks), 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position == len(self.content):
            self.content += next(self._chunks, b"")
        part = self.content[self._position : self._position + len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)


def fetch(url: str, label: Path, read: StartReader, context: Context) -> bytes:
    """Download a file until `read` stops reading, and return the bytes that it consumed."""

    def receive(answer: client.Answer) -> bytes:
        if answer.status != 200:
            raise_for_status(answer.status, answer.headers, str(label))
        recording = _Recording(answer.chunks)
        stream = io.BufferedReader(recording)
        read(stream, label)
        return bytes(recording.content[: stream.tell()])

    back_off = BackOff(str(label), context)
    return back_off.retry(
        lambda: client.get(url, receive, context, timeout=client.transfer_seconds())
    )
