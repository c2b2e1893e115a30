"""Finding the characters that a character-level tokenizer starts from."""

from collections.abc import Sequence
from dataclasses import replace

from toktui.engine.base.context import Context
from toktui.engine.recipe.presets import PRESETS
from toktui.engine.sources import Corpus, Limits, Piece, Reader, ReadReport
from toktui.engine.training.inputs import Input
from toktui.engine.training.plan import Plan
from toktui.rustbpe import _core


class AlphabetScan:
    """A pass over the text that splits and counts nothing, so it is as fast as reading."""

    def __init__(self, plan: Plan, inputs: Sequence[Input], threads: int, context: Context) -> None:
        self._plan, self._inputs, self._context = plan, inputs, context
        self._alphabet: set[str] = set()
        self._separated = False
        self._readers = [
            Reader(
                corpus, plan.start.splitter, context, limits, threads, allow_empty=True, quiet=True
            )
            for each in inputs
            for corpus, limits in self._scope(each)
        ]

    def report(self) -> ReadReport:
        first, *rest = (reader.report() for reader in self._readers)
        return sum(rest, first)

    def run(self) -> Plan:
        for reader in self._readers:
            with reader:
                reader.run(self._add)
        for each in self._inputs:
            self._add_counted(each)
        separated = self._separated or self.report().documents > 1
        return self._plan.with_alphabet(self._alphabet, separated=separated)

    def _add(self, piece: Piece) -> None:
        self._alphabet.update(piece.batch.alphabet())
        if piece.batch.separators:
            self._separated = True

    def _add_counted(self, source: Input) -> None:
        if saved := source.saved_counts(self._plan.start.pattern, Context()):
            counter = _core.Counter(self._plan.start.splitter)
            self._separated |= saved.add_to(counter).documents > 1
            self._context.check()
            for word, _ in counter.words():
                self._alphabet.update(word.decode())

    def _scope(self, source: Input) -> list[tuple[Corpus, Limits]]:
        """A held-out shard is part of the input too: `encode` will read it."""
        recipe, corpus = self._plan.recipe, source.corpus
        if not PRESETS[recipe.preset or "none"].whole_alphabet:
            return [(corpus, replace(source.limits, sample_mb=0))]
        held_out = [corpus.held_out] if corpus.held_out and not recipe.validation else []
        return [(each, Limits()) for each in (corpus, *held_out)]
