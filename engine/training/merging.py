"""From word counts to a tokenizer. The core chooses the merges, and this collects the tokens."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.counts import Counts
from toktui.engine.counting.mixture import Weights
from toktui.engine.tokenizer.forcing import force_tokens
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.engine.training import extension
from toktui.engine.training.forbidding import without_forbidden
from toktui.engine.training.plan import Level, Plan
from toktui.engine.training.progress import GrowingHalves, GrowingTokens, Merge, MergeDetail
from toktui.rustbpe import _core

_POLL_SECONDS = 0.02
_LATEST_MERGES = 40


@dataclass(frozen=True)
class Merged:
    vocabulary: Vocabulary
    frequencies: Sequence[int]
    """How often each merge's pair occurred when it was chosen."""
    counts: Counts
    """The counts that were merged, which lack the words that `--forbid` matches."""
    weights: Weights
    ascii_tokens: bool
    """Whether a new token could be all ASCII."""


def merge(
    counts: Counts, plan: Plan, threads: int, context: Context, *, release: bool = False
) -> Merged:
    """Learn the plan's tokenizer from word counts, with the shares of the plan's recipe.

    The counts stay as they are, so this can be called again with another plan. `release` empties
    them instead, which lowers the peak of memory.
    """
    counts = without_forbidden(counts, plan.recipe.forbid, context.stop, release=release)
    weights = counts.weights(plan.recipe.shares)
    words = list(zip(counts.counters[0], weights.factors, strict=True))
    ascii_tokens = extension.allows_ascii_tokens(plan.recipe, words)
    learner = _Learner(plan, weights, ascii_tokens, threads, context)
    if plan.recipe.base:
        learner.add_missing_units(words, plan.levels[0].end)
    for level, counters in zip(plan.levels, counts.counters, strict=True):
        learner.add_merges(list(zip(counters, weights.factors, strict=True)), level, release)
    return Merged(learner.finish(), learner.frequencies, counts, weights, ascii_tokens)


class _Learner:
    """Collects the tokens as the core learns them, after those that the plan starts from."""

    def __init__(
        self, plan: Plan, weights: Weights, ascii_tokens: bool, threads: int, context: Context
    ) -> None:
        self.frequencies: list[int] = []
        self._plan, self._weights, self._threads, self._context = plan, weights, threads, context
        least, start = plan.recipe.min_frequency, plan.start
        self._floor = extension.Floor(min_occurrences=least, ascii_tokens=ascii_tokens)
        if plan.recipe.scaled_frequency:
            self._floor = extension.Floor(
                min_frequency=weights.weighted(least), ascii_tokens=ascii_tokens
            )
        self._total = plan.merges
        self._tokens = [token or b"" for token in start.tokens]
        self._tokens += [b""] * (start.size - len(start.tokens))
        self._halves = GrowingHalves(start.model.table.halves)
        ends = tuple(level.end for level in plan.levels)
        context.describe(GrowingTokens(start, self._tokens, self._halves, ends))

    def finish(self) -> Vocabulary:
        merged = extension.made_special(self._vocabulary(), self._plan.recipe.special)
        return self._with_forced_tokens(self._plan.finish(merged))

    def _describe(self) -> None:
        first_id, done = self._plan.start.size, len(self.frequencies)
        merges = []
        for index in range(max(done - _LATEST_MERGES, 0), done):
            left, right = self._tokens[first_id + index], b""  # a byte or a character
            if halves := self._halves.of(first_id + index):
                left, right = (self._tokens[half] for half in halves)
            merges.append(Merge(first_id + index, left, right, self.frequencies[index]))
        self._context.describe(MergeDetail(done, self._total, tuple(merges), self.frequencies))

    def _with_forced_tokens(self, learned: Vocabulary) -> Vocabulary:
        """Add the tokens of `--token`. The last merges make room, and lose their frequencies."""
        recipe, first_id = self._plan.recipe, self._plan.start.size
        if not recipe.token:
            return learned
        size = first_id + self._plan.merges + len(self._plan.trailing_specials)
        forced = force_tokens(learned, recipe.token, size, ascii_tokens=self._floor.ascii_tokens)
        pairs = zip(learned.tokens[first_id:], forced.tokens[first_id:], strict=False)
        del self.frequencies[sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) :]
        return forced

    def add_missing_units(self, counts: extension.WeightedCounters, end: int) -> None:
        """Add the bytes or characters that a base lacks, in place of the first merges."""
        self._context.enter("indexing")
        start = self._plan.start
        units = extension.new_units(
            start, counts, end - start.size, self._floor, self._threads, self._context.stop
        )
        for unit, count in units:
            self._tokens.append(unit)
            self.frequencies.append(self._unweighted(count))

    def add_merges(self, counts: extension.WeightedCounters, level: Level, release: bool) -> None:
        if len(self._tokens) >= level.end:
            return
        self._context.enter("indexing")
        self._describe()
        base = self._vocabulary()
        trainer = _core.Trainer()
        train = partial(
            trainer.train,
            counts,
            level.end - base.size,
            self._context.stop,
            **self._floor._asdict(),
            max_token_bytes=self._plan.recipe.max_token_bytes,
            whole_characters=self._plan.recipe.whole_characters,
            base=None if base.tokens == BYTE_TOKENS else base.encoder,
            first_id=base.size,
            threads=self._threads,
            release=release,
        )
        merging = False

        def follow() -> None:
            nonlocal merging
            if not merging and trainer.phase in ("merging", "done"):
                merging = True
                self._context.enter("merging")
            if merging:
                self._add(trainer.merges(len(self._tokens) - base.size))
                self._context.report(len(self.frequencies), self._total, "merges")
                self._describe()

        try:
            _call_while_following(train, follow)
        except ValueError as error:  # too many words to index
            cause = f"Cannot merge these words: {str(error).rstrip('.')}."
            raise ToktuiError(cause, "Train on less text, or on other text.") from error

    def _add(self, merges: list[tuple[int, int, int]]) -> None:
        """Append the merges' tokens. It competes with merging for a CPU, so it does little."""
        if not merges:
            return
        tokens = self._tokens
        lefts, rights, counts = zip(*merges, strict=True)
        self._halves.extend(len(tokens), lefts, rights)
        for left, right, _ in merges:
            tokens.append(tokens[left] + tokens[right])
        self.frequencies += counts if self._weights.unit == 1 else map(self._unweighted, counts)

    def _unweighted(self, count: int) -> int:
        return max(round(count / self._weights.unit), 1)

    def _vocabulary(self) -> Vocabulary:
        start = self._plan.start
        if not self.frequencies:
            return start
        gaps = [None] * (start.size - len(start.tokens))
        tokens = (*start.tokens, *gaps, *self._tokens[start.size :])
        listed = start.model.table.listed
        if listed is not None:
            listed += tuple(pair for rank, pair in self._halves.items() if rank >= start.size)
        return start.with_model(table=_core.TokenTable(tokens, self._halves, listed))


def _call_while_following(call: Callable[[], None], follow: Callable[[], None]) -> None:
    """Run `call` on a thread and `follow` here, so that Python builds tokens as the core merges."""
    errors: list[BaseException] = []

    def guarded() -> None:
        try:
            call()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=guarded, name="toktui-merging")
    thread.start()
    try:
        while thread.is_alive():
            follow()
            thread.join(_POLL_SECONDS)
    finally:
        thread.join()
    if errors:
        raise errors[0]
    follow()
