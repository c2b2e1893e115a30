"""The sweep of `tune`: count more text, train, score, and forecast the sizes that remain."""

import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import harmonic_mean

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled
from toktui.engine.base.units import format_bytes
from toktui.engine.counting.budget import MemoryLimitError, TableSize
from toktui.engine.counting.counter import Counting
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training import advice
from toktui.engine.training.merging import merge
from toktui.engine.training.plan import Plan
from toktui.engine.workflows.tuning import curves
from toktui.engine.workflows.tuning.forecast import Cost, IdleMemory, extrapolate
from toktui.engine.workflows.tuning.held_out import Division, HeldOutScores
from toktui.engine.workflows.tuning.results import SamplePoint, Tuning, TuningSoFar
from toktui.rustbpe import _core

_MOST_FORECASTS = 8
_NEAR = 1.15  # a sample within this factor of the whole text is replaced by the whole text


class Sweep:
    """Trains and scores on ever larger samples. A sample size of 0 stands for all of the text."""

    def __init__(
        self,
        counting: Counting,
        divisions: Sequence[Division],
        plan: Plan,
        idle: IdleMemory,
        threads: int,
        context: Context,
    ) -> None:
        self._counting, self._divisions, self._plan = counting, divisions, plan
        self._idle, self._threads, self._context = idle, threads, context
        self._shares = [division.training.share for division in divisions]
        self._scores = [HeldOutScores(division.probe) for division in divisions]
        self._costs: list[Cost] = []
        self._points: list[SamplePoint] = []
        self._token_hashes: list[frozenset[int]] = []
        self._tuning = Tuning(
            recipe=plan.given,
            memory_limit=context.memory.limit,
            source_names=tuple(each.training.name for each in divisions if len(divisions) > 1),
            set_aside=any(each.training.corpus.held_out is None for each in divisions),
        )

    def run(self) -> Tuning:
        """Double the sample until compression levels off, or the text or the memory runs out."""
        counting, most, fits = self._counting, self._plan.given.max_bytes, True
        for counter, division in zip(counting.each, self._divisions, strict=True):
            counter.skip(division.skip_bytes)
        stored = sum(division.training.corpus.size or 0 for division in self._divisions)
        for doubling in curves.sample_sizes(min(stored, most or stored)):
            size = self._size_to_run(doubling)
            fits = self._try_sample(size)
            scores = [point.bytes_per_token or 0 for point in self._points]
            is_last = not fits or counting.finished or size in (0, most)
            if is_last or curves.has_levelled_off(scores):
                break
        self._context.notices += advice.about_text(self._plan, counting.counts())
        for probe in (each.probe for each in self._scores if not each.probe.held_out):
            self._context.warn(
                f"All the held-out text of {probe.name} is also in the training text, so its "
                "scores are too high. Pass --validation with text that is new."
            )
        recommended, reason = curves.recommend(self._tuning.samples, hit_limit=not fits)
        return replace(self._tuning, recommended=recommended, reason=reason)

    def _size_to_run(self, doubling: int) -> int:
        """The size of the next sample, or 0 for all of the text.

        It is `doubling`, unless that is close to `--sample-mb` or to the end of the text.
        """
        extent, most = self._extent(), self._plan.given.max_bytes
        is_near_end = 0 < extent.total < doubling * _NEAR
        if not (is_near_end or 0 < most < doubling * _NEAR):
            return doubling
        return most if most and (not is_near_end or extent.read_by(most) < extent.total) else 0

    def _try_sample(self, size: int) -> bool:
        """Measure one sample. Returns False if it takes too much memory and is not the first."""
        context = self._context
        try:
            self._score(*self._train(size))
        except (MemoryLimitError, Cancelled, _core.Stopped) as error:
            if not self._points or not isinstance(context.abort_reason or error, MemoryLimitError):
                raise
            limit = format_bytes(context.memory.limit)
            amount = format_bytes(size) if size else "the end of the text"
            context.warn(f"Stopped before {amount}, to stay within {limit} of memory.")
            return False
        return True

    def _train(self, size: int) -> tuple[Vocabulary, int]:
        """Count until `size` bytes are read, merge, and record the time and the table sizes.

        Returns the tokenizer and the sample's size, which is 0 if the text ran out.
        """
        began = time.monotonic()
        self._counting.advance(size or None)
        counts, counted = self._counting.counts(), time.monotonic()
        tables = tuple(TableSize.of(counters) for counters in counts.counters)
        vocabulary = merge(counts, self._plan, self._threads, self._context.muted()).vocabulary
        size = 0 if self._counting.finished else size
        read = self._extent(with_set_aside=False)
        counting_before = self._costs[-1].counting_seconds if self._costs else 0
        cost = Cost(
            text_bytes=read.read_by(size) if size else read.total,
            tables=tables,
            counting_seconds=counting_before + counted - began,
            merging_seconds=time.monotonic() - counted,
        )
        self._costs.append(cost)
        return vocabulary, size

    def _score(self, vocabulary: Vocabulary, size: int) -> None:
        """Score a sample's tokenizer on the held-out text, and report the results so far.

        Held-out documents that this sample trained on are dropped from the earlier scores too.
        """
        plan, shares, stop = self._plan, self._shares, self._context.stop
        for scores in self._scores:
            scores.add(vocabulary, self._counting.seen, stop)
        probes = [(each.probe, share) for each, share in zip(self._scores, shares, strict=True)]
        histograms = [probe.histogram(vocabulary, stop) for probe, _ in probes]
        by_size = curves.vocabulary_curve(plan, vocabulary, probes, histograms, stop)
        points = [*self._points, self._point(self._costs[-1], size)]
        by_sample = zip(*(scores.bytes_per_token() for scores in self._scores), strict=True)
        self._points = [
            replace(
                point,
                bytes_per_token=harmonic_mean(by_source, shares),
                by_source=by_source if len(by_source) > 1 else (),
            )
            for point, by_source in zip(points, by_sample, strict=False)
        ]
        self._token_hashes.append(frozenset(map(hash, vocabulary.tokens[plan.start.size :])))
        self._tuning = replace(
            self._tuning,
            samples=curves.with_overlaps(self._points, self._token_hashes) + self._forecasts(size),
            vocabulary_sizes=by_size,
            held_out_bytes=sum(probe.batch.text_bytes for probe, _ in probes),
            unseen=all(probe.held_out for probe, _ in probes),
            dropped=sum(scores.dropped for scores in self._scores),
        )
        self._context.describe(TuningSoFar(self._tuning))

    def _forecasts(self, size: int) -> tuple[SamplePoint, ...]:
        extent = self._extent()
        if self._counting.finished or extent.total <= self._costs[-1].text_bytes:
            return ()
        doublings = [size << n for n in range(1, 40) if (size << n) * _NEAR < extent.total]
        stride = len(doublings) // _MOST_FORECASTS + 1
        sizes = {each: extent.read_by(each) for each in doublings[::stride]} | {0: extent.total}
        return tuple(
            self._point(extrapolate(self._costs, text_bytes, self._plan.merges), sample_bytes)
            for sample_bytes, text_bytes in sizes.items()
        )

    def _point(self, cost: Cost, size: int) -> SamplePoint:
        return SamplePoint(
            text_bytes=cost.text_bytes,
            sample_mb=size / 1e6,
            words=cost.tables[0].words,
            seconds=cost.seconds,
            memory=cost.memory(self._idle.headless, self._plan),
            fits=cost.memory(self._idle.here, self._plan) <= self._context.memory.limit,
            whole=not size,
        )

    def _extent(self, *, with_set_aside: bool = True) -> curves.Extent:
        """The sources' sizes. `with_set_aside` includes the text that tuning held out."""
        sizes = []
        for counter, division in zip(self._counting.each, self._divisions, strict=True):
            read = counter.report()
            size = read.text_bytes if counter.finished else read.estimated_bytes or 0
            sizes.append(size / division.kept if with_set_aside else size)
        return curves.Extent(sizes, self._shares)
