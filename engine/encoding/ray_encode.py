"""Encoding on Ray: the workers encode tasks, and the driver hands on their ids in order."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from toktui.engine.base.context import Context
from toktui.engine.encoding.encoder import BatchEncoder, Encoding, IdBatch, Sink
from toktui.engine.passes.cluster import Cluster, Ref, check_worker, for_workers
from toktui.engine.passes.reading import FinishedTasks, Pass, ReadSummary
from toktui.engine.sources import Corpus
from toktui.rustbpe import _core

_TASK_BYTES = 16 << 20
_TASKS_AHEAD_A_CPU = 3

_warm: dict[str, BatchEncoder] = {}  # a worker's last encoder, with its word cache


def encode_on_ray(
    cluster: Cluster, encoding: Encoding, sink: Sink, parts: Sequence[Corpus], *, wants_ids: bool
) -> Iterator[FinishedTasks]:
    """Encode the parts of a corpus on the cluster, and give their ids to `sink` in order.

    While one part is written, the workers already encode the next. Unless `wants_ids` is set, they
    send back only the number of ids.
    """
    stored = cluster.store(encoding)
    fewest = -(-cluster.cpus // max(len(parts), 1))
    counts = [max((part.size or 0) // _TASK_BYTES, fewest) for part in parts]
    submitted = (
        (task, cluster.submit(_encode, task, [stored], wants_ids, _core.__version__))
        for part, count in zip(parts, counts, strict=True)
        for task in for_workers(part).parts(count)
    )
    ahead = deque(islice(submitted, cluster.cpus * _TASKS_AHEAD_A_CPU))

    def finish_tasks(count: int) -> FinishedTasks:
        for _ in range(count):
            task, ref = ahead.popleft()
            summary, batches = cluster.get(ref)
            ahead.extend(islice(submitted, 1))
            for batch in batches:
                if write := sink(batch):
                    write()
            yield task, summary

    return map(finish_tasks, counts)


def _encode(
    task: Corpus, stored: list[Ref], wants_ids: bool, version: str
) -> tuple[ReadSummary, list[IdBatch]]:
    """Encode one task's text on a worker.

    `stored` refers to the `Encoding`. It is in a list so that Ray does not fetch it for every task.
    """
    import ray

    check_worker(task, version)
    (ref,), context = stored, Context()
    if ref.hex() not in _warm:
        _warm.clear()
        _warm[ref.hex()] = BatchEncoder(ray.get(ref), context.stop)
    encoder = _warm[ref.hex()]
    splitter, limits = encoder.encoding.vocabulary.splitter, encoder.encoding.limits
    batches: list[IdBatch] = []

    def keep(batch: IdBatch) -> None:
        batches.append(batch if wants_ids else batch._replace(ids=b"", ends=(), mask=b""))

    with Pass(task, splitter, context, limits, threads=1, ordered=True) as text:
        return text.run(encoder.into(keep, task)), batches
