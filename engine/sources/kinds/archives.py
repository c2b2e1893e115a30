"""Reads the files in a zip or tar archive one after another, without unpacking them to a disk."""

import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from toktui.engine.base.errors import ToktuiError
from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.files.listing import is_left_out
from toktui.engine.sources.files.storage import CHUNK_BYTES, HEAD_BYTES, open_file
from toktui.engine.sources.files.streams import Stream

ARCHIVE_SUFFIXES = ".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tzst"
TAR = re.compile(rb".{257}ustar(?:\0|  \0)", re.DOTALL)


class Member(NamedTuple):
    """A file in an archive."""

    file: SourceFile
    size: int
    chunks: Generator[bytes, None, None] | None
    """Its bytes, which can be read until the next member is taken. None if it is skipped."""


def is_archive(stream: Stream) -> bool:
    """Whether a file is an archive that the user named, or matched with a glob.

    A zip must also end in .zip, since a spreadsheet or a Word file begins with the same bytes.
    """
    file = stream.file
    is_zip = file.path.lower().endswith(".zip") and stream.head.startswith(b"PK")
    return (file.matched or not file.in_folder) and (is_zip or bool(TAR.match(stream.head)))


class Archive:
    def __init__(self, stream: Stream) -> None:
        self._stream, self._file = stream, stream.file
        self._is_tar = bool(TAR.match(stream.head))
        self._zip_offset = 0.0
        self.stored_bytes = (self._file.size or 0) if self._is_tar else 0
        """The compressed bytes of the zip members yielded so far, or the whole size of a tar."""

    def members(self) -> Generator[Member, None, None]:
        """Yield the members that begin between the file's `start` and `end`.

        Only a zip can be divided so. A tar yields all its members if `start` is 0, and else none.
        """
        with self._explained():
            if not self._is_tar:
                yield from self._zip_members()
            elif self._file.start == 0:
                yield from self._tar_members()

    def stored_progress(self) -> int:
        return self._stream.stored_progress(int(self._zip_offset))

    def _zip_members(self) -> Iterator[Member]:
        import zipfile

        file = self._file
        if file.size is None:
            raise ToktuiError(f"{file.name} is a zip file in a pipe.", "Give the file itself.")
        with open_file(file, self._stream.check) as handle, zipfile.ZipFile(handle) as archive:
            position = 0
            for entry in sorted(archive.infolist(), key=lambda entry: entry.filename.split("/")):
                is_ours = file.start <= min(position, file.size - 1) < file.end
                position += entry.compress_size
                if entry.is_dir() or not is_ours:
                    continue
                if entry.flag_bits & 1:
                    raise ToktuiError(f"{file.name} is encrypted.", "Unpack it first.")
                self.stored_bytes += entry.compress_size
                is_link = entry.external_attr >> 28 == 0o12
                with archive.open(entry) as content:
                    ratio = entry.compress_size / max(entry.file_size, 1)
                    chunks = None if is_link else self._chunks(content, ratio)
                    yield self._member(entry.filename, entry.file_size, chunks)

    def _tar_members(self) -> Iterator[Member]:
        import tarfile

        class StrictEntry(tarfile.TarInfo):
            """Raises on a damaged or missing header, which tarfile takes for the archive's end."""

            @classmethod
            def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
                try:
                    return super().fromtarfile(archive)
                except tarfile.HeaderError as error:
                    if type(error).__name__ == "EOFHeaderError":
                        raise
                    raise tarfile.ReadError(error) from None

        unpacked = self._stream.unpacked
        with tarfile.open(
            fileobj=unpacked, mode="r|", bufsize=HEAD_BYTES, tarinfo=StrictEntry
        ) as archive:
            while entry := archive.next():
                vars(archive)["members"].clear()  # tarfile would keep every header in memory
                if not entry.isdir():
                    content = archive.extractfile(entry) if entry.isfile() else None
                    yield self._member(
                        entry.name, entry.size, self._chunks(content) if content else None
                    )
        while unpacked.read(CHUNK_BYTES):
            # Read to the end, where a compressed file has its checksum.
            pass

    def _member(self, name: str, size: int, chunks: Generator[bytes, None, None] | None) -> Member:
        steps = [step for step in name.split("/") if step not in ("", ".", "..")]
        path = "/".join([self._file.name, *steps])
        is_hidden = any(map(is_left_out, steps))
        file = SourceFile(path, None, in_folder=True, in_archive=True)
        return Member(file, size, None if is_hidden else chunks)

    def _chunks(self, content: IO[bytes], ratio: float = 0) -> Generator[bytes, None, None]:
        with self._explained():
            while chunk := content.read(CHUNK_BYTES):
                self._zip_offset += ratio * len(chunk)
                yield chunk
                self._stream.check()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import lzma
        import tarfile
        import zipfile
        import zlib

        damage = zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError
        try:
            yield
        except NotImplementedError as error:
            cause = f"{self._file.name} is packed in a way that Python cannot read ({error})."
            raise ToktuiError(cause, "Unpack it first.") from error
        except (*damage, EOFError, OSError, UnicodeDecodeError) as error:
            cause = f"{self._file.name} is a cut-off or damaged archive ({error})."
            raise ToktuiError(cause, "Download or make it again.") from error
