"""Counts the words of the text for a training, within a memory budget.

An input is text whose words are counted together: one source of a mixture, or else all the sources.
A counts file holds words that `toktui count` counted earlier.
"""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.budget import MemoryBudget, longest_row
from toktui.engine.counting.counts import Counts, LeftOut
from toktui.engine.counting.inputs import Input
from toktui.engine.counting.words import Words
from toktui.engine.passes.ray_option import cluster_if_asked
from toktui.engine.passes.reading import Pass, Position
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import LocatedBatch, ReadReport, no_text
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

if TYPE_CHECKING:
    from toktui.engine.passes.cluster import Cluster

_FIRST_ROUND_BYTES = 4_000_000
_ROUND_GROWTH = 1.5


@dataclass(frozen=True)
class CountDetail:
    """The progress of counting, for front ends."""

    text_bytes: int = 0
    documents: int = 0
    distinct_words: int = 0


def count(
    inputs: Sequence[Input],
    splits: Sequence[Vocabulary],
    resources: Resources,
    context: Context,
    *,
    budget: MemoryBudget | None = None,
    seen_before: Seen | None = None,
) -> Counts:
    """Count all of each input, as the phase "counting". `Counting` explains the arguments."""
    with (
        cluster_if_asked(resources, [each.corpus for each in inputs], context) as cluster,
        Counting(
            inputs, splits, resources, context, budget=budget, seen_before=seen_before
        ) as counting,
    ):
        context.enter("counting")
        counting.add_saved()
        if cluster:
            from toktui.engine.counting.ray_count import parts_for

            for one in counting.each:
                counting.count_parts(one, Position(parts_for(one.input.corpus, cluster)), cluster)
        # A mixture is read in rounds, so that the budget learns which sample size would fit.
        size = _FIRST_ROUND_BYTES
        while counting.is_mixture and not counting.finished:
            counting.advance(size)
            size = int(size * _ROUND_GROWTH)
        counting.advance(None)
        return counting.counts()


class InputCounter:
    """One input while it is counted: its words, the pass over its text, and its counts files."""

    def __init__(
        self,
        source: Input,
        words: Words,
        text: Pass,
        context: Context,
        check_memory: Callable[[], None],
    ) -> None:
        self.input, self.words, self.text = source, words, text
        self._check_memory = check_memory
        self.saved = source.saved_counts(words.splits[0], context)
        self.skipped_bytes = 0
        self._lock = threading.Lock()
        self._begun_bytes = 0
        self._under_way: set[int] = set()  # the offsets of the batches being counted

    @property
    def finished(self) -> bool:
        return self.text.finished

    @property
    def prefix_bytes(self) -> int:
        """How much of the input's beginning has been counted without a gap."""
        with self._lock:
            return min(self._under_way, default=self._begun_bytes)

    def report(self) -> ReadReport:
        """What has been counted so far, from the text and from counts files."""
        read = self.text.report()
        read = replace(read, text_bytes=read.text_bytes - self.skipped_bytes)
        if self.saved is None:
            return read
        return read + replace(self.saved.read, estimated_bytes=self.saved.total.text_bytes)

    def skip(self, size: int) -> None:
        """Skip the first `size` bytes of the input, which serve as held-out text."""
        if size:
            self.text.advance(lambda _: None, size)
            self.skipped_bytes = self.text.report().text_bytes

    def add(self, located: LocatedBatch) -> None:
        with self._lock:
            offset = self._begun_bytes
            self._begun_bytes += located.batch.text_bytes
            self._under_way.add(offset)
        self.words.add(located)
        with self._lock:
            self._under_way.discard(offset)
        self._check_memory()


class Counting:
    """Counts words step by step, as its caller asks, in a `with` block. Most callers want `count`.

    Each input is counted once for each of the `splits`, which are tokenizers that only say how to
    cut the text. Superwords need two: one for words and one for phrases. The `budget` is
    checked after every batch. `seen_before` is the record of the text that a base tokenizer has
    read. `pausing` lets `advance` stop at an exact size. If the caller will stop at
    `last_bytes`, progress is measured against that.
    """

    def __init__(
        self,
        inputs: Sequence[Input],
        splits: Sequence[Vocabulary],
        resources: Resources,
        context: Context,
        *,
        budget: MemoryBudget | None = None,
        seen_before: Seen | None = None,
        pausing: bool = False,
        last_bytes: int = 0,
    ) -> None:
        self._last_bytes = last_bytes
        self.is_mixture = any(source.share < 1 for source in inputs)
        self.seen = Seen(readings={each.corpus.options for each in inputs if each.corpus.files})
        self.seen.add_all(seen_before or Seen())
        self._budget = budget or MemoryBudget(context.memory.limit)
        self._context, self._passes = context, ExitStack()
        self.each: list[InputCounter] = []
        for source in inputs:
            words = Words(splits, self.seen, context, resources.threads, source.word_cap)
            text = Pass(
                source.corpus,
                words.widest,
                context,
                source.limits,
                resources.threads,
                ordered=pausing or self.is_mixture,
                whole_documents=bool(source.word_cap),
                max_row_bytes=longest_row(self._budget.limit),
                on_progress=lambda _: self._report_progress(),
            )
            self.each.append(InputCounter(source, words, text, context, self._check_memory))
        if resources.ray or any(one.saved for one in self.each):
            self._budget.advises_sample = False
        context.explain_excess = self._budget.excess

    def __enter__(self) -> Self:
        for one in reversed(self.each):  # so that their warnings come in the order of the inputs
            self._passes.enter_context(one.text)
        return self

    def __exit__(self, *_: object) -> None:
        self._passes.close()
        # The counters refer back to this object, and such a cycle would keep the tables in memory.
        self.each = []

    @property
    def finished(self) -> bool:
        return all(one.finished for one in self.each)

    def counts(self) -> Counts:
        """What has been counted so far."""
        reports = tuple(one.report() for one in self.each)
        for one, report in zip(self.each, reports, strict=True):
            if not report.text_bytes:
                cause = f"The limits leave no text of {one.input.name}."
                raise ToktuiError(cause, "Raise them, or that source's share.")
        return Counts(
            inputs=tuple(one.input for one in self.each),
            reports=reports,
            counters=self._counters(),
            distinct_words=self._distinct_words(),
            left_out=(LeftOut(),) * len(reports),
            seen=self.seen,
            giant_words=tuple(one.words.giant_word for one in self.each),
        )

    def add_saved(self) -> None:
        """Add the counts files that are among the sources."""

        def before_block() -> None:
            self._check_memory()
            self._report_progress()

        for one in self.each:
            if one.saved:
                one.saved.add_to(one.words.counters[0], one.text.threads, before_block)
                one.saved.add_seen_to(self.seen)
                self._pause()

    def advance(self, sample_bytes: int | None) -> None:
        """Count on until about `sample_bytes` of all the inputs are read, or with None to the end.

        It stops where `--sample-mb` of that size would.
        """
        for one in self.each:
            size = sample_bytes and math.ceil(sample_bytes * one.input.share) + one.skipped_bytes
            one.text.advance(one.add, size)
            one.words.flush()
            if one.finished and not (one.text.report().text_bytes or one.saved):
                raise no_text(one.input.corpus)
        self._pause()

    def count_parts(
        self,
        one: InputCounter,
        start: Position,
        cluster: "Cluster | None",
        after_part: Callable[[Position], object] = id,
    ) -> None:
        """Count one input from `start` to its end, on the `cluster` if there is one."""
        remote = None
        if cluster:
            from toktui.engine.counting.ray_count import count_on_ray

            remote = count_on_ray(cluster, one.words, one.input.limits, self._context)

        def end_part(position: Position) -> None:
            after_part(position)
            self._pause()

        one.text.run(one.add, start, remote=remote, after_part=end_part)
        one.words.flush()
        self._pause()

    def _pause(self) -> None:
        """Check the memory and report the progress, at a moment when no batch is under way."""
        self._check_memory(is_reading=False)
        self._report_progress()

    def _counters(self) -> list[list[_core.Counter]]:
        by_input = (one.words.counters for one in self.each)
        return [list(split) for split in zip(*by_input, strict=True)]

    def _distinct_words(self) -> int:
        """The distinct words so far, added up by input. A lower bound while threads count."""
        return sum(one.words.counters[0].size().words_seen for one in self.each)

    def _report_progress(self) -> None:
        first, *rest = (one.report() for one in self.each)
        read, resumed = sum(rest, first), sum(one.text.resumed_bytes for one in self.each)
        total = min(filter(None, (read.estimated_bytes, self._last_bytes)), default=None)
        self._context.report(read.text_bytes, total, earlier=resumed)
        self._context.describe(CountDetail(read.text_bytes, read.documents, self._distinct_words()))

    def _check_memory(self, *, is_reading: bool = True) -> None:
        if self.is_mixture:
            sizes = (one.prefix_bytes / one.input.share for one in self.each if not one.finished)
            sample_bytes = int(min(sizes, default=0))
        else:
            sample_bytes = sum(one.prefix_bytes for one in self.each)
        ahead = self.each[0].text.threads + 1 if is_reading else 0
        self._budget.check(self._counters(), sample_bytes, batches_ahead=ahead)
