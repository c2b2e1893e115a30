"""Reads a corpus for the drivers, which run in the peers' environments and cannot use toktui."""

from collections.abc import Iterator
from pathlib import Path

SEPARATOR = "<|endoftext|>"
BLOCK_BYTES = 2**25


def shards(folder: Path) -> list[Path]:
    """The folder's shards, except the last, which is held out."""
    paths = sorted(folder.glob("shard_*.parquet"))
    return paths[:-1] or paths


def from_parquet(folder: Path) -> Iterator[str]:
    import pyarrow.parquet as pq

    for path in shards(folder):
        file = pq.ParquetFile(path)
        for group in range(file.num_row_groups):
            yield from file.read_row_group(group, ["text"])["text"].to_pylist()


def batches_from_text(path: Path) -> Iterator[list[str]]:
    rest = b""
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            *documents, rest = (rest + block).split(SEPARATOR.encode())
            yield [document.decode() for document in documents]
    yield [rest.decode()] if rest else []
