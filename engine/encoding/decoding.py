"""Decodes the files of ids that `toktui encode` wrote back to text.

A manifest is the JSON file that lists the files of one encoding, which are called shards.
"""

import os
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from toktui.engine.base.errors import ToktuiError, UsageError, explain_os_error
from toktui.engine.base.lfs import refuse_lfs_pointer
from toktui.engine.encoding.destination import manifest_of_shard, manifest_path
from toktui.engine.encoding.index import pack
from toktui.engine.encoding.layout import WIDTHS, Dtype, Width, read_header, smallest_dtype
from toktui.engine.encoding.manifest import Encoded, read_manifest
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_CHUNK_TOKENS = 2**18
_CHUNK_ROWS = 256
_IDS = "input_ids"
_BYTES_EXAMINED = 4096
_OVERLAP_TOKENS = 32
_LONGEST_CHARACTER = 4  # in bytes, and so in tokens
_REPLACEMENT = "\ufffd".encode()


@dataclass(frozen=True)
class _ExaminedFile:
    path: Path
    dtype: Dtype
    start: int
    """The offset of the first id."""

    def chunks(self) -> Iterator[bytes]:
        with self.path.open("rb") as stream:
            stream.seek(self.start)
            while ids := stream.read(_CHUNK_TOKENS * WIDTHS[self.dtype]):
                yield ids


class _ExaminedParquet(_ExaminedFile):
    """The file of `encode --chat`, which has a list of ids in each row."""

    def chunks(self) -> Iterator[bytes]:
        import pyarrow
        from pyarrow.parquet import ParquetFile

        try:
            with self.path.open("rb") as stream, ParquetFile(stream) as parquet:
                if _IDS not in parquet.schema_arrow.names:
                    cause = f"{self.path} has no column {_IDS!r}."
                    raise ToktuiError(cause, "Give a file that encode --chat wrote.")
                for rows in parquet.iter_batches(_CHUNK_ROWS, columns=[_IDS]):
                    lists = rows.column(0).cast(pyarrow.large_list(pyarrow.uint32()))
                    yield pack("I", lists.flatten().drop_null().to_pylist())
        except pyarrow.ArrowException as error:
            cause = f"{self.path} is cut off or damaged, or its {_IDS!r} are not lists of ids."
            raise ToktuiError(cause, "Copy or encode it again.") from error


def decode_files(
    vocabulary: Vocabulary,
    path: Path,
    warn: Callable[[str], None],
    dtype: Dtype | None = None,
    *,
    check_reads: Callable[[list[Path]], None] = lambda files: None,
) -> Iterator[bytes]:
    """Yield, in chunks, the text of one file of ids, or of all the shards of an encoding.

    `path` is a file of ids, a manifest, or the name that was given as `--out`. Every header and
    size is checked first. A chunk may end inside a character. `check_reads` is given the files
    before any is decoded, and may refuse them.
    """
    try:
        paths, manifest = _find(path)
        check_reads([*paths, manifest.manifest] if manifest else paths)
        files = [_examine(each, manifest, dtype, vocabulary) for each in paths]
        if manifest and not _has_same_tokens(manifest, vocabulary):
            warn(f"Another tokenizer encoded {path}, so the text may be wrong.")
        decoder: _Decoder | _OverlappingDecoder = _OverlappingDecoder(vocabulary)
        if vocabulary.model.decodes_each_token_alone:
            decoder = _Decoder(vocabulary, manifest, paths[0])
        for file in files:
            yield from _decode(file, decoder, is_last=file is files[-1])
    except OSError as error:
        raise explain_os_error(error, "read", error.filename or path) from error


def _has_same_tokens(manifest: Encoded, vocabulary: Vocabulary) -> bool:
    """Whether the manifest names this tokenizer, with its own pattern or any built-in one.

    The manifest's digest includes the split pattern. A rank file stores none, and decoding needs
    none, so each built-in pattern is tried.
    """
    patterns = (vocabulary.pattern, *_core.PATTERNS.values())
    digests = (vocabulary.with_stages(pattern=pattern).digest for pattern in patterns)
    return manifest.tokenizer_sha256 in digests


def _find(path: Path) -> tuple[list[Path], Encoded | None]:
    if path.is_dir():
        raise ToktuiError(f"{path} is a folder.", "Give a file of ids, or its manifest.")
    if path.suffix == ".json" or (not path.exists() and manifest_path(path).exists()):
        manifest = read_manifest(path if path.suffix == ".json" else manifest_path(path))
        return [shard.path for shard in manifest.files], manifest
    for candidate in filter(Path.exists, (manifest_path(path), manifest_of_shard(path))):
        manifest = read_manifest(candidate)
        if any(shard.path == path for shard in manifest.files):
            return [path], manifest
    return [path], None


def _examine(
    path: Path, manifest: Encoded | None, asked: Dtype | None, vocabulary: Vocabulary
) -> _ExaminedFile:
    refuse_lfs_pointer(path)
    if path.suffix.lower() == ".parquet":
        return _ExaminedParquet(path, "uint32", start=0)
    with path.open("rb") as file:
        recorded = _recorded(file, path, manifest)
        start, head, end = file.tell(), file.read(_BYTES_EXAMINED), file.seek(0, os.SEEK_END)
    if recorded is None and path.suffix.lower() not in (".bin", ".ds") and asked is None:
        raise ToktuiError(
            f"{path} is not a .npy, .bin, .ds or .parquet file.", "If it holds ids, give --dtype."
        )
    if recorded and asked and asked != recorded[0]:
        raise UsageError(f"{path} holds {recorded[0]}, not {asked}.", "Leave out --dtype.", "dtype")
    dtype = recorded[0] if recorded else asked or smallest_dtype(vocabulary.size)
    if not (recorded or asked) and dtype == "uint16" and _looks_widened(head):
        cause = f"Every second id in {path} is 0, so it seems to hold uint32."
        raise UsageError(cause, "Give --dtype uint32, or --dtype uint16 if it does not.", "dtype")
    tokens, odd_bytes = divmod(max(end - start, 0), WIDTHS[dtype])
    if recorded and tokens != recorded[1]:
        cause = f"{path} should hold {recorded[1]:,} tokens, but holds {tokens:,}."
        raise ToktuiError(cause, "Copy or encode it again.")
    if odd_bytes:
        raise ToktuiError(f"{path} ends inside a {dtype} id.", "Copy or encode it again.")
    return _ExaminedFile(path, dtype, start)


def _looks_widened(head: bytes) -> bool:
    return len(head) >= 8 and not any(head[2::4] + head[3::4])


def _recorded(file: BinaryIO, path: Path, manifest: Encoded | None) -> tuple[Dtype, int] | None:
    """The type and number of the ids, as the file's header or the manifest records them."""
    if manifest is None:
        return read_header(file, path)
    listed = manifest.dtype, next(each.tokens for each in manifest.files if each.path == path)
    return listed if manifest.container == "bin" else read_header(file, path) or listed


class _Decoder:
    """Decodes in the core, and removes the space that SentencePiece puts before each document."""

    def __init__(self, vocabulary: Vocabulary, manifest: Encoded | None, first: Path) -> None:
        self._vocabulary = vocabulary
        is_prefixed = not vocabulary.without_prefix(b" ")
        self._delimiter = manifest.delimiter if manifest and is_prefixed else None
        self._at_start = bool(not manifest or manifest.index or first == manifest.files[0].path)

    def finish(self) -> bytes:
        return b""  # each id is decoded as soon as it comes

    def decode(self, ids: bytes, width: Width) -> bytes:
        texts = []
        for run, ends_document in self._runs(ids, width):
            text = self._vocabulary.encoder.decode_array(run, width)
            texts.append(self._vocabulary.without_prefix(text) if self._at_start else text)
            self._at_start = ends_document
        return b"".join(texts)

    def _runs(self, ids: bytes, width: Width) -> Iterator[tuple[bytes, bool]]:
        """Cut the ids after each delimiter. Yields each piece, and whether it ends in one."""
        start = 0
        if self._delimiter:
            mark = re.escape(self._delimiter.id.to_bytes(width, "little"))
            for found in re.finditer(b"(?=%s)" % mark, ids):
                if found.start() % width == 0:
                    yield ids[start : found.start() + width], True
                    start = found.start() + width
        if start < len(ids):
            yield ids[start:], False


class _OverlappingDecoder:
    """Gives, chunk by chunk, the text that the `tokenizers` library gives for all ids at once.

    In that library a token's text depends on its neighbours: the first token loses its space, the
    last loses its word ending, and one character's bytes may lie in several tokens. So each chunk
    is decoded together with the last ids of the one before, and the two texts are joined in the
    middle of that overlap.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._decode = vocabulary.encoder.decode
        self._ids: list[int] = []
        self._returned = 0
        """How many bytes at the start of the text of `_ids` have been returned already."""

    def finish(self) -> bytes:
        return self._decode(self._ids)[self._returned :]

    def decode(self, ids: bytes, width: Width) -> bytes:
        self._ids += struct.unpack(f"<{len(ids) // width}{'H' if width == 2 else 'I'}", ids)
        if len(self._ids) < 2 * _OVERLAP_TOKENS:
            return b""
        start, end, overlap = self._choose_overlap()
        text, middle = self._decode(self._ids[:end]), len(overlap) // 2
        settled = len(text) - len(overlap) + middle
        if not text.endswith(overlap[middle:]) or settled < self._returned:
            return b""  # this is no place to join, so wait for more ids
        new = text[self._returned : settled]
        self._ids, self._returned = self._ids[start:], middle
        return new

    def _choose_overlap(self) -> tuple[int, int, bytes]:
        """The start, end and text of some ids near the end, cut between whole characters."""
        count, shifts = len(self._ids), range(_LONGEST_CHARACTER)
        spans = ((count - _OVERLAP_TOKENS - a, count - b) for a in shifts for b in shifts)
        overlaps = ((start, end, self._decode(self._ids[start:end])) for start, end in spans)
        return min(overlaps, key=lambda overlap: overlap[2].count(_REPLACEMENT))


def _decode(
    file: _ExaminedFile, decoder: _Decoder | _OverlappingDecoder, *, is_last: bool
) -> Iterator[bytes]:
    try:
        for ids in file.chunks():
            yield decoder.decode(ids, WIDTHS[file.dtype])
        if is_last:
            yield decoder.finish()
    except KeyError as error:
        raise ToktuiError(
            f"{file.path} holds an id that this tokenizer lacks: {error.args[0]}.",
            "Use the tokenizer that encoded it, and for a bare .bin the same --dtype.",
        ) from None
