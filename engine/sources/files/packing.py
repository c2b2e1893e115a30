"""Recognises compressed files by their first bytes, and unpacks them as they are read."""

import re
from collections.abc import Iterator
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.files.storage import CHUNK_BYTES, HEAD_BYTES, Buffer, Check

PACKED_SUFFIXES = ".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2"
CODECS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # the skippable frame with which pzstd begins
    b"\xfd7zXZ\0": "xz",
    b"BZh": "bz2",
}
_BZ2 = re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)")  # "BZh" alone could begin a text


def find_codec(file: SourceFile, stored: Buffer) -> str | None:
    """The name of the file's compression, or None if it is not compressed.

    A `.gz` file that ends inside its magic number counts as gzip, to be reported as cut off.
    """
    head, named = stored.peek(10), file.path.lower().endswith(PACKED_SUFFIXES)
    for magic, codec in CODECS.items():
        if head.startswith(magic) or (named and head and magic.startswith(head)):
            return codec if codec != "bz2" or named or _BZ2.match(head) else None
    return None


def unpack(file: SourceFile, packed: Buffer, codec: str, check: Check) -> Iterator[bytes]:
    damage: tuple[type[Exception], ...]
    unpacked: Any
    if codec == "xz":
        import lzma

        unpacked, damage = _xz_streams(packed), (EOFError, lzma.LZMAError)
    else:
        import pyarrow

        reader = pyarrow.CompressedInputStream(pyarrow.PythonFile(packed, "r"), codec)
        unpacked, damage = _chunks(reader), (OSError, pyarrow.ArrowException)
    try:
        for chunk in unpacked:
            yield chunk
            check()
    except damage as error:
        # pyarrow passes on zstd's message but not its error code, so the message is matched.
        if "too much memory" in str(error):
            remedy = "Unpack it with `zstd -dc --long=31` and pipe that in."
            raise ToktuiError(f"{file.name} was packed with a long window.", remedy) from error
        cause = f"{file.name} is a cut-off or damaged {codec} file ({error})."
        raise ToktuiError(cause, "Download or make it again.") from error


def _chunks(reader: Any) -> Iterator[bytes]:
    length = HEAD_BYTES
    while chunk := reader.read(length):
        yield chunk
        length = CHUNK_BYTES


def _xz_streams(packed: Buffer) -> Iterator[bytes]:
    """Unpack all the xz streams that follow one another in a file.

    `lzma.open` is not used, because it stops without an error at padding or at a damaged stream.
    """
    import lzma

    data = b""
    while data or (data := packed.read(HEAD_BYTES)):
        if not (data := data.lstrip(b"\0")):
            continue
        decoder = lzma.LZMADecompressor(lzma.FORMAT_XZ)
        while not decoder.eof:
            if decoder.needs_input and not (data := data or packed.read(HEAD_BYTES)):
                raise EOFError("it ends too soon")
            yield decoder.decompress(data, CHUNK_BYTES)
            data = b""
        data = decoder.unused_data
