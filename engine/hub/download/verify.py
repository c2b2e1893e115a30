"""Checks that a file on disk is an intact copy of the one on the Hugging Face hub."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from toktui.engine.hub.datasets import STORIES_SEPARATOR
from toktui.engine.hub.download.plan import Target

STORY_WINDOW = 1 << 16
"""A number of bytes that is longer than any story in the TinyStories dataset."""

_BLOCK_BYTES = 1 << 22


def find_fault(path: Path, target: Target, check: Callable[[], None]) -> str | None:
    """What is wrong with the file, or None if it is sound."""
    remote = target.remote
    if target.prefix:
        return None if last_story_end(path) == path.stat().st_size else "it ends inside a story"
    size = path.stat().st_size
    if size != remote.size:
        return f"it has {size:,} bytes, not {remote.size:,}"
    if remote.sha256 and _digest(path, "sha256", check) != remote.sha256:
        return "its SHA-256 is not the hub's"
    if remote.git_id and _digest(path, "sha1", check, b"blob %d\0" % size) != remote.git_id:
        return "its Git id is not the hub's"
    if remote.path.endswith(".parquet") and not _opens_as_parquet(path):
        return "it does not open as Parquet"
    return None


def last_story_end(path: Path) -> int | None:
    start = max(path.stat().st_size - STORY_WINDOW, 0)
    with path.open("rb") as file:
        file.seek(start)
        offset = file.read().rfind(STORIES_SEPARATOR)
    return start + offset + len(STORIES_SEPARATOR) if offset >= 0 else None


def _digest(path: Path, algorithm: str, check: Callable[[], None], header: bytes = b"") -> str:
    digest = hashlib.new(algorithm, header, usedforsecurity=False)
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            check()
            digest.update(block)
    return digest.hexdigest()


def _opens_as_parquet(path: Path) -> bool:
    import pyarrow
    import pyarrow.parquet

    with path.open("rb") as file:
        try:
            pyarrow.parquet.read_metadata(file)
        except (pyarrow.ArrowException, OSError):
            return False
    return True
