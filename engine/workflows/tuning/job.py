"""The tuning job: one pass over the text, with a training and a score at every doubling."""

from dataclasses import replace

from toktui.engine.base import memory
from toktui.engine.base.errors import Cancelled, UsageError
from toktui.engine.base.jobs import Job
from toktui.engine.base.units import format_bytes
from toktui.engine.counting import inputs
from toktui.engine.counting.budget import MemoryLimitError, TableSize, choose_limit
from toktui.engine.counting.sources import Counting
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loading import Loaded
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training import advice
from toktui.engine.training.budget import TrainingBudget
from toktui.engine.training.forbidding import without_forbidden
from toktui.engine.training.gathering import Gathering
from toktui.engine.training.merging import Learner
from toktui.engine.training.plan import Plan
from toktui.engine.workflows.tuning import curves
from toktui.engine.workflows.tuning.forecast import Cost, extrapolate
from toktui.engine.workflows.tuning.held_out import Division, beginning, divide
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
        self.recipe = inputs.settle(recipe, self.context)
        if self.resources.ray:
            raise UsageError("Tuning runs on one machine.", "Leave out --ray.", "ray")
        self._watch = memory.MemoryWatch(choose_limit(self.resources.max_memory, self.context))
        self._gathering = Gathering(self.context, self.resources)
        self._tuning = Tuning(recipe=self.recipe, memory_limit=self._watch.limit)
        self._divisions: list[Division] = []
        self._costs: list[Cost] = []
        self._points: list[SamplePoint] = []
        self._learned: list[frozenset[int]] = []
        self._idle_bytes = 0
        self._hit_limit = False
        self._base, self._texts = base, texts

    def snapshot(self) -> TuneProgress:
        phase = self.phase
        done, total, unit = self._gathering.work("counting" if phase == "training" else phase)
        if phase in ("counting", "training") and (most := self.recipe.sample_bytes):
            total = min(total or most, most)
        seconds = self.seconds_by_phase()
        spent = seconds.get("counting", 0) + seconds.get("training", 0) or self.phase_seconds
        return TuneProgress(
            phase=phase, done=done, total=total, unit=unit, phase_seconds=spent, tuning=self._tuning
        )

    def _work(self) -> Tuning:
        plan = Plan.prepare(self.recipe, self.context, self._base)
        budget = TrainingBudget(self._watch.limit, plan, release=False)
        budget.check_floor()
        self._watch.on_excess = lambda: self.abort(budget.excess(self._watch.current))
        with (
            self._watch,
            inputs.rereadable(
                inputs.find_inputs(self.recipe, self.context, texts=self._texts), self.context
            ) as found,
        ):
            inputs.require_text(found, "Tuning")
            plan = self._gathering.complete(plan, found)
            self._set_aside(found, plan)
            sources = [division.training for division in self._divisions]
            unsampled = [
                replace(each, limits=replace(each.limits, sample_mb=0)) for each in sources
            ]
            try:
                with self._gathering.counting(unsampled, plan, budget, pausing=True) as counting:
                    self._sweep(counting, plan)
            finally:
                self._gathering.release()
        recommended, reason = curves.recommend(self._tuning.samples, hit_limit=self._hit_limit)
        self._tuning = replace(self._tuning, recommended=recommended, reason=reason)
        return self._tuning

    def _set_aside(self, found: list[inputs.Input], plan: Plan) -> None:
        for each in found:  # loads the libraries that training would load too
            beginning(each.corpus, 1, plan.start.splitter, self.context)
        self._idle_bytes = memory.resident()
        self._divisions = [divide(each, plan.start.splitter, self.context) for each in found]
        set_aside = any(each.corpus.held_out is None for each in found)
        held_out_bytes = sum(division.probe.batch.text_bytes for division in self._divisions)
        self._tuning = replace(self._tuning, held_out_bytes=held_out_bytes, set_aside=set_aside)

    def _sweep(self, counting: Counting, plan: Plan) -> None:
        for counter, division in zip(counting.each, self._divisions, strict=True):
            counter.skip(division.skip_bytes)
        most = self.recipe.sample_bytes
        stored = sum(division.training.corpus.size or 0 for division in self._divisions)
        for doubling in curves.sample_sizes(min(stored, most or stored)):
            size = most if 0 < most < doubling * _NEAR else doubling
            if not self._measure(counting, plan, size):
                self._hit_limit = True
                break
            scores = [point.bytes_per_token or 0 for point in self._points]
            if counting.finished or size == most or curves.has_levelled_off(scores):
                break
        for warning in advice.about_text(plan, counting.each):
            self.context.warn(warning)

    def _measure(self, counting: Counting, plan: Plan, size: int) -> bool:
        """Returns False if the forecast or the watchdog says that it takes too much memory."""
        try:
            self._count_on(counting, size)
            self._train_and_score(counting, plan, size)
        except (MemoryLimitError, Cancelled, _core.Stopped) as error:
            if not self._points or not isinstance(self._abort_reason or error, MemoryLimitError):
                raise
            limit = format_bytes(self._watch.limit)
            self.context.warn(
                f"Stopped before {format_bytes(size)}, to stay within {limit} of memory."
            )
            return False
        return True

    def _count_on(self, counting: Counting, size: int) -> None:
        self.context.enter("counting")
        whole = self._whole_bytes(counting)
        near_end = whole and whole < size * _NEAR and not 0 < self.recipe.sample_bytes < whole
        counting.advance(None if near_end else size)

    def _train_and_score(self, counting: Counting, plan: Plan, size: int) -> None:
        self.context.enter("training")
        counts = counting.counts()
        tables = tuple(TableSize.of(stage) for stage in counts.counters)
        counts = without_forbidden(counts, self.recipe.forbid, self.context.stop)
        weights = counts.weights(self.recipe.shares)
        learner = Learner(plan, weights, self.resources.threads, self.context.stop)
        vocabulary = learner.learn(counts.counters, lambda phase: None, release=False)
        whole = self._whole_bytes(counting, read_only=True)
        cost = Cost(
            sample_bytes=whole if counting.finished else size,
            tables=tables,
            counting_seconds=self.seconds_by_phase()["counting"],
            merging_seconds=self.phase_seconds,
        )
        self._costs.append(cost)
        self._score(counting, plan, vocabulary)

    def _score(self, counting: Counting, plan: Plan, vocabulary: Vocabulary) -> None:
        probes = [(division.probe, division.training.share) for division in self._divisions]
        histograms = [probe.histogram(vocabulary, self.context.stop) for probe, _ in probes]
        by_size = curves.vocabulary_curve(plan, vocabulary, probes, histograms, self.context.stop)
        point = self._point(self._costs[-1], plan, whole=counting.finished)
        score = by_size[-1].bytes_per_token if by_size else 0.0
        self._points.append(replace(point, bytes_per_token=score))
        self._learned.append(frozenset(map(hash, vocabulary.tokens[plan.start.size :])))
        measured = curves.with_overlaps(self._points, self._learned)
        self._tuning = replace(
            self._tuning,
            samples=measured + self._forecasts(counting, plan),
            vocabulary_sizes=by_size,
        )

    def _forecasts(self, counting: Counting, plan: Plan) -> tuple[SamplePoint, ...]:
        whole, size = self._whole_bytes(counting), self._costs[-1].sample_bytes
        if counting.finished or whole <= size:
            return ()
        doublings = [size << n for n in range(1, 40) if (size << n) * _NEAR < whole]
        stride = len(doublings) // _MOST_FORECASTS + 1
        return tuple(
            self._point(extrapolate(self._costs, each, plan.merges), plan, whole=each == whole)
            for each in (*doublings[::stride], whole)
        )

    def _point(self, cost: Cost, plan: Plan, *, whole: bool) -> SamplePoint:
        need = cost.memory(self._idle_bytes, plan)
        return SamplePoint(
            text_bytes=cost.sample_bytes,
            words=cost.tables[0].words,
            seconds=cost.seconds,
            memory=need,
            fits=need <= self._watch.limit,
            whole=whole,
        )

    def _whole_bytes(self, counting: Counting, *, read_only: bool = False) -> int:
        """The sample size that takes in all of every source, as far as is known yet."""
        sizes = []
        for counter, division in zip(counting.each, self._divisions, strict=True):
            read = counter.report()
            size = read.text_bytes if read_only else (read.estimated_bytes or 0) / division.kept
            sizes.append(size / division.training.share)
        return round(max(sizes))
