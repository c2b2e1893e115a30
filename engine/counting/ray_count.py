"""Counting on Ray.

In each round, tasks count shares and divide their counts into partitions by word. One task for each
partition then adds them up, so the driver receives each distinct word once a round.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.words import Counted, Watch, add_blocks, count_share
from toktui.engine.passes.cluster import Cluster, check_worker, for_workers
from toktui.engine.sources import Corpus, Findings, Limits, ReadReport, no_text, overall
from toktui.rustbpe import _core

_TASKS_A_CPU = 4
_LARGEST_TASK_BYTES = 1 << 30
_MOST_PARTITIONS = 64


class RayCount:
    """Counts a corpus with one or more patterns, of which the last cuts the widest pieces."""

    def __init__(
        self, cluster: Cluster, patterns: Sequence[str], context: Context, limits: Limits
    ) -> None:
        self._cluster, self._patterns, self._context = cluster, tuple(patterns), context
        self._limits = limits
        self.report: Callable[[], ReadReport] = ReadReport

    def rounds(self, corpus: Corpus) -> int:
        round_bytes = self._cluster.cpus * _TASKS_A_CPU * _LARGEST_TASK_BYTES
        return (corpus.size or 0) // round_bytes + 1

    def count(self, corpus: Corpus, counters: Sequence[_core.Counter]) -> Counted:
        """Count it all, and tell the job what was found. `report` follows the progress."""
        shares, counted = for_workers(corpus).shares(self.rounds(corpus)), Counted()
        for done, share in enumerate(shares, 1):
            watch = partial(self._watch, counted.read, done / len(shares))
            counted += self.count_round(share, counters, watch)
        self.report = lambda: counted.read
        Findings.of(counted.findings).tell(self._context, corpus.options.on_error)
        if not (counted.read.text_bytes or corpus.counts):
            raise no_text(corpus)
        return counted

    def count_round(
        self, share: Corpus, counters: Sequence[_core.Counter], watch: Watch
    ) -> Counted:
        cluster = self._cluster
        partitions = min(cluster.cpus, _MOST_PARTITIONS)
        parts = for_workers(share).shares(_tasks_to_make(share, cluster.cpus))
        settings = self._patterns, self._limits, partitions, _core.__version__
        results = 1 + len(counters) * partitions
        tasks = [cluster.submit(_count, part, *settings, results=results) for part in parts]
        sums = [cluster.submit(_add, *(task[at] for task in tasks)) for at in range(1, results)]
        counted, finished = Counted(), 0

        def report() -> ReadReport:
            read = counted.read
            expected = read.text_bytes * len(tasks) // finished if read.text_bytes else share.size
            return replace(read, estimated_bytes=expected)

        watch(report)
        for outcome in cluster.as_finished([task[0] for task in tasks]):
            finished += 1
            counted += outcome
        for index, counter in enumerate(counters):
            expected_bytes = counter.text_bytes() + counted.read.text_bytes
            blocks = sums[index * partitions : (index + 1) * partitions]
            add_blocks(counter, blocks, cluster.get, self._context)
            if counter.text_bytes() != expected_bytes:
                raise ToktuiError("The workers' counts do not add up.", "Did a source change?")
        return counted

    def _watch(self, before: ReadReport, fraction: float, report: Callable[[], ReadReport]) -> None:
        self.report = partial(overall, before, fraction, report)


def _tasks_to_make(share: Corpus, cpus: int) -> int:
    """Every task pays for sorting and sending its words, so small ones are dear."""
    return cpus * min(max((share.size or 0) // (cpus * _LARGEST_TASK_BYTES) + 1, 2), _TASKS_A_CPU)


def _count(
    share: Corpus, patterns: Sequence[str], limits: Limits, partitions: int, version: str
) -> list[Counted | bytes]:
    check_worker(share, version)
    context = Context()
    splitters = [_core.Splitter(pattern) for pattern in patterns]
    counters = [_core.Counter(splitter) for splitter in splitters]
    counted = count_share(share, splitters[-1], counters, context, limits, threads=1)
    return [
        counted,
        *(block for one in counters for block in one.to_records(partitions, context.stop)),
    ]


def _add(*blocks: bytes) -> bytes:
    counter, stop = _core.Counter(_core.Splitter(_core.PATTERNS["nanochat"])), _core.Stop()
    for block in blocks:
        counter.add_records(block, stop)
    return counter.to_records(1, stop)[0]
