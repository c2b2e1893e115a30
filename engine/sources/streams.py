"""A file's text from front to back: unpacked, in UTF-8, without its byte-order mark."""

import codecs
import io
from collections.abc import Iterator
from contextlib import closing

from toktui.engine.base.errors import ToktuiError
from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.storage import CHUNK_BYTES, HEAD_BYTES, Check, read_chunks

PACKED_SUFFIXES = ".gz", ".gzip", ".zst", ".zstd"
CODECS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # the skippable frame with which pzstd begins
}
_MARKS = {  # UTF-32 first: its little-endian mark begins with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_GUESS_BYTES = 4096
_LONGEST_LINE_COUNT = 1 << 28

# A bad UTF-16 unit becomes one bad UTF-8 byte, so that --on-error has a single implementation.
_AS_BAD_BYTE = "toktui.as_bad_byte"
codecs.register_error(_AS_BAD_BYTE, lambda error: ("\udcff", getattr(error, "end", 0)))


class Buffer(io.RawIOBase):
    """Chunks of bytes, with a look ahead."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._ahead = bytearray()
        self.offset = 0

    def peek(self, length: int, skip: int = 0) -> bytes:
        """Short only at the end."""
        while len(self._ahead) < skip + length and (chunk := next(self._chunks, None)) is not None:
            self._ahead += chunk
        with memoryview(self._ahead) as ahead:
            return bytes(ahead[skip : skip + length])

    def drop(self, length: int) -> None:
        """Pass over bytes that `peek` has shown."""
        del self._ahead[:length]
        self.offset += length

    def read(self, length: int = -1, /) -> bytes:
        data = self.peek(length)
        self.drop(len(data))
        return data

    def readable(self) -> bool:
        return True


class Stream:
    """`text` holds the file's text. Its offsets are the file's own if `is_plain`."""

    def __init__(self, file: SourceFile, check: Check) -> None:
        self.file, self.check = file, check
        self._chunks = read_chunks(file, check)
        self._stored = self.text = Buffer(self._chunks)
        self._stored_reported = 0
        self.codec = _codec(file, self.text.peek(4))
        if self.codec:
            self.text = Buffer(_unpack(file, self.text, self.codec, check))
        self.encoding, mark_bytes = _encoding(self.text.peek(_GUESS_BYTES))
        self.text.drop(mark_bytes)
        if self.encoding != "utf-8":
            self.text = Buffer(_transcode(self.text, self.encoding))

    @property
    def is_plain(self) -> bool:
        return self.text is self._stored and self.file.size is not None

    def stored_progress(self) -> int:
        """Stored bytes used since the last call."""
        before, self._stored_reported = self._stored_reported, self._stored.offset
        return self._stored_reported - before

    def byte(self, offset: int) -> str:
        """Name an offset in `text`."""
        if self.encoding != "utf-8":
            return f"byte {offset} of its text as UTF-8"
        return f"byte {offset}" + (" once unpacked" if self.codec else "")

    def line(self, offset: int) -> str:
        """Name an offset's line. It reads the file again, so call it only for a message."""
        if self.file.size is None or offset > _LONGEST_LINE_COUNT:
            return self.byte(offset)
        line = 1
        with closing(Stream(self.file, lambda: None)) as again:
            while chunk := again.text.read(max(min(CHUNK_BYTES, offset - again.text.offset), 0)):
                line += chunk.count(b"\n")
        return f"line {line}"

    def close(self) -> None:
        self._chunks.close()


def _codec(file: SourceFile, head: bytes) -> str | None:
    named = file.path.lower().endswith(PACKED_SUFFIXES)
    for magic, codec in CODECS.items():
        if head.startswith(magic) or (named and head and magic.startswith(head)):
            return codec
    return None


def _unpack(file: SourceFile, packed: Buffer, codec: str, check: Check) -> Iterator[bytes]:
    import pyarrow

    try:
        unpacked = pyarrow.CompressedInputStream(pyarrow.PythonFile(packed, "r"), codec)
        length = HEAD_BYTES
        while chunk := unpacked.read(length):
            yield chunk
            check()
            length = CHUNK_BYTES
    except (OSError, pyarrow.ArrowException) as error:
        if "too much memory" in str(error):
            remedy = "Unpack it with `zstd -dc --long=31` and pipe that in."
            raise ToktuiError(f"{file.name} was packed with a long window.", remedy) from error
        cause = f"{file.name} is a cut-off or damaged {codec} file ({error})."
        raise ToktuiError(cause, "Download or make it again.") from error


def _encoding(head: bytes) -> tuple[str, int]:
    """The encoding, and the length of its mark."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding, len(mark)
    if b"\0" in head:
        for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
            if _reads_as(head, encoding):
                return encoding, 0
    return "utf-8", 0


def _reads_as(head: bytes, encoding: str) -> bool:
    """Whether unmarked bytes are text in a wide encoding: no controls, and some of it ASCII."""
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(head)
    except UnicodeDecodeError:
        return False
    narrow = [char for char in text if char < "\x80"]
    has_controls = any(char < " " and char not in "\t\n\r\f\x1b" for char in narrow)
    return len(narrow) >= max(len(text) / 12, 2) and not has_controls


def _transcode(wide: Buffer, encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)(_AS_BAD_BYTE)
    while True:
        chunk = wide.read(4 * HEAD_BYTES)
        yield decoder.decode(chunk, final=not chunk).encode(errors="surrogateescape")
        if not chunk:
            return
