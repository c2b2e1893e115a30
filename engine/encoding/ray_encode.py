"""Encoding on Ray: the workers encode shares, and the driver writes their ids in order."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from toktui.engine.base.context import Context
from toktui.engine.encoding.parts import Encoding, PartEncoder, PartResult
from toktui.engine.encoding.writer import StreamWriter
from toktui.engine.passes.cluster import Cluster, Ref, check_worker, connect, for_workers
from toktui.engine.sources import Corpus, ReadReport
from toktui.rustbpe import _core

_TASK_BYTES = 16 << 20
_TASKS_AHEAD_A_CPU = 3

_warm: dict[str, PartEncoder] = {}  # a worker's last encoder, with its word cache


def encode_on_ray(
    address: str,
    threads: int,
    context: Context,
    encoding: Encoding,
    parts: Sequence[Corpus],
    writer: StreamWriter,
    watch: Callable[..., object],
) -> Iterator[PartResult]:
    parts = [for_workers(part) for part in parts]
    with connect(address, context, threads) as cluster:
        context.enter("encoding")
        yield from _encode_parts(cluster, encoding, parts, writer, watch)


def _encode_parts(
    cluster: Cluster,
    encoding: Encoding,
    parts: Sequence[Corpus],
    writer: StreamWriter,
    watch: Callable[..., object],
) -> Iterator[PartResult]:
    """Write each part, and yield after it. The workers run ahead into the next."""
    shared, cpus = cluster.store(encoding), cluster.cpus
    fewest = -(-cpus // max(len(parts), 1))
    counts = [max((part.size or 0) // _TASK_BYTES, fewest) for part in parts]
    tasks = (
        cluster.submit(_encode, share, [shared], _core.__version__)
        for part, count in zip(parts, counts, strict=True)
        for share in part.shares(count)
    )
    read, finished = ReadReport(), 0
    watch(lambda: replace(read, estimated_bytes=read.text_bytes * sum(counts) // (finished or 1)))
    ahead = deque(islice(tasks, cpus * _TASKS_AHEAD_A_CPU))
    for count in counts:
        result = PartResult()
        for _ in range(count):
            outcome, chunks = cluster.get(ahead.popleft())
            ahead.extend(islice(tasks, 1))
            for ids in chunks:
                writer.append(ids)
            result += outcome
            read, finished = read + outcome.read, finished + 1
        yield result


class _Chunks(list[bytes]):
    """A sink in memory."""

    def reserve(self, ids: bytes) -> int:
        self.append(ids)
        return 0

    def write(self, position: int, ids: bytes) -> None:
        pass


def _encode(share: Corpus, encoding: list[Ref], version: str) -> tuple[PartResult, list[bytes]]:
    """Inside a list, Ray leaves the encoding unfetched, and most tasks do not need it."""
    import ray

    check_worker(share, version)
    (ref,) = encoding
    if ref.hex() not in _warm:
        _warm.clear()
        _warm[ref.hex()] = PartEncoder(ray.get(ref), Context(), threads=1)
    chunks = _Chunks()
    return _warm[ref.hex()].encode(share, chunks), list(chunks)
