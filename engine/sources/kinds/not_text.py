"""Recognises, by their first bytes, files that must not be read as documents."""

import codecs
import re

from toktui.engine.base.errors import ToktuiError
from toktui.engine.sources.corpus import COUNTS_MAGIC, COUNTS_SUFFIX
from toktui.engine.sources.files.streams import SNIFF_BYTES, Stream
from toktui.engine.sources.kinds.archives import TAR

WARC_MAGIC = b"WARC/"
_COUNTS_START = COUNTS_MAGIC + b'{"format_version"'
BINARY_MAGIC = (
    *(b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"\x93NUMPY", b"ARROW1\0\0", _COUNTS_START),
    # Zip, 7z, RAR and LZ4.
    *(b"PK\x03\x04", b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", b"\x04\x22\x4d\x18"),
)

_WARC = re.compile(WARC_MAGIC + rb"[01]\.\d+\r?\n(?:[\w-]+:.*\n)*?WARC-", re.IGNORECASE)
_NOT_CONTROLS = bytes([*range(9, 14), 27, *range(32, 256)])


def refuse_web_archive(stream: Stream) -> None:
    """Refuse a WARC or WET file. Read as plain text, its headers would be learned as tokens."""
    if _WARC.match(stream.head):
        cause = f"{stream.file.name} is a web archive (WARC or WET), which toktui does not read."
        raise ToktuiError(cause, "Extract its text to JSON Lines first, as datatrove or warcio do.")


def is_binary(stream: Stream) -> bool:
    is_wide = stream.encoding.startswith(("utf-16", "utf-32"))  # such text is full of NULs
    head = stream.text.peek(SNIFF_BYTES) if is_wide else stream.head
    return stream.head.startswith(BINARY_MAGIC) or has_binary_bytes(head)


def has_binary_bytes(head: bytes) -> bool:
    """Whether a file's first bytes are those of a tar file, or have many control characters.

    Text with a stray NUL, or in an old encoding, has too few to count as binary.
    """
    if TAR.match(head):
        return True
    controls = len(head.translate(None, _NOT_CONTROLS))
    if controls < 2:
        return False
    try:
        codecs.utf_8_decode(head, "strict", False)
    except UnicodeDecodeError:
        return controls > len(head) / 50
    return b"\0" in head and controls > max(len(head) / 10, 2)


def refuse_binary(stream: Stream, *, is_forced: bool) -> None:
    """Refuse a binary file that the user named, unless --input-format says what it is."""
    name = stream.file.name
    if stream.head.startswith(_COUNTS_START):
        remedy = f"Give it unpacked, as a file whose name ends in {COUNTS_SUFFIX}."
        raise ToktuiError(f"{name} holds word counts, not text.", remedy)
    if not is_forced:
        remedy = "Unpack or convert it."
        if not stream.head.startswith(BINARY_MAGIC):
            remedy += " If it is text after all, pass --encoding, or --input-format text."
        raise ToktuiError(f"{name} is a binary file, not text.", remedy)
