"""Encoding on Ray: the workers encode tasks, and the driver writes their ids in order."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from toktui.engine.base.context import Context
from toktui.engine.encoding.encoder import BatchEncoder, Encoding, Outcome, Sink, TokenCounter
from toktui.engine.encoding.writer import Slot
from toktui.engine.passes.cluster import Cluster, Ref, check_worker, for_workers
from toktui.engine.passes.reading import Reading
from toktui.engine.sources import Corpus
from toktui.rustbpe import _core

_TASK_BYTES = 16 << 20
_TASKS_AHEAD_A_CPU = 3

_warm: dict[str, BatchEncoder] = {}  # a worker's last encoder, with its word cache


class _Buffer(TokenCounter):
    """A worker's sink. If the driver only counts, the ids need not travel."""

    def __init__(self, width: int, keeps_ids: bool) -> None:
        super().__init__(width)
        self.keeps_ids = keeps_ids
        self.batches: list[tuple[bytes, Sequence[int]]] = []

    def reserve(self, ids: bytes, ends: Sequence[int] = ()) -> list[Slot]:
        if not self.keeps_ids:
            return super().reserve(ids)
        self.batches.append((ids, ends))
        return []


def encode_on_ray(
    cluster: Cluster, encoding: Encoding, sink: Sink, outcome: Outcome, parts: Sequence[Corpus]
) -> Iterator[Iterator[tuple[Corpus, Reading]]]:
    """The `Remote` of an encoding. While a part is written, the workers run ahead into the next."""
    stored, keeps_ids = cluster.store(encoding), not isinstance(sink, TokenCounter)
    fewest = -(-cluster.cpus // max(len(parts), 1))
    counts = [max((part.size or 0) // _TASK_BYTES, fewest) for part in parts]
    submitted = (
        (task, cluster.submit(_encode, task, [stored], keeps_ids, _core.__version__))
        for part, count in zip(parts, counts, strict=True)
        for task in for_workers(part).parts(count)
    )
    ahead = deque(islice(submitted, cluster.cpus * _TASKS_AHEAD_A_CPU))

    def write(count: int) -> Iterator[tuple[Corpus, Reading]]:
        for _ in range(count):
            task, ref = ahead.popleft()
            reading, theirs, buffer = cluster.get(ref)
            ahead.extend(islice(submitted, 1))
            for ids, ends in buffer.batches:
                sink.write(sink.reserve(ids, ends))
            sink.tokens += buffer.tokens
            outcome.add(theirs)
            yield task, reading

    return map(write, counts)


def _encode(
    task: Corpus, encoding: list[Ref], keeps_ids: bool, version: str
) -> tuple[Reading, Outcome, _Buffer]:
    """The encoding comes in a list so that Ray does not fetch it: most tasks have it already."""
    import ray

    check_worker(task, version)
    (ref,) = encoding
    if ref.hex() not in _warm:
        _warm.clear()
        _warm[ref.hex()] = BatchEncoder(ray.get(ref), Context())
    encoder = _warm[ref.hex()]
    buffer, outcome = _Buffer(encoder.encoding.width, keeps_ids), Outcome()
    with encoder.encoding.pass_over(task, Context(), threads=1) as text:
        return text.run(encoder.into(buffer, outcome, task)), outcome, buffer
