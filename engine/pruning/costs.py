"""Measures the cost of pruning: how many more tokens the same text takes afterwards.

The cost is measured on held-out text, which played no part in choosing the tokens. A source without
such text is measured on the word counts that chose them.
"""

import operator
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from toktui.engine.base.context import Context
from toktui.engine.counting.counts import Counts
from toktui.engine.passes.reading import Pass
from toktui.engine.pruning.leaves import TokenGraph
from toktui.engine.runs.scoring import Scorer
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Corpus, Limits, LocatedBatch
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

HELD_OUT_MB = 64
"""The most held-out text that is read, of all the sources together."""

_POINTS_PER_DOUBLING = 4


@dataclass(frozen=True)
class Trial:
    """The token counts of one text, `before` and `after` pruning."""

    uses: Sequence[float]
    """How often each id occurs before pruning."""
    before: float
    after: float
    text_bytes: int
    held_out: bool
    dropped: int = 0
    """How many held-out documents were left out, because the tokenizer had learned from them."""

    @classmethod
    def mixed(cls, trials: Sequence[Self], shares: Sequence[float]) -> Self:
        """Add up several sources' trials, each scaled so that its bytes make up its share."""
        total = sum(trial.text_bytes for trial in trials)
        pairs = zip(trials, shares, strict=True)
        scales = [share * total / trial.text_bytes for trial, share in pairs]
        uses = weighted_sum([trial.uses for trial in trials], scales)
        before, after = weighted_sum([(trial.before, trial.after) for trial in trials], scales)
        return cls(uses, before, after, total, all(trial.held_out for trial in trials))

    @property
    def cost(self) -> float:
        return self.after / self.before - 1 if self.before else 0.0


def weighted_sum(rows: Sequence[Sequence[float]], weights: Sequence[float]) -> list[float]:
    totals: list[float] = [0] * len(rows[0])
    for row, weight in zip(rows, weights, strict=True):
        totals = [total + value * weight for total, value in zip(totals, row, strict=True)]
    return totals


def count_uses(vocabulary: Vocabulary, counter: _core.Counter, context: Context) -> list[int]:
    """How often the counted words use each id."""
    uses, missing = counter.usage(
        vocabulary.encoder, vocabulary.model.alphabet == "chars", context.stop
    )
    byte_ids = vocabulary.model.fallback.byte_ids
    for unit, count in missing.items() if byte_ids else ():
        for stand_in in (byte_ids[byte] for byte in unit):
            if stand_in is not None:
                uses[stand_in] += count
    return uses


@dataclass(frozen=True)
class CostMeter:
    """Counts the tokens that the same text takes with a tokenizer and with its pruned version."""

    base: Vocabulary
    pruned: Vocabulary
    threads: int
    context: Context

    def on_sources(self, counts: Counts, shares: Sequence[float]) -> Trial:
        """Measure each input on its held-out text if it has some, and otherwise on its counts."""
        held_out = [source.corpus.held_out for source in counts.inputs]
        limits = Limits(sample_mb=HELD_OUT_MB / len(held_out))
        read: list[tuple[Corpus, Trial]] = []  # --validation is the same for every input
        trials = []
        for corpus, counter, report in zip(
            held_out, counts.counters[0], counts.reports, strict=True
        ):
            if corpus and all(corpus != earlier for earlier, _ in read):
                read.append((corpus, self._on_text(corpus, limits, counts.seen)))
            trial = next((trial for earlier, trial in read if earlier == corpus), None)
            if trial is None or not trial.text_bytes:
                trial = self._on_counts(counter, report.text_bytes)
            trials.append(trial)
        return replace(Trial.mixed(trials, shares), dropped=sum(each.dropped for _, each in read))

    def _on_counts(self, counter: _core.Counter, text_bytes: int) -> Trial:
        uses, after = (count_uses(each, counter, self.context) for each in (self.base, self.pruned))
        return Trial(uses, sum(uses), sum(after), text_bytes, held_out=False)

    def _on_text(self, corpus: Corpus, limits: Limits, seen: Seen) -> Trial:
        """Measure a corpus, skipping the documents in `seen`. The result may cover no text."""
        base, pruned = (Scorer(each, self.context.stop) for each in (self.base, self.pruned))
        lock = threading.Lock()
        trial = Trial([0] * self.base.size, 0, 0, 0, held_out=True)

        def encode(located: LocatedBatch) -> None:
            nonlocal trial
            is_seen = seen.documents.find(located.batch)
            batch = located.batch.select([at for at, flag in enumerate(is_seen) if not flag])
            uses, after = base.uses(batch), pruned.score(batch).tokens
            with lock:
                trial = replace(
                    trial,
                    uses=list(map(operator.add, trial.uses, uses)),
                    after=trial.after + after,
                    text_bytes=trial.text_bytes + batch.text_bytes,
                    dropped=trial.dropped + sum(is_seen[located.batch.continues :]),
                )

        # With --holdout these files were also read for counting, which has already given their
        # warnings.
        context = self.context.muted() if corpus.is_holdout else self.context
        with Pass(corpus, self.base.splitter, context, limits, self.threads) as text:
            text.run(encode)
        return replace(trial, before=sum(trial.uses))


def cost_curve(
    graph: TokenGraph, order: Sequence[int], trial: Trial, size: int
) -> tuple[tuple[int, float], ...]:
    """Return (size, cost) points, four for each doubling of the vocabulary's size.

    The cost at `size` is measured. The others are estimated from `order`, the order of removal.
    """
    extra = [0.0, *graph.extra_tokens(order, trial.uses)]
    least = graph.size - len(order)
    steps = (round(size * 2 ** (step / _POINTS_PER_DOUBLING)) for step in range(-64, 64))
    sizes = (least, *(each for each in steps if least < each < graph.size), graph.size)
    costs = {each: extra[graph.size - each] / (trial.before or 1) for each in sizes}
    return tuple(sorted({**costs, size: trial.cost}.items()))
