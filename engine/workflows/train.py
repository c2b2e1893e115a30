"""The training job: count, merge, save, and then export and encode if asked to."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from toktui.engine.base.files import check_not_input, user_path
from toktui.engine.base.jobs import Job
from toktui.engine.base.memory import MemoryWatch
from toktui.engine.counting import inputs
from toktui.engine.counting.budget import choose_limit
from toktui.engine.counting.counter import CountDetail
from toktui.engine.counting.counts import Counts
from toktui.engine.counting.mixture import Weights
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.folders import find_run_path
from toktui.engine.runs.held_out import HeldOut
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import Run
from toktui.engine.sources import usable_threads
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training import advice
from toktui.engine.training.budget import TrainingBudget
from toktui.engine.training.forbidding import unmatchable, without_forbidden
from toktui.engine.training.gathering import Gathering
from toktui.engine.training.merging import Learner
from toktui.engine.training.plan import Plan
from toktui.engine.training.progress import FEED_LENGTH, TrainProgress
from toktui.engine.training.scoring import Probe, SourceScore, score_sources
from toktui.engine.workflows.kept_counts import (
    KeptCounts,
    can_count_apart,
    can_keep,
    modification_times,
)
from toktui.engine.workflows.outputs import Outputs

if TYPE_CHECKING:
    from toktui.engine.encoding import Encoded
    from toktui.engine.exporting.export import Exported


@dataclass(frozen=True, kw_only=True)
class Trained:
    run: Run
    """With `save=False`, its folder does not exist."""
    vocabulary: Vocabulary
    exports: tuple["Exported", ...] = ()
    encoded: "Encoded | None" = None
    kept: KeptCounts | None = None
    scores: tuple[SourceScore, ...] = ()


class TrainJob(Job[Trained]):
    title = "Training"

    def __init__(
        self,
        recipe: Recipe,
        resources: Resources | None = None,
        *,
        name: str | None = None,
        out: Path | None = None,
        force: bool = False,
        exports: Sequence[str] = (),
        encode: Path | None = None,
        save: bool = True,
        keep_counts: bool = False,
        base: Loaded | None = None,
        texts: object = None,
    ) -> None:
        """`exports` are `FORMAT` or `FORMAT=PATH`. `keep_counts` prepares for `RemixJob`.

        `base` is the tokenizer to extend, where it is in memory already. `texts` are Python
        values to read in place of the sources.
        """
        self.resources = resources or Resources()
        super().__init__(offline=self.resources.offline)
        self.recipe = inputs.pin_latest(recipe)
        if self.resources.ray:
            from toktui.engine.passes.cluster import check_request

            check_request(self.resources.ray, self.recipe.limits)
        self._outputs = Outputs(
            self.recipe if texts is None else replace(self.recipe, sources=("texts",)),
            name=name,
            out=out,
            exports=exports,
            encode=encode,
            force=force,
            save=save,
        )
        self.keep_counts = keep_counts
        self._watch = MemoryWatch(choose_limit(self.resources.max_memory, self.context))
        self._gathering = Gathering(self.context, self.resources)
        self._learner: Learner | None = None
        self._merges = 0
        self._base, self._texts = base, texts

    @property
    def phases(self) -> tuple[str, ...]:
        """The phases to expect. A download may come first, and superwords merge twice."""
        scan = ("scanning",) if self.recipe.alphabet == "chars" else ()
        return (*scan, "counting", "indexing", "merging", *self._outputs.phases)

    def snapshot(self) -> TrainProgress:
        phase, learner = self.phase, self._learner
        read = self.context.progress.detail(CountDetail) or CountDetail()
        merges_done = len(learner.frequencies) if learner else 0
        work = self._gathering.work(phase)
        if phase == "merging":
            work = (merges_done, self._merges, "merges")
        return TrainProgress(
            phase=phase,
            phase_seconds=self.phase_seconds,
            done=work[0],
            total=work[1],
            unit=work[2],
            text_bytes=read.text_bytes,
            documents=read.documents,
            distinct_words=read.distinct_words,
            merges_done=merges_done,
            merges_total=self._merges,
            latest_merges=learner.latest(FEED_LENGTH) if learner else (),
            memory=self._watch.current,
            peak_memory=self._watch.peak,
            memory_limit=self._watch.limit,
        )

    def frequencies(self) -> tuple[int, ...]:
        return tuple(self._learner.frequencies) if self._learner else ()

    def memory_curve(self) -> tuple[tuple[float, int], ...]:
        return self._watch.curve

    def _work(self) -> Trained:
        with self._watch, ExitStack() as copies:
            return self._train(*self._count(copies))

    def _count(self, copies: ExitStack) -> tuple[Plan, Counts, KeptCounts | None]:
        plan = Plan.prepare(self.recipe, self.context, self._base)
        planned = len(self.notices)  # a remix plans anew, and so repeats these by itself
        plan, found = self._prepare(plan)
        recipe, gathering = self.recipe, self._gathering
        budget = self._guard_memory(plan)
        is_apart = self.keep_counts and len(found) > 1 and can_count_apart(recipe)
        if recipe.alphabet == "chars" or self._outputs.encode or is_apart:
            found = copies.enter_context(inputs.with_pipes_copied(found, self.context))
        plan = gathering.complete(plan, found)
        self._merges = plan.merges
        modified_ns = modification_times(found) if self.keep_counts else {}
        counts = gathering.count(found, plan, budget)
        self.context.notices += advice.about_text(plan, counts)
        if not self.keep_counts:
            return plan, counts, None
        if not can_keep(counts, plan, self._watch.limit):
            self.context.note("Memory is too short to keep the counts, so retraining reads again.")
            return plan, counts, None
        own = not recipe.validation
        scored = found if is_apart and all(map(_has_text, found)) else ()
        kept = KeptCounts(
            recipe=inputs.with_absolute_paths(recipe),
            plan=plan,
            counts=counts,
            probes=tuple(
                Probe.to_remix(each, counts.seen, self.context, own_held_out=own) for each in scored
            ),
            warnings=tuple(each for each in self.notices[planned:] if each.level == "warning"),
            modified_ns=modified_ns,
        )
        return plan, counts, kept

    def _prepare(self, plan: Plan) -> tuple[Plan, list[inputs.Input]]:
        """Find the sources, and every mistake that shows without reading them."""
        self._outputs.check_hides_no_model(plan.start)
        if inputs.may_download(self.recipe):
            self._outputs.check_exports(plan, self.context)
        outputs = self._outputs.files(self.recipe.vocab_size)
        find = partial(
            inputs.find_inputs, self.recipe, self.context, outputs=outputs, texts=self._texts
        )
        apart = self.keep_counts and can_count_apart(self.recipe)
        found = find(apart=apart)
        if apart and not all(map(_has_text, found)):
            found = find()
        if self.recipe.superword_from or self._outputs.encode:
            inputs.require_text(found, "--encode" if self._outputs.encode else "--superword-from")
        if any(each.corpus.held_out for each in found):
            self._outputs.check_held_out_ids()
        recipe = inputs.with_counted_pattern(self.recipe, [each.corpus for each in found])
        if recipe != self.recipe:
            self.recipe, plan = recipe, Plan.prepare(recipe, self.context)
        check_not_input(outputs, _other_files_read(plan))
        self._outputs.check_exports(plan, self.context)
        return plan, found

    def _guard_memory(self, plan: Plan) -> TrainingBudget:
        budget = TrainingBudget(self._watch.limit, plan, release=True)
        budget.check_floor()
        self._watch.on_excess = lambda: self.abort(budget.excess(self._watch.current))
        return budget

    def _train(self, plan: Plan, counts: Counts, kept: KeptCounts | None) -> Trained:
        forbid = self.recipe.forbid
        counts = without_forbidden(counts, forbid, self.context.stop, release=kept is None)
        weights = counts.weights(self.recipe.shares)
        learner = self._learner = Learner(plan, weights, self.resources.threads, self.context.stop)
        vocabulary = learner.learn(counts.counters, self._enter_merge_phase, release=kept is None)
        for warning in unmatchable(forbid, vocabulary):  # with superwords, it cuts phrases
            self.context.warn(warning)
        self.context.notices += advice.about_size(plan, vocabulary.size)
        self.context.notices += advice.about_mixture(counts.inputs, weights, learner.frequencies)
        scores = (
            score_sources(kept.probes, weights.shares, vocabulary, self.context.stop)
            if kept and kept.probes
            else ()
        )
        run = self._save(vocabulary, plan, counts, weights)
        trained = Trained(run=run, vocabulary=vocabulary, kept=kept, scores=scores)
        try:
            trained = replace(trained, exports=self._export(trained))
            return replace(trained, encoded=self._encode(trained, counts))
        except BaseException:
            if self._outputs.save:
                self.context.note(f"The run itself is saved, in {run.path}.")
            raise

    def _enter_merge_phase(self, phase: str) -> None:
        self.context.enter(phase)
        if phase == "merging" and self._outputs.save:
            import_module("toktui.engine.formats.native")  # costs nothing while the core works

    def _save(self, vocabulary: Vocabulary, plan: Plan, counts: Counts, weights: Weights) -> Run:
        outputs = self._outputs
        if not outputs.save:
            self._watch.on_excess = None
            return self._describe(vocabulary, plan, counts, weights)
        self.context.enter("saving")
        from toktui.engine.formats import native

        tokenizer_file = native.dumps(vocabulary)
        self._watch.on_excess = None  # the work is done, and failing now would only lose it
        self.context.check()
        run = self._describe(vocabulary, plan, counts, weights)
        return outputs.save_run(run, tokenizer_file, self.context)

    def _describe(
        self, vocabulary: Vocabulary, plan: Plan, counts: Counts, weights: Weights
    ) -> Run:
        run = Run(
            path=self._outputs.run_path(),
            created=datetime.now().astimezone(),
            recipe=inputs.with_absolute_paths(self.recipe),
            vocab_size=vocabulary.size,
            first_merge_id=plan.start.size,
            sources=counts.source_reports(weights),
            held_out=HeldOut.of([each.corpus for each in counts.inputs]),
            distinct_words=counts.distinct_words,
            threads=usable_threads(self.resources.threads),
            seconds={phase: round(spent, 4) for phase, spent in self.seconds_by_phase().items()},
            peak_memory=self._watch.true_peak(),
            memory_limit=self._watch.limit,
            warnings=tuple(notice.text for notice in self.notices if notice.level == "warning"),
            remedies={each.text: dict(each.remedy) for each in self.notices if each.remedy},
            memory_curve=self._watch.curve,
            frequencies=self.frequencies(),
        )
        return run.holding(vocabulary, counts.seen)

    def _export(self, trained: Trained) -> tuple["Exported", ...]:
        if not (exports := self._outputs.exports(trained.run.path)):
            return ()
        from toktui.engine.exporting.export import export
        from toktui.engine.exporting.request import ExportRequest

        loaded, force = Loaded.from_run(trained.run), self._outputs.force
        return export(ExportRequest(tokenizer=loaded, exports=exports, force=force), self.context)

    def _encode(self, trained: Trained, counts: Counts) -> "Encoded | None":
        if self._outputs.encode is None:
            return None
        self.context.enter("encoding")
        from toktui.engine.encoding import EncodeRequest, encode

        # A .ds file names the folder from which nanotron will load the tokenizer.
        folders = (each.path for each in trained.exports if each.format == "hf")
        request = EncodeRequest(
            tokenizer=replace(Loaded.from_run(trained.run), path=next(folders, trained.run.path)),
            sources=inputs.as_one_corpus(counts.inputs),
            out=self._outputs.encode,
            resources=self.resources,
            force=self._outputs.force,
        )
        return encode(request, self.context)


def _other_files_read(plan: Plan) -> Iterator[Path]:
    """Those beside the sources."""
    yield from plan.recipe.option_files
    if base := plan.recipe.extend:
        path = user_path(base)
        path = path if path.exists() else find_run_path(base) or path
        yield from (path, *path.glob("*"))


def _has_text(source: inputs.Input) -> bool:
    """An empty file or a counts file has nothing to score a remix on."""
    return source.corpus.size != 0
