"""The pruning job: count the text, remove the tokens that it needs least, measure, and save."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from toktui.engine.base.files import check_not_input
from toktui.engine.base.jobs import Job
from toktui.engine.base.memory import MemoryWatch
from toktui.engine.base.progress import Progress
from toktui.engine.counting import inputs
from toktui.engine.counting.budget import choose_limit
from toktui.engine.counting.counter import count
from toktui.engine.counting.counts import Counts
from toktui.engine.formats import native
from toktui.engine.pruning.costs import Comparison, cost_curve, count_uses, weighted_sum
from toktui.engine.pruning.keeping import chat_ids, fixed_ids
from toktui.engine.pruning.leaves import TokenGraph
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.pruning import OPTION_NAMES as OPTION_NAMES
from toktui.engine.recipe.pruning import for_pruning
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.bases import as_parent
from toktui.engine.runs.held_out import HeldOut
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.pruning_report import PruningReport
from toktui.engine.runs.run import Run
from toktui.engine.sources import usable_threads
from toktui.engine.tokenizer.ancestry import without_ids
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.workflows.outputs import Outputs


@dataclass(frozen=True, kw_only=True)
class Pruned(PruningReport):
    run: Run
    """With `save=False`, its folder does not exist."""
    vocabulary: Vocabulary

    @property
    def vocab_size(self) -> int:
        return self.vocabulary.size


class PruneJob(Job[Pruned]):
    title = "Pruning"

    def __init__(
        self,
        tokenizer: str | os.PathLike[str] | Loaded,
        recipe: Recipe,
        resources: Resources | None = None,
        *,
        name: str | None = None,
        out: Path | None = None,
        force: bool = False,
        save: bool = True,
    ) -> None:
        """Of the recipe, only the sources and the options in `OPTION_NAMES` apply."""
        self.resources = resources or Resources()
        super().__init__(offline=self.resources.offline)
        self.recipe, self._tokenizer = for_pruning(recipe), tokenizer
        if self.resources.ray:
            from toktui.engine.passes.cluster import check_request

            check_request(self.resources.ray, self.recipe.limits)
        self._outputs = Outputs(
            self.recipe, name=name, out=out, exports=(), encode=None, force=force, save=save
        )
        self._watch = MemoryWatch(choose_limit(self.resources.max_memory, self.context.muted()))

    @property
    def phases(self) -> tuple[str, ...]:
        return ("counting", "pruning", "measuring", *self._outputs.phases)

    def snapshot(self) -> Progress:
        step = self.context.step
        return step() if step else super().snapshot()

    def _work(self) -> Pruned:
        with self._watch, ExitStack() as copies:
            loaded = self._tokenizer
            if not isinstance(loaded, Loaded):
                loaded = load_tokenizer(loaded, self.context, pattern=self.recipe.pattern)
            loaded.vocabulary.require_bpe("pruned")
            base = as_parent(loaded)
            self._outputs.check_hides_no_model(base)
            graph = TokenGraph.of(base, fixed_ids(base))
            self._check_size(graph, loaded.label)
            outputs = self._outputs.files(self.recipe.vocab_size)
            check_not_input(outputs, loaded.files)
            found = inputs.find_inputs(self.recipe, self.context, outputs=outputs)
            if self.recipe.holdout:  # its documents are read in a second pass
                found = copies.enter_context(inputs.with_pipes_copied(found, self.context))
            counts = count(found, [base], self.resources, self.context, seen_before=loaded.seen)
            vocabulary, report = self._prune(base, graph, counts, loaded.reference)
            return Pruned(
                **vars(report), run=self._save(vocabulary, report, counts), vocabulary=vocabulary
            )

    def _check_size(self, graph: TokenGraph, label: str) -> None:
        size, least = self.recipe.vocab_size, graph.smallest_size()
        if size >= graph.size:
            cause = f"{size:,} removes nothing: {label} has {graph.size:,} ids."
            raise invalid("vocab_size", cause, "Give fewer. To add tokens, use train --extend.")
        if size < least:
            cause = f"{size:,} has no room for the alphabet and the added tokens of {label}."
            raise invalid("vocab_size", cause, f"Give at least {least:,}.")

    def _prune(
        self, base: Vocabulary, graph: TokenGraph, counts: Counts, name: str
    ) -> tuple[Vocabulary, PruningReport]:
        context, threads, size = self.context, self.resources.threads, self.recipe.vocab_size
        context.enter("pruning")
        weights, removed = counts.weights(self.recipe.shares), base.size - size
        uses = [count_uses(base, counter, context) for counter in counts.counters[0]]
        order = graph.removal_order(weighted_sum(uses, weights.factors), chat_ids(base))
        pruned = without_ids(base, order[:removed])

        context.enter("measuring")
        trial = Comparison(base, pruned, threads, context).on_sources(counts, weights.shares)
        if not trial.held_out:
            all_seen = " that the tokenizer has not seen" if trial.dropped else ""
            context.warn(
                f"There is no held-out text for a source{all_seen}, so the cost is measured on "
                "the text that chose the tokens, and is too low. Give --validation SOURCE, or a "
                "share of the documents as --holdout."
            )
        parameters_per_id = base.lineage and base.lineage.parameters_per_id
        return pruned, PruningReport(
            base=name,
            base_size=base.size,
            removed=removed,
            cost=trial.cost,
            held_out=trial.held_out,
            dropped=trial.dropped,
            tokens_before=round(trial.before),
            tokens_after=round(trial.after),
            parameters_saved=removed * parameters_per_id if parameters_per_id else None,
            curve=cost_curve(graph, order, trial, size),
        )

    def _save(self, vocabulary: Vocabulary, report: PruningReport, counts: Counts) -> Run:
        outputs, tokenizer_file = self._outputs, b""
        if outputs.save:
            self.context.enter("saving")
            tokenizer_file = native.dumps(vocabulary)
        self.context.check()
        run = Run(
            path=outputs.run_path(),
            created=datetime.now().astimezone(),
            recipe=inputs.with_absolute_paths(self.recipe),
            pruning=report,
            vocab_size=vocabulary.size,
            first_merge_id=vocabulary.size,
            sources=counts.source_reports(counts.weights(self.recipe.shares)),
            held_out=HeldOut.of([each.corpus for each in counts.inputs]),
            distinct_words=counts.distinct_words,
            threads=usable_threads(self.resources.threads),
            seconds={phase: round(spent, 4) for phase, spent in self.seconds_by_phase().items()},
            peak_memory=self._watch.true_peak(),
            memory_limit=self._watch.limit,
            warnings=tuple(notice.text for notice in self.notices if notice.level == "warning"),
            memory_curve=self._watch.curve,
            frequencies=(),
        ).holding(vocabulary, counts.seen)
        return outputs.save_run(run, tokenizer_file, self.context) if outputs.save else run
