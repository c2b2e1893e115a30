"""One stream of ids, written into its files by many threads at once."""

import hashlib
import os
import threading
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from toktui.engine.base.errors import ToktuiError
from toktui.engine.encoding.encoder import IdBatch
from toktui.engine.encoding.index import END_BYTES, Index, ends_path, index_paths, pack
from toktui.engine.encoding.layout import LLMC_MOST_TOKENS, Layout

_UNLIMITED = 2**63


@dataclass
class StagedShard:
    """A file of ids under a temporary name, until the whole output is complete."""

    tokens: int = 0
    documents: int = 0
    """The number of documents. They are counted only if there is an index, or for conversations."""
    sha256: str | None = None
    """The file's digest. It is set when the file is complete, and only if the output is sharded."""


class Slot(NamedTuple):
    """The place in one shard for some ids, and for the ends of their documents."""

    number: int
    start: int
    ids: memoryview
    first_document: int
    ends: Sequence[int]
    shift: int
    """The number to add to `ends`, so that they count from the shard's beginning."""


class StreamWriter:
    """Writes ids into numbered shards in `folder`.

    Only `reserve` has to happen in the stream's order, and it does no I/O.

    A shard holds `shard_tokens` ids. If the writer is told where documents end, a shard goes on to
    the end of its last document. To resume, pass the `shards` that an earlier writer had at its
    last `sync`. `prefix` begins the names of the files, so that two writers can share a folder.
    """

    def __init__(
        self,
        folder: Path,
        layout: Layout,
        shard_tokens: int = 0,
        index: Index | None = None,
        shards: Sequence[StagedShard] = (),
        prefix: str = "",
    ) -> None:
        self.shards = list(shards) or [StagedShard()]
        self._folder, self._layout, self._index = folder, layout, index
        self._prefix = prefix
        self._sharded = shard_tokens > 0
        self._capacity = shard_tokens or _UNLIMITED
        self._full = sum(shard.sha256 is not None for shard in shards)
        # For each shard, how many of its slots are reserved but not yet written.
        self._unwritten: Counter[int] = Counter()
        self._unsynced: set[Path] = set()
        self._lock = threading.Lock()

    def take(self, batch: IdBatch) -> Callable[[], None]:
        """Reserve the batch's place in the stream now, and return a function that writes it."""
        return partial(self.write, self.reserve(batch.ids, batch.ends))

    def reserve(self, ids: bytes, ends: Sequence[int] = ()) -> list[Slot]:
        """Reserve the next place in the stream. `ends` has each document's end within `ids`."""
        width, slots = self._layout.width, []
        count, taken, ended = len(ids) // width, 0, 0
        while taken < count or ended < len(ends):
            if self._full == len(self.shards):
                self.shards.append(StagedShard())
            number, shard = len(self.shards) - 1, self.shards[-1]
            shift = shard.tokens - taken
            last = bisect_left(ends, self._capacity - shift, ended)
            if self._index or ends:
                fills = last < len(ends)
                stop = ends[last] if fills else count
            else:
                fills = self._capacity - shift <= count
                stop = min(self._capacity - shift, count)
            own_ids, own_ends = (
                memoryview(ids)[taken * width : stop * width],
                ends[ended : last + 1],
            )
            slots.append(Slot(number, shard.tokens, own_ids, shard.documents, own_ends, shift))
            with self._lock:
                shard.tokens += stop - taken
                shard.documents += len(own_ends)
                self._unwritten[number] += 1
                self._full += fills
            taken, ended = stop, ended + len(own_ends)
        if self._layout.container == "llmc" and self.shards[0].tokens > LLMC_MOST_TOKENS:
            cause = f"The corpus has more tokens than an llm.c file holds ({LLMC_MOST_TOKENS:,})."
            raise ToktuiError(cause, "Split it with --shard-tokens 100M.")
        return slots

    def write(self, slots: Sequence[Slot]) -> None:
        for slot in slots:
            path = self.path(slot.number)
            self._write_at(path, self._layout.offset(slot.start), slot.ids)
            if slot.ends:
                ends = pack("Q", [end + slot.shift for end in slot.ends])
                self._write_at(ends_path(path), slot.first_document * END_BYTES, ends)
            with self._lock:
                self._unwritten[slot.number] -= 1
                complete = slot.number < self._full and not self._unwritten[slot.number]
            if complete:
                self._seal(slot.number)

    def sync(self) -> None:
        """Flush all written files to the disk. No write may be under way."""
        while self._unsynced:
            with _open(self._unsynced.pop()) as file:
                os.fsync(file.fileno())

    def finish(self) -> None:
        """Complete the last shard, unless it was full."""
        if len(self.shards) > 1 and not self.shards[-1].tokens:  # it has only empty documents
            self.shards.pop()
        elif self._full < len(self.shards):
            self._seal(len(self.shards) - 1)

    def is_intact(self) -> bool:
        """Whether the files still hold all that the interrupted run wrote to them."""
        return not self.shards[0].tokens or all(
            _size(self.path(number)) >= self._layout.offset(shard.tokens)
            and _size(ends_path(self.path(number))) >= shard.documents * END_BYTES
            for number, shard in enumerate(self.shards)
        )

    def path(self, number: int) -> Path:
        return self._folder / f"{self._prefix}{number}.ids"

    def own_files(self, number: int) -> tuple[Path, ...]:
        """The paths of a finished shard's ids and index files, in the order of `Encoded.paths`."""
        ids = self.path(number)
        return ids, *index_paths(self._index.kind if self._index else None, ids)

    def _write_at(self, path: Path, offset: int, content: bytes | memoryview) -> None:
        with _open(path) as file:
            file.seek(offset)
            file.write(content)
        self._unsynced.add(path)

    def _seal(self, number: int) -> None:
        """Give a shard its header, index and digest.

        A killed run may have written beyond its checkpoint, so the files are also cut to size.
        """
        path, shard = self.path(number), self.shards[number]
        self._write_at(path, 0, self._layout.header(shard.tokens))
        os.truncate(path, self._layout.offset(shard.tokens))
        if self._index:
            with _open(ends_path(path)) as file:
                file.truncate(shard.documents * END_BYTES)
            self._index.write(path, self._layout.width, shard.tokens, shard.documents)
            self._unsynced.update(index_paths(self._index.kind, path))
        if self._sharded:
            with path.open("rb") as file:
                shard.sha256 = hashlib.file_digest(file, "sha256").hexdigest()


def _open(path: Path) -> BinaryIO:
    """Open a file for writing without emptying it.

    Windows has no `pwrite`, so each write opens the file itself, to have its own position.
    """
    flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
    return os.fdopen(os.open(path, flags, 0o666), "r+b")


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
