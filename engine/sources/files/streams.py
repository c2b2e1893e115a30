"""Reads a file from front to back: unpacked, converted to UTF-8, and without a byte-order mark."""

import codecs
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from typing import IO

from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.files.packing import find_codec, unpack
from toktui.engine.sources.files.storage import CHUNK_BYTES, HEAD_BYTES, Buffer, Check, read_chunks

SNIFF_BYTES = 8192
_MARKS = {  # UTF-32 first: its little-endian mark begins with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_WITHOUT_MARK = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_GUESS_BYTES = 4096
_LONGEST_LINE_COUNT = 1 << 28

# What cannot be decoded becomes one bad UTF-8 byte, so that --on-error has one implementation.
_AS_BAD_BYTE = "toktui.as_bad_byte"
codecs.register_error(_AS_BAD_BYTE, lambda error: ("\udcff", getattr(error, "end", 0)))


class Stream:
    """An open file. Read it either as bytes, from `unpacked`, or as UTF-8, from `text`.

    `chunks` gives the bytes of a file that has no path to open, such as an archive's member.
    """

    def __init__(
        self,
        file: SourceFile,
        check: Check,
        encoding: str | None = None,
        chunks: Generator[bytes, None, None] | None = None,
    ) -> None:
        self.file, self.check = file, check
        self._open = ExitStack()
        chunks = self._open.enter_context(closing(chunks or read_chunks(file, check)))
        self.stored = self.unpacked = Buffer(chunks)
        self._stored_reported = 0
        self.codec = find_codec(file, self.stored)
        if self.codec:
            self.unpacked = Buffer(unpack(file, self.stored, self.codec, check))
        self.head = self.unpacked.peek(SNIFF_BYTES)
        self._mark = next((mark for mark in _MARKS if self.head.startswith(mark)), b"")
        stated = _MARKS.get(self._mark) or (encoding and codecs.lookup(encoding).name)
        self.guessed_encoding = None if stated else _wide_encoding(self.head[:_GUESS_BYTES])
        self.encoding = _WITHOUT_MARK.get(stated, stated) if stated else "utf-8"
        self.encoding = self.guessed_encoding or self.encoding

    @cached_property
    def text(self) -> Buffer:
        self.unpacked.drop(len(self._mark))
        return self.unpacked if self.encoding == "utf-8" else Buffer(self._transcode())

    @property
    def is_seekable(self) -> bool:
        """Whether the offsets of `text` are the file's own, so that any range can be read."""
        return not self.codec and self.encoding == "utf-8" and self.file.size is not None

    def stored_progress(self, offset: int = 0) -> int:
        """How many more bytes of the file on disk have been read since the last call.

        `offset` is a place in the file that reading is known to have reached by other means.
        """
        before = self._stored_reported
        self._stored_reported = max(before, self.stored.offset, offset)
        return self._stored_reported - before

    def byte(self, offset: int) -> str:
        """Describe an offset in `text` for a message."""
        if self.encoding != "utf-8":
            return f"byte {offset} of its text as UTF-8"
        return f"byte {offset}" + (" once unpacked" if self.codec else "")

    def line(self, offset: int) -> str:
        """Describe an offset as "line N". It reads the file again, so use it only in messages."""
        if self.file.size is None:
            return self.byte(offset)
        return name_line(self.file, self.encoding, offset)

    def count_lines(self, offsets: Iterable[int]) -> Iterator[tuple[int, int]]:
        """Each of the ascending offsets with the number of its line. It uses up the stream."""
        line = 1
        for offset in offsets:
            while chunk := self.text.read(max(min(CHUNK_BYTES, offset - self.text.offset), 0)):
                line += chunk.count(b"\n")
            yield offset, line

    def copy_to_disk(self) -> IO[bytes]:
        """Copy the unpacked bytes to a temporary file, which lasts until the stream is closed."""
        import tempfile

        try:
            copy = self._open.enter_context(tempfile.TemporaryFile(prefix="toktui-"))  # noqa: SIM115
            while chunk := self.unpacked.read(CHUNK_BYTES):
                copy.write(chunk)
            copy.flush()
        except OSError as error:
            raise explain_os_error(
                error, "write", f"a temporary copy of {self.file.name}"
            ) from error
        return copy

    def close(self) -> None:
        self._open.close()

    def _transcode(self) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.encoding)(_AS_BAD_BYTE)
        try:
            while chunk := self.unpacked.read(4 * HEAD_BYTES):
                yield decoder.decode(chunk).encode(errors="surrogateescape")
            yield decoder.decode(b"", final=True).encode(errors="surrogateescape")
        except UnicodeError as error:
            cause = f"{self.file.name} cannot be read as {self.encoding} ({error})."
            raise ToktuiError(cause, "Check --encoding.") from None


def name_line(file: SourceFile, encoding: str | None, offset: int) -> str:
    """Describe an offset by its line, unless it is so far in that counting would be slow."""
    with closing(Stream(file, lambda: None, encoding)) as stream:
        if offset > _LONGEST_LINE_COUNT:
            return stream.byte(offset)
        [(_, line)] = stream.count_lines([offset])
    return f"line {line}"


def _wide_encoding(head: bytes) -> str | None:
    """Guess UTF-16 or UTF-32 if the bytes decode to some ASCII and no control characters."""
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be") if b"\0" in head else ():
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(head)
        except UnicodeDecodeError:
            continue
        narrow = [char for char in text if char < "\x80"]
        has_controls = any(char < " " and char not in "\t\n\r\f\x1b" for char in narrow)
        if len(narrow) >= max(len(text) / 12, 2) and not has_controls:
            return encoding
    return None
