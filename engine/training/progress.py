"""What a training says of itself while it runs."""

from dataclasses import dataclass

from toktui.engine.base.progress import Progress

FEED_LENGTH = 40


@dataclass(frozen=True)
class Merge:
    id: int
    left: bytes
    right: bytes
    frequency: int

    @property
    def token(self) -> bytes:
        return self.left + self.right


@dataclass(frozen=True, kw_only=True)
class TrainProgress(Progress):
    """`done` and `total` are bytes while counting or encoding, and merges while merging."""

    text_bytes: int = 0
    documents: int = 0
    distinct_words: int = 0
    merges_done: int = 0
    merges_total: int = 0
    latest_merges: tuple[Merge, ...] = ()
    """Up to `FEED_LENGTH`, oldest first."""
    memory: int = 0
    peak_memory: int = 0
    memory_limit: int = 0
