"""The tuning job: one pass over the text, with a training and a score at every doubling."""

from dataclasses import replace
from functools import partial
from statistics import harmonic_mean

from toktui.engine.base import memory
from toktui.engine.base.errors import Cancelled, UsageError
from toktui.engine.base.jobs import Job
from toktui.engine.base.units import format_bytes
from toktui.engine.counting import inputs
from toktui.engine.counting.budget import MemoryLimitError, TableSize, choose_limit, longest_row
from toktui.engine.counting.counter import Counting
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loaded import Loaded
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training import advice
from toktui.engine.training.budget import TrainingBudget
from toktui.engine.training.forbidding import without_forbidden
from toktui.engine.training.gathering import Gathering
from toktui.engine.training.merging import Learner
from toktui.engine.training.plan import Plan
from toktui.engine.workflows.tuning import curves
from toktui.engine.workflows.tuning.forecast import Baseline, Cost, extrapolate
from toktui.engine.workflows.tuning.held_out import Division, HeldOutScores, divide, read_beginning
from toktui.engine.workflows.tuning.results import SamplePoint, TuneProgress, Tuning
from toktui.rustbpe import _core

_MOST_FORECASTS = 8
_NEAR = 1.15  # a doubling this close to the end of the text would only repeat it


class TuneJob(Job[Tuning]):
    """`--sample-mb` bounds the sizes that are run. Forecasts go on to the end of the text."""

    title = "Tuning"

    def __init__(
        self,
        recipe: Recipe,
        resources: Resources | None = None,
        *,
        base: Loaded | None = None,
        texts: object = None,
    ) -> None:
        self.resources = resources or Resources()
        super().__init__(offline=self.resources.offline)
        self.recipe = inputs.pin_latest(recipe)
        if self.resources.ray:
            raise UsageError("Tuning runs on one machine.", "Leave out --ray.", "ray")
        self._watch = memory.MemoryWatch(choose_limit(self.resources.max_memory, self.context))
        self._gathering = Gathering(self.context, self.resources)
        self._tuning = Tuning(recipe=self.recipe, memory_limit=self._watch.limit)
        self._divisions: list[Division] = []
        self._scores: list[HeldOutScores] = []
        self._costs: list[Cost] = []
        self._points: list[SamplePoint] = []
        self._learned: list[frozenset[int]] = []
        self._idle_bytes = self._headless_bytes = 0
        self._hit_limit = False
        self._base, self._texts = base, texts

    def snapshot(self) -> TuneProgress:
        phase = self.phase
        done, total, unit = self._gathering.work("counting" if phase == "training" else phase)
        if phase in ("counting", "training") and (most := self.recipe.max_bytes):
            total = min(total or most, most)
        seconds = self.seconds_by_phase()
        spent = seconds.get("counting", 0) + seconds.get("training", 0) or self.phase_seconds
        return TuneProgress(
            phase=phase, done=done, total=total, unit=unit, phase_seconds=spent, tuning=self._tuning
        )

    def _work(self) -> Tuning:
        baseline = Baseline()
        plan = Plan.prepare(self.recipe, self.context, self._base)
        budget = TrainingBudget(self._watch.limit, plan, release=False)
        budget.check_floor()
        self._watch.on_excess = lambda: self.abort(budget.excess(self._watch.current))
        with (
            self._watch,
            inputs.with_pipes_copied(
                inputs.find_inputs(self.recipe, self.context, texts=self._texts), self.context
            ) as found,
        ):
            inputs.require_text(found, "Tuning")
            plan = self._gathering.complete(plan, found)
            self._set_aside(found, plan, baseline)
            sources = [division.training for division in self._divisions]
            unsampled = [
                replace(each, limits=replace(each.limits, sample_mb=0)) for each in sources
            ]
            with self._gathering.counting(unsampled, plan, budget) as counting:
                self._sweep(counting, plan)
        recommended, reason = curves.recommend(self._tuning.samples, hit_limit=self._hit_limit)
        self._tuning = replace(self._tuning, recommended=recommended, reason=reason)
        return self._tuning

    def _set_aside(self, found: list[inputs.Input], plan: Plan, baseline: Baseline) -> None:
        max_row_bytes = longest_row(self._watch.limit)
        beginning = partial(read_beginning, plan.start.splitter, max_row_bytes, self.context)
        for each in found:  # loads the libraries that training would load too
            beginning(each.corpus, 1)
        self._idle_bytes = memory.resident()
        self._headless_bytes = baseline.headless([each.corpus for each in found])
        self._divisions = [divide(each, beginning, self.context) for each in found]
        self._scores = [HeldOutScores(division.probe) for division in self._divisions]
        names = tuple(each.name for each in found) if len(found) > 1 else ()
        set_aside = any(each.corpus.held_out is None for each in found)
        held_out_bytes = sum(division.probe.batch.text_bytes for division in self._divisions)
        self._tuning = replace(
            self._tuning, held_out_bytes=held_out_bytes, set_aside=set_aside, source_names=names
        )

    def _sweep(self, counting: Counting, plan: Plan) -> None:
        for counter, division in zip(counting.each, self._divisions, strict=True):
            counter.skip(division.skip_bytes)
        most = self.recipe.max_bytes
        stored = sum(division.training.corpus.size or 0 for division in self._divisions)
        for doubling in curves.sample_sizes(min(stored, most or stored)):
            size = self._size_to_run(counting, doubling)
            if not self._measure(counting, plan, size):
                self._hit_limit = True
                break
            scores = [point.bytes_per_token or 0 for point in self._points]
            if counting.finished or size == most or curves.has_levelled_off(scores):
                break
        self.context.notices += advice.about_text(plan, counting.counts())
        for probe in (each.probe for each in self._scores if not each.probe.held_out):
            self.context.warn(
                f"All the held-out text of {probe.name} is also in the training text, so its "
                "scores are too high. Pass --validation with text that is new."
            )

    def _size_to_run(self, counting: Counting, doubling: int) -> int | None:
        """A doubling, or near the end `--sample-mb`, or None for all of the text."""
        extent, most = self._extent(counting), self.recipe.max_bytes
        is_near_end = 0 < extent.total < doubling * _NEAR
        if not (is_near_end or 0 < most < doubling * _NEAR):
            return doubling
        return most if most and (not is_near_end or extent.read_by(most) < extent.total) else None

    def _measure(self, counting: Counting, plan: Plan, size: int | None) -> bool:
        """Returns False if the forecast or the watchdog says that it takes too much memory."""
        try:
            self.context.enter("counting")
            counting.advance(size)
            self._train_and_score(counting, plan, size)
        except (MemoryLimitError, Cancelled, _core.Stopped) as error:
            if not self._points or not isinstance(self._abort_reason or error, MemoryLimitError):
                raise
            limit = format_bytes(self._watch.limit)
            amount = format_bytes(size) if size else "the end of the text"
            self.context.warn(f"Stopped before {amount}, to stay within {limit} of memory.")
            return False
        return True

    def _train_and_score(self, counting: Counting, plan: Plan, size: int | None) -> None:
        self.context.enter("training")
        counts = counting.counts()
        tables = tuple(TableSize.of(stage) for stage in counts.counters)
        counts = without_forbidden(counts, self.recipe.forbid, self.context.stop)
        weights = counts.weights(self.recipe.shares)
        learner = Learner(plan, weights, self.resources.threads, self.context.stop)
        vocabulary = learner.learn(counts.counters, lambda phase: None, release=False)
        sample_bytes = 0 if counting.finished else size or 0
        read = self._extent(counting, with_set_aside=False)
        cost = Cost(
            text_bytes=read.read_by(sample_bytes) if sample_bytes else read.total,
            tables=tables,
            counting_seconds=self.seconds_by_phase()["counting"],
            merging_seconds=self.phase_seconds,
        )
        self._costs.append(cost)
        self._score(counting, plan, vocabulary, sample_bytes)

    def _score(
        self, counting: Counting, plan: Plan, vocabulary: Vocabulary, sample_bytes: int
    ) -> None:
        for scores in self._scores:
            scores.add(vocabulary, counting.seen, self.context.stop)
        shares = [division.training.share for division in self._divisions]
        probes = [(each.probe, share) for each, share in zip(self._scores, shares, strict=True)]
        histograms = [probe.histogram(vocabulary, self.context.stop) for probe, _ in probes]
        by_size = curves.vocabulary_curve(plan, vocabulary, probes, histograms, self.context.stop)
        points = [*self._points, self._point(self._costs[-1], plan, sample_bytes)]
        by_sample = zip(*(scores.bytes_per_token() for scores in self._scores), strict=True)
        self._points = [
            replace(
                point,
                bytes_per_token=harmonic_mean(by_source, shares),
                by_source=by_source if len(by_source) > 1 else (),
            )
            for point, by_source in zip(points, by_sample, strict=False)
        ]
        self._learned.append(frozenset(map(hash, vocabulary.tokens[plan.start.size :])))
        measured = curves.with_overlaps(self._points, self._learned)
        self._tuning = replace(
            self._tuning,
            samples=measured + self._forecasts(counting, plan, sample_bytes),
            vocabulary_sizes=by_size,
            held_out_bytes=sum(probe.batch.text_bytes for probe, _ in probes),
            unseen=all(probe.held_out for probe, _ in probes),
            dropped=sum(scores.dropped for scores in self._scores),
        )

    def _forecasts(self, counting: Counting, plan: Plan, size: int) -> tuple[SamplePoint, ...]:
        extent = self._extent(counting)
        if counting.finished or extent.total <= self._costs[-1].text_bytes:
            return ()
        doublings = [size << n for n in range(1, 40) if (size << n) * _NEAR < extent.total]
        stride = len(doublings) // _MOST_FORECASTS + 1
        sizes = {each: extent.read_by(each) for each in doublings[::stride]} | {0: extent.total}
        return tuple(
            self._point(extrapolate(self._costs, text_bytes, plan.merges), plan, sample_bytes)
            for sample_bytes, text_bytes in sizes.items()
        )

    def _point(self, cost: Cost, plan: Plan, sample_bytes: int) -> SamplePoint:
        """A `sample_bytes` of 0 stands for all of the text."""
        return SamplePoint(
            text_bytes=cost.text_bytes,
            sample_mb=sample_bytes / 1e6,
            words=cost.tables[0].words,
            seconds=cost.seconds,
            memory=cost.memory(self._headless_bytes, plan),
            fits=cost.memory(self._idle_bytes, plan) <= self._watch.limit,
            whole=not sample_bytes,
        )

    def _extent(self, counting: Counting, *, with_set_aside: bool = True) -> curves.Extent:
        """`train` will also read the text that tuning has set aside."""
        sizes = []
        for counter, division in zip(counting.each, self._divisions, strict=True):
            read = counter.report()
            size = read.text_bytes if counter.text.finished else read.estimated_bytes or 0
            sizes.append(size / division.kept if with_set_aside else size)
        return curves.Extent(sizes, [division.training.share for division in self._divisions])
