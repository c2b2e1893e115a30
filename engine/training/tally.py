"""The word counts of one input, whether read here, counted on Ray or loaded from files."""

import threading
from dataclasses import replace
from typing import TYPE_CHECKING

from toktui.engine.base.context import Context
from toktui.engine.sources import Piece, Reader, ReadReport
from toktui.engine.training.inputs import Input
from toktui.engine.training.plan import Plan
from toktui.rustbpe import _core

if TYPE_CHECKING:
    from toktui.engine.counting.ray_count import RayCount
    from toktui.engine.passes.cluster import Cluster

_GIANT_WORD_BYTES = 100_000


class Tally:
    """It has a counter for each stage of the plan."""

    def __init__(
        self, source: Input, plan: Plan, context: Context, threads: int, ordered: bool
    ) -> None:
        self.input = source
        splitters = [_core.Splitter(stage.pattern) for stage in plan.stages]
        # Wherever the widest pieces can be cut, so can the words within them.
        self.reader = Reader(
            source.corpus, splitters[-1], context, source.limits, threads, ordered=ordered
        )
        self.counters = [_core.Counter(splitter, self.reader.threads) for splitter in splitters]
        self.saved = source.saved_counts(plan.start.pattern, context)
        self.giant_word: tuple[int, str] | None = None
        self.skipped_bytes = 0
        self._plan, self._context = plan, context
        self._ray: RayCount | None = None
        self._lock = threading.Lock()
        self._begun_bytes = 0
        self._under_way: set[int] = set()  # the offsets of the pieces being counted

    @property
    def finished(self) -> bool:
        return self._ray is not None or self.reader.finished

    @property
    def prefix_bytes(self) -> int:
        """How much of the input's beginning has been counted without a gap."""
        with self._lock:
            return min(self._under_way, default=self._begun_bytes)

    def report(self) -> ReadReport:
        read = (self._ray or self.reader).report()
        read = replace(read, text_bytes=read.text_bytes - self.skipped_bytes)
        if self.saved is None:
            return read
        return read + replace(self.saved.read, estimated_bytes=self.saved.total.text_bytes)

    def skip(self, size: int) -> None:
        """Pass over the beginning of the input, which is being used as held-out text."""
        if size:
            self.skipped_bytes = self.reader.run(lambda _: None, until_bytes=size).text_bytes

    def add(self, piece: Piece) -> None:
        with self._lock:
            offset = self._begun_bytes
            self._begun_bytes += piece.batch.text_bytes
            self._under_way.add(offset)
        longest_words = [counter.add(piece.batch, self._context.stop) for counter in self.counters]
        size, document = longest_words[0]
        with self._lock:
            self._under_way.discard(offset)
        if size >= _GIANT_WORD_BYTES and size > (self.giant_word or (0,))[0]:
            self.giant_word = size, piece.locate(document)

    def add_saved(self) -> None:
        if self.saved:
            self.saved.add_to(self.counters[0], self.reader.threads)

    def count_on(self, cluster: "Cluster") -> None:
        from toktui.engine.counting.ray_count import RayCount

        patterns = [stage.pattern for stage in self._plan.stages]
        self._ray = RayCount(cluster, patterns, self._context, self.input.limits)
        self.giant_word = self._ray.count(self.input.corpus, self.counters).giant_word
