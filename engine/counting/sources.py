"""Counting all of a recipe's inputs, within a memory budget, in one go or by growing samples."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple, Self

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.progress import Progress
from toktui.engine.counting.budget import MemoryBudget, choose_limit, longest_row
from toktui.engine.counting.counter import InputCounter
from toktui.engine.counting.inputs import Input
from toktui.engine.counting.mixture import Weights
from toktui.engine.passes.reading import Position
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.run import SourceReport
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import ReadReport, no_text
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_FIRST_ROUND_BYTES = 4_000_000
_ROUND_GROWTH = 1.5


class LeftOut(NamedTuple):
    """The words that --forbid took out of one input's counts."""

    occurrences: int = 0
    text_bytes: int = 0


@dataclass(frozen=True)
class Counts:
    """The words of each input, and what was read to find them."""

    inputs: tuple[Input, ...]
    reports: tuple[ReadReport, ...]
    counters: list[list[_core.Counter]]
    """For each split, a counter for each input."""
    distinct_words: int
    left_out: tuple[LeftOut, ...]
    seen: Seen
    """The documents that were counted, and those that the base, if there is one, has seen."""

    def weights(self, shares: Sequence[float]) -> Weights:
        sizes = zip(self.reports, self.left_out, strict=True)
        kept = [max(read.text_bytes - gone.text_bytes, 1) for read, gone in sizes]
        return Weights.for_shares(kept, shares)

    def source_reports(self, weights: Weights) -> tuple[SourceReport, ...]:
        rows = zip(
            self.inputs, self.reports, self.left_out, weights.shares, weights.scales, strict=True
        )
        return tuple(
            SourceReport(
                name=source.name,
                files=read.files,
                documents=read.documents,
                chars=read.chars,
                text_bytes=read.text_bytes,
                cropped_documents=read.cropped_documents,
                cropped_chars=read.cropped_chars,
                skipped_files=read.skipped_files,
                skipped_documents=read.nulls + read.malformed,
                repaired=read.repaired,
                limited=read.limited,
                share=share,
                scale=scale,
                forbidden_words=gone.occurrences,
                forbidden_bytes=gone.text_bytes,
            )
            for source, read, gone, share, scale in rows
        )


class Counting:
    """Counts each input once for each of the `splits` (see `Words`). Use it in a `with` block."""

    def __init__(
        self,
        inputs: Sequence[Input],
        splits: Sequence[Vocabulary],
        seen_before: Seen,
        resources: Resources,
        budget: MemoryBudget,
        context: Context,
        *,
        pausing: bool = False,
    ) -> None:
        """`seen_before` is the base tokenizer's record. With `pausing`, `advance` may be called."""
        self.seen = Seen()
        self.seen.add_all(seen_before)
        self._mixed = any(source.share < 1 for source in inputs)
        ordered = pausing or self._mixed
        self.each = [
            InputCounter(
                source,
                splits,
                self.seen,
                context,
                resources.threads,
                max_row_bytes=longest_row(budget.limit),
                ordered=ordered,
            )
            for source in inputs
        ]
        self._resources, self._budget, self._context = resources, budget, context
        self._passes = ExitStack()

    def __enter__(self) -> Self:
        for one in reversed(self.each):  # so that they close, and report, in their own order
            self._passes.enter_context(one.text)
        return self

    def __exit__(self, *_: object) -> None:
        self._passes.close()

    @property
    def counters(self) -> list[list[_core.Counter]]:
        """For each split, a counter for each input."""
        by_input = (one.words.counters for one in self.each)
        return [list(split) for split in zip(*by_input, strict=True)]

    @property
    def finished(self) -> bool:
        return all(one.text.finished for one in self.each)

    @property
    def distinct_words(self) -> int:
        """A lower bound while counting. A word in two inputs counts twice."""
        return sum(one.words.counters[0].size().words_seen for one in self.each)

    def report(self) -> ReadReport:
        first, *rest = (one.report() for one in self.each)
        return sum(rest, first)

    def counts(self) -> Counts:
        """What has been counted so far."""
        reports = tuple(one.report() for one in self.each)
        for one, report in zip(self.each, reports, strict=True):
            if not report.text_bytes:
                cause = f"The limits leave no text of {one.input.name}."
                raise ToktuiError(cause, "Raise them, or that source's share.")
        inputs = tuple(one.input for one in self.each)
        left_out = (LeftOut(),) * len(inputs)
        return Counts(inputs, reports, self.counters, self.distinct_words, left_out, self.seen)

    def count_all(self) -> Counts:
        """A mixture is read in rounds, so that the budget learns which sample size fits."""
        if self._resources.ray or any(one.saved for one in self.each):
            self._budget.forget_samples()
        for one in self.each:
            one.add_saved(self._check_memory)
        if self._resources.ray:
            self._count_on_ray(self._resources.ray)
        size = _FIRST_ROUND_BYTES
        while self._mixed and not self.finished:
            self.advance(size)
            size = int(size * _ROUND_GROWTH)
        self.advance(None)
        return self.counts()

    def advance(self, sample_bytes: int | None) -> None:
        """Count on, to where `--sample-mb` would stop at this many bytes, or to the end."""
        for one in self.each:
            until_bytes = sample_bytes and math.ceil(sample_bytes * one.input.share)
            one.advance(self._check_memory, until_bytes)
            if one.text.finished and not (one.text.report().text_bytes or one.saved):
                raise no_text(one.input.corpus)
        self._check_memory(counting=False)

    def _count_on_ray(self, address: str) -> None:
        from toktui.engine.counting.ray_count import parts_for
        from toktui.engine.passes.cluster import connect

        step = self._context.step
        with connect(address, self._context, self._resources.threads) as cluster:
            self._context.enter("counting")
            self._context.step = step
            for one in self.each:
                start = Position(parts_for(one.input.corpus, cluster))
                one.run(
                    self._check_memory, start, cluster, lambda _: self._check_memory(counting=False)
                )

    def _check_memory(self, *, counting: bool = True) -> None:
        if self._mixed:
            unfinished = [one for one in self.each if not one.text.finished]
            covered = (one.prefix_bytes / one.input.share for one in unfinished)
            sample_bytes = int(min(covered, default=0))
        else:
            sample_bytes = sum(one.prefix_bytes for one in self.each)
        ahead = self.each[0].text.threads + 1 if counting else 0
        self._budget.check(self.counters, sample_bytes, batches_ahead=ahead)


def count_inputs(
    inputs: Sequence[Input],
    split: Vocabulary,
    seen_before: Seen,
    resources: Resources,
    context: Context,
) -> Counts:
    """Count with one tokenizer's split, as the phase "counting" of a job, which `step` follows."""
    budget = MemoryBudget(choose_limit(resources.max_memory, context))
    context.enter("counting")
    began = time.monotonic()

    def progress() -> Progress:
        read, seconds = counting.report(), time.monotonic() - began
        done, total = read.text_bytes, read.estimated_bytes
        return Progress(phase="counting", done=done, total=total, phase_seconds=seconds)

    with Counting(inputs, [split], seen_before, resources, budget, context) as counting:
        context.step = progress
        try:
            return counting.count_all()
        finally:
            context.step = None
