"""Counting the words of each input, within the memory budget, in one go or by growing samples."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.folders import SourceReport
from toktui.engine.sources import Piece, ReadReport
from toktui.engine.training.budget import MemoryBudget
from toktui.engine.training.inputs import Input
from toktui.engine.training.mixture import Weights
from toktui.engine.training.plan import Plan
from toktui.engine.training.tally import Tally
from toktui.rustbpe import _core

_FIRST_ROUND_BYTES = 4_000_000
_ROUND_GROWTH = 1.5


@dataclass(frozen=True)
class Counts:
    """All that merging needs."""

    plan: Plan
    inputs: tuple[Input, ...]
    reports: tuple[ReadReport, ...]
    counters: list[list[_core.Counter]]
    """For each stage, a counter for each input."""
    distinct_words: int

    def weights(self, shares: Sequence[float]) -> Weights:
        return Weights.for_shares([report.text_bytes for report in self.reports], shares)

    def source_reports(self, weights: Weights) -> tuple[SourceReport, ...]:
        rows = zip(self.inputs, self.reports, weights.shares, weights.scales, strict=True)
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
            )
            for source, read, share, scale in rows
        )


class Counting:
    def __init__(
        self,
        inputs: Sequence[Input],
        plan: Plan,
        resources: Resources,
        budget: MemoryBudget,
        context: Context,
        *,
        pausing: bool = False,
    ) -> None:
        """With `pausing`, `advance` may be called."""
        self._mixed = len(plan.recipe.mix) > 1
        ordered = pausing or self._mixed
        self.tallies = [Tally(each, plan, context, resources.threads, ordered) for each in inputs]
        self._plan, self._resources, self._budget, self._context = plan, resources, budget, context
        self._readers = ExitStack()

    def __enter__(self) -> Self:
        for tally in self.tallies:
            self._readers.enter_context(tally.reader)
        return self

    def __exit__(self, *_: object) -> None:
        self._readers.close()

    @property
    def counters(self) -> list[list[_core.Counter]]:
        """For each stage, a counter for each input."""
        by_input = (tally.counters for tally in self.tallies)
        return [list(stage) for stage in zip(*by_input, strict=True)]

    @property
    def finished(self) -> bool:
        return all(tally.finished for tally in self.tallies)

    @property
    def distinct_words(self) -> int:
        """A lower bound while counting. A word in two inputs counts twice."""
        return sum(tally.counters[0].size().words_seen for tally in self.tallies)

    def report(self) -> ReadReport:
        first, *rest = (tally.report() for tally in self.tallies)
        return sum(rest, first)

    def counts(self) -> Counts:
        """What has been counted so far."""
        reports = tuple(tally.report() for tally in self.tallies)
        for tally, report in zip(self.tallies, reports, strict=True):
            if not report.text_bytes:
                cause = f"The limits leave no text of {tally.input.name}."
                raise ToktuiError(cause, "Raise them, or that source's share.")
        inputs = tuple(tally.input for tally in self.tallies)
        return Counts(self._plan, inputs, reports, self.counters, self.distinct_words)

    def count_all(self) -> None:
        """A mixture is read in rounds, so that the budget learns which sample size fits."""
        if self._resources.ray or any(tally.saved for tally in self.tallies):
            self._budget.forget_samples()
        for tally in self.tallies:
            tally.add_saved()
        if self._resources.ray:
            self._count_on_ray(self._resources.ray)
        size = _FIRST_ROUND_BYTES
        while self._mixed and not self.finished:
            self.advance(size)
            size = int(size * _ROUND_GROWTH)
        self.advance(None)

    def advance(self, sample_bytes: int | None) -> None:
        """Count on, to where `--sample-mb` would stop at this many bytes, or to the end."""
        for tally in self.tallies:
            if not tally.finished:
                self._read(tally, sample_bytes and math.ceil(sample_bytes * tally.input.share))
            for counter in tally.counters:
                counter.flush()
        self._check_memory()

    def _count_on_ray(self, address: str) -> None:
        from toktui.engine.passes.cluster import connect

        with connect(address, self._context, self._resources.threads) as cluster:
            self._context.enter("counting")
            for tally in self.tallies:
                tally.count_on(cluster)
                self._check_memory()

    def _read(self, tally: Tally, until_bytes: int | None) -> None:
        def consume(piece: Piece) -> None:
            tally.add(piece)
            self._check_memory()

        tally.reader.run(consume, until_bytes=until_bytes and until_bytes + tally.skipped_bytes)

    def _check_memory(self) -> None:
        if self._mixed:
            unfinished = [tally for tally in self.tallies if not tally.finished]
            covered = (tally.prefix_bytes / tally.input.share for tally in unfinished)
            sample_bytes = int(min(covered, default=0))
        else:
            sample_bytes = sum(tally.prefix_bytes for tally in self.tallies)
        self._budget.check(self.counters, sample_bytes)
