"""The word counts of one input, whether read here, counted on Ray or loaded from files."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from toktui.engine.base.context import Context
from toktui.engine.counting.inputs import Input
from toktui.engine.counting.words import Words
from toktui.engine.passes.reading import Pass, Position
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import LocatedBatch, ReadReport
from toktui.engine.sources.storage import Check
from toktui.engine.tokenizer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from toktui.engine.passes.cluster import Cluster


class InputCounter:
    """`text` is the pass that fills `words`. A `check` follows each batch, and may raise."""

    def __init__(
        self,
        source: Input,
        splits: Sequence[Vocabulary],
        seen: Seen,
        context: Context,
        threads: int,
        *,
        max_row_bytes: int,
        ordered: bool = False,
    ) -> None:
        self.input = source
        self.words = Words(splits, seen, context, threads)
        if source.corpus.files:
            seen.readings.add(source.corpus.options)
        self.text = Pass(
            source.corpus,
            self.words.widest,
            context,
            source.limits,
            threads,
            ordered=ordered,
            max_row_bytes=max_row_bytes,
        )
        self.saved = source.saved_counts(splits[0], context)
        self._context = context
        self._lock = threading.Lock()
        self._skipped_bytes = self._begun_bytes = 0
        self._under_way: set[int] = set()  # the offsets of the batches being counted

    @property
    def prefix_bytes(self) -> int:
        """How much of the input's beginning has been counted without a gap."""
        with self._lock:
            return min(self._under_way, default=self._begun_bytes)

    def report(self) -> ReadReport:
        read = self.text.report()
        read = replace(read, text_bytes=read.text_bytes - self._skipped_bytes)
        if self.saved is None:
            return read
        return read + replace(self.saved.read, estimated_bytes=self.saved.total.text_bytes)

    def add_saved(self, check: Check) -> None:
        if self.saved:
            self.saved.add_to(self.words.counters[0], self.text.threads, check)
            self.saved.add_seen_to(self.words.seen)

    def run(
        self,
        check: Check,
        start: Position,
        cluster: "Cluster | None" = None,
        after_part: Callable[[Position], object] = id,
    ) -> None:
        """Count the text from `start` to its end."""
        remote = None
        if cluster:
            from toktui.engine.counting.ray_count import RayCount

            remote = RayCount(cluster, self.words, self.input.limits, self._context)
        self.text.run(partial(self._add, check), start, remote=remote, after_part=after_part)
        self.words.flush()

    def skip(self, size: int) -> None:
        """Pass over the beginning of the input, which is being used as held-out text."""
        if size:
            self.text.advance(lambda _: None, size)
            self._skipped_bytes = self.text.report().text_bytes

    def advance(self, check: Check, until_bytes: int | None) -> None:
        """Instead of `run`: count on until `until_bytes` in all, or to the end."""
        until_bytes = until_bytes and until_bytes + self._skipped_bytes
        self.text.advance(partial(self._add, check), until_bytes)
        self.words.flush()

    def _add(self, check: Check, located: LocatedBatch) -> None:
        with self._lock:
            offset = self._begun_bytes
            self._begun_bytes += located.batch.text_bytes
            self._under_way.add(offset)
        self.words.add(located)
        with self._lock:
            self._under_way.discard(offset)
        check()
