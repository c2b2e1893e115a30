"""floor.py CORPUS THREADS: only reads a text file, or decodes a folder of Parquet."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from documents import shards

BLOCK_BYTES = 2**20


def read_text(path: Path, threads: int, thread: int) -> None:
    block = bytearray(BLOCK_BYTES)
    with path.open("rb", buffering=0) as file:
        for start in range(thread * BLOCK_BYTES, path.stat().st_size, threads * BLOCK_BYTES):
            file.seek(start)
            file.readinto(block)


def read_parquet(folder: Path, threads: int, thread: int) -> None:
    import pyarrow.parquet as pq

    for file in map(pq.ParquetFile, shards(folder)):
        for group in range(thread, file.num_row_groups, threads):
            file.read_row_group(group, ["text"], use_threads=False)


if __name__ == "__main__":
    corpus, threads = Path(sys.argv[1]), int(sys.argv[2])
    read = read_parquet if corpus.is_dir() else read_text
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(partial(read, corpus, threads), range(threads)))
