"""Finding the characters that a character-level tokenizer starts from."""

from collections.abc import Sequence
from dataclasses import replace

from toktui.engine.base.context import Context
from toktui.engine.counting.budget import choose_limit, longest_row
from toktui.engine.counting.inputs import Input
from toktui.engine.passes.reading import Pass
from toktui.engine.recipe.presets import PRESETS
from toktui.engine.recipe.resources import Resources
from toktui.engine.sources import Corpus, Limits, LocatedBatch, ReadReport
from toktui.engine.training.plan import Plan
from toktui.rustbpe import _core


class AlphabetScan:
    """A pass over the text that splits and counts nothing, so it is as fast as reading."""

    def __init__(
        self,
        plan: Plan,
        inputs: Sequence[Input],
        resources: Resources,
        context: Context,
    ) -> None:
        self._plan, self._inputs, self._context = plan, inputs, context
        self._alphabet: set[str] = set()
        self._separated = False
        threads = resources.threads
        longest = longest_row(choose_limit(resources.max_memory, context.muted()))
        self._passes = [
            Pass(
                corpus,
                plan.start.splitter,
                context.muted(),
                limits,
                threads,
                max_row_bytes=longest,
            )
            for each in inputs
            for corpus, limits in self._scope(each)
        ]

    def report(self) -> ReadReport:
        first, *rest = (text.report() for text in self._passes)
        return sum(rest, first)

    def run(self) -> Plan:
        for text in self._passes:
            with text:
                text.run(self._add)
        for each in self._inputs:
            self._add_counted(each)
        separated = self._separated or self.report().documents > 1
        return self._plan.with_alphabet(self._alphabet, separated=separated)

    def _add(self, located: LocatedBatch) -> None:
        self._alphabet.update(located.batch.alphabet())
        if located.batch.separators:
            self._separated = True

    def _add_counted(self, source: Input) -> None:
        if saved := source.saved_counts(self._plan.start, self._context.muted()):
            counter = _core.Counter(self._plan.start.splitter)
            self._separated |= saved.add_to(counter).documents > 1
            for word, _ in counter.words():
                self._alphabet.update(word.decode())

    def _scope(self, source: Input) -> list[tuple[Corpus, Limits]]:
        """A held-out shard is part of the input too: `encode` will read it."""
        recipe, corpus = self._plan.recipe, source.corpus
        if not PRESETS[recipe.preset or "none"].whole_alphabet:
            return [(corpus, replace(source.limits, sample_mb=0))]
        held_out = [corpus.held_out] if corpus.held_out and not recipe.validation else []
        return [(each, Limits()) for each in (corpus, *held_out)]
