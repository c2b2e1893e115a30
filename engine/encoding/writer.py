"""One stream of ids, written into its files by many threads at once."""

import hashlib
import os
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from toktui.engine.base.errors import ToktuiError
from toktui.engine.encoding.layout import LLMC_MOST_TOKENS, Layout

_UNLIMITED = 2**63


class StreamWriter:
    """Only `reserve` has to happen in the stream's order, and it does no I/O.

    `tokens` and `digests` are those of an earlier writer, to go on where it was last synced.
    """

    def __init__(
        self,
        folder: Path,
        layout: Layout,
        shard_tokens: int = 0,
        *,
        tokens: int = 0,
        digests: Sequence[str] = (),
    ) -> None:
        self.tokens = tokens
        self._folder = folder
        self._layout = layout
        self._sharded = shard_tokens > 0
        self._capacity = shard_tokens or _UNLIMITED
        self._digests = dict(enumerate(digests))
        self._filled = Counter({tokens // self._capacity: tokens % self._capacity})
        self._unsynced: set[int] = set()
        self._lock = threading.Lock()

    def reserve(self, ids: bytes) -> int:
        """Claim the next place in the stream for `ids`."""
        position = self.tokens
        self.tokens += len(ids) // self._layout.width
        if self._layout.container == "llmc" and self.tokens_in(0) > LLMC_MOST_TOKENS:
            cause = f"The corpus has more tokens than an llm.c file holds ({LLMC_MOST_TOKENS:,})."
            raise ToktuiError(cause, "Split it with --shard-tokens 100M.")
        return position

    def write(self, position: int, ids: bytes) -> None:
        rest = memoryview(ids)
        while rest:
            number, start = divmod(position, self._capacity)
            count = min(len(rest) // self._layout.width, self._capacity - start)
            size = count * self._layout.width
            self._write_into(number, start, rest[:size])
            with self._lock:
                self._unsynced.add(number)
                self._filled[number] += count
                full = self._filled[number] == self._capacity
            if full:
                self._seal(number)
            position, rest = position + count, rest[size:]

    def append(self, ids: bytes) -> None:
        self.write(self.reserve(ids), ids)

    def sync(self) -> None:
        """Make all that was written outlast a power cut. No write may be under way."""
        while self._unsynced:
            with self._open(self._unsynced.pop()) as file:
                os.fsync(file.fileno())

    def finish(self) -> None:
        """Complete the last file, unless it was full."""
        last = len(self.paths) - 1
        if last not in self._digests:
            self._seal(last)

    def is_intact(self) -> bool:
        """Whether the files hold as many ids as the earlier writer left in them."""
        return not self.tokens or all(
            path.is_file() and path.stat().st_size >= self._layout.offset(self.tokens_in(number))
            for number, path in enumerate(self.paths)
        )

    @property
    def paths(self) -> list[Path]:
        count = max(-(-self.tokens // self._capacity), 1)
        return [self._path(number) for number in range(count)]

    @property
    def digests(self) -> list[str]:
        """Of the shards that are complete."""
        return [self._digests[number] for number in range(len(self._digests))]

    def tokens_in(self, number: int) -> int:
        return min(self.tokens - number * self._capacity, self._capacity)

    def _write_into(self, number: int, start: int, ids: memoryview) -> None:
        with self._open(number) as file:
            file.seek(self._layout.offset(start))
            file.write(ids)

    def _seal(self, number: int) -> None:
        tokens = self.tokens_in(number)
        with self._open(number) as file:
            file.write(self._layout.header(tokens))
            file.truncate(self._layout.offset(tokens))
        self._unsynced.add(number)
        if self._sharded:
            with self._path(number).open("rb") as shard:
                self._digests[number] = hashlib.file_digest(shard, "sha256").hexdigest()

    def _open(self, number: int) -> BinaryIO:
        """Each write has a handle, and so a position, of its own: Windows has no `pwrite`."""
        flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
        return os.fdopen(os.open(self._path(number), flags, 0o666), "r+b")

    def _path(self, number: int) -> Path:
        return self._folder / f"{number}.ids"
