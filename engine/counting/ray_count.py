"""Counting on Ray.

The corpus is counted one part after another. Tasks count pieces of the part, and divide their
counts into partitions by word. One task for each partition then adds them up, so the driver
receives each distinct word only once for each part.
"""

from collections.abc import Sequence

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.words import Words, add_blocks
from toktui.engine.passes.cluster import Cluster, check_worker, for_workers
from toktui.engine.passes.reading import FinishedTasks, Pass, Remote
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Corpus, Limits
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_TASKS_A_CPU = 4
_LARGEST_TASK_BYTES = 1 << 30
_MOST_PARTITIONS = 64


def count_on_ray(cluster: Cluster, words: Words, limits: Limits, context: Context) -> Remote:
    """Return a function that counts parts of a corpus on the cluster, and adds them to `words`."""
    counters, splits = words.counters, cluster.store(words.splits)

    def count_part(part: Corpus) -> FinishedTasks:
        partitions = min(cluster.cpus, _MOST_PARTITIONS)
        results = 1 + len(counters) * partitions
        arguments = splits, limits, words.word_cap, partitions, _core.__version__
        tasks = [
            cluster.submit(_count, task, *arguments, results=results)
            for task in for_workers(part).parts(_tasks_to_make(part, cluster.cpus))
        ]
        sums = [cluster.submit(_add, *(task[at] for task in tasks)) for at in range(1, results)]
        expected = [counter.text_bytes() for counter in counters]
        for task, summary, seen, giant_word, sizes in cluster.as_finished([t[0] for t in tasks]):
            words.seen.add_all(seen)
            words.note_giant(giant_word)
            expected = [before + size for before, size in zip(expected, sizes, strict=True)]
            yield task, summary
        for index, counter in enumerate(counters):
            blocks = sums[index * partitions : (index + 1) * partitions]
            add_blocks(counter, blocks, cluster.get, context)
        if [counter.text_bytes() for counter in counters] != expected:
            raise ToktuiError("The workers' counts do not add up.", "Did a source change?")

    return lambda parts: map(count_part, parts)


def parts_for(corpus: Corpus, cluster: Cluster) -> int:
    return (corpus.size or 0) // (cluster.cpus * _TASKS_A_CPU * _LARGEST_TASK_BYTES) + 1


def _tasks_to_make(part: Corpus, cpus: int) -> int:
    """How many tasks to divide a part into: as few as keep the CPUs busy.

    Each task has a cost, since it must sort and send its words.
    """
    return cpus * min(max((part.size or 0) // (cpus * _LARGEST_TASK_BYTES) + 1, 2), _TASKS_A_CPU)


def _count(
    task: Corpus,
    splits: Sequence[Vocabulary],
    limits: Limits,
    word_cap: int,
    partitions: int,
    version: str,
) -> list[object]:
    """Count one task's text on a worker. Return a summary, then each counter's partitions."""
    check_worker(task, version)
    context = Context()
    words = Words(splits, Seen(), context, threads=1, word_cap=word_cap)
    with Pass(task, words.widest, context, limits, 1, whole_documents=bool(word_cap)) as text:
        reading = text.run(words.add)
    sizes = [counter.text_bytes() for counter in words.counters]
    blocks = (counter.to_records(partitions, context.stop) for counter in words.counters)
    summary = task, reading, words.seen, words.giant_word, sizes
    return [summary, *(one for each in blocks for one in each)]


def _add(*blocks: bytes) -> bytes:
    counter, stop = _core.Counter(_core.Splitter(_core.PATTERNS["nanochat"])), _core.Stop()
    for block in blocks:
        counter.add_records(block, stop)
    return counter.to_records(1, stop)[0]
