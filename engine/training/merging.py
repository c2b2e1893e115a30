"""Learning the merges: the core does the work, and this follows it token by token."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import takewhile

from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.mixture import Weights
from toktui.engine.tokenizer.forcing import force_tokens
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.engine.training import extension
from toktui.engine.training.plan import Plan, Stage
from toktui.engine.training.progress import Merge
from toktui.rustbpe import _core

_POLL_SECONDS = 0.02


class Learner:
    """One training from counts. Other threads may read `frequencies` and `latest` meanwhile."""

    def __init__(self, plan: Plan, weights: Weights, threads: int, stop: _core.Stop) -> None:
        self.frequencies: list[int] = []
        self._plan, self._weights, self._threads, self._stop = plan, weights, threads, stop
        least, start = plan.recipe.min_frequency, plan.start
        self._floor = extension.Floor(min_occurrences=least)
        if plan.recipe.scaled_frequency:
            self._floor = extension.Floor(min_frequency=weights.weighted(least))
        self._tokens = [token or b"" for token in start.tokens]
        self._tokens += [b""] * (start.size - len(start.tokens))
        self._halves = dict(start.model.table.halves)

    def learn(
        self,
        counters: Sequence[Sequence[_core.Counter]],
        on_phase: Callable[[str], object],
        *,
        release: bool,
    ) -> Vocabulary:
        """`counters` has, for each stage, a counter for each source. `release` may empty them."""
        for stage, sources in zip(self._plan.stages, counters, strict=True):
            counts = list(zip(sources, self._weights.factors, strict=True))
            if self._plan.recipe.extend and sources is counters[0]:
                on_phase("indexing")
                self._add_units(counts, stage.end)
            if len(self._tokens) < stage.end:
                self._run(stage, counts, on_phase, release)
        merged = extension.made_special(self._vocabulary(), self._plan.recipe.special)
        return self._with_forced_tokens(self._plan.finish(merged))

    def latest(self, count: int) -> tuple[Merge, ...]:
        first_id, done = self._plan.start.size, len(self.frequencies)
        merges = []
        for index in range(max(done - count, 0), done):
            left, right = self._tokens[first_id + index], b""  # a byte or a character
            if halves := self._halves.get(first_id + index):
                left, right = (self._tokens[half] for half in halves)
            merges.append(Merge(first_id + index, left, right, self.frequencies[index]))
        return tuple(merges)

    def _with_forced_tokens(self, learned: Vocabulary) -> Vocabulary:
        """The merges that make way for them lose their frequencies too."""
        recipe, first_id = self._plan.recipe, self._plan.start.size
        if not recipe.token:
            return learned
        size = first_id + self._plan.merges + len(self._plan.trailing_specials)
        forced = force_tokens(learned, recipe.token, size)
        pairs = zip(learned.tokens[first_id:], forced.tokens[first_id:], strict=False)
        del self.frequencies[sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs)) :]
        return forced

    def _add_units(self, counts: extension.WeightedCounters, end: int) -> None:
        """The bytes or characters that a base lacks. They take the place of the first merges."""
        start = self._plan.start
        units = extension.new_units(
            start, counts, end - start.size, self._floor, self._threads, self._stop
        )
        for unit, count in units:
            self._tokens.append(unit)
            self.frequencies.append(self._unweighted(count))

    def _run(
        self,
        stage: Stage,
        counts: list[tuple[_core.Counter, int]],
        on_phase: Callable[[str], object],
        release: bool,
    ) -> None:
        on_phase("indexing")
        base = self._vocabulary()
        trainer = _core.Trainer()
        train = partial(
            trainer.train,
            counts,
            stage.end - base.size,
            self._stop,
            **asdict(self._floor),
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
                on_phase("merging")
            self._add(trainer.merges(len(self._tokens) - base.size))

        try:
            _call_while_following(train, follow)
        except ValueError as error:  # too many words to index
            cause = f"Cannot merge these words: {str(error).rstrip('.')}."
            raise ToktuiError(cause, "Train on less text, or on other text.") from error

    def _add(self, merges: list[tuple[int, int, int]]) -> None:
        tokens, halves, unit = self._tokens, self._halves, self._weights.unit
        for left, right, frequency in merges:
            halves[len(tokens)] = (left, right)
            tokens.append(tokens[left] + tokens[right])
            self.frequencies.append(frequency if unit == 1 else self._unweighted(frequency))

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
    """Run `call` on a thread. Following it here takes Python's share of the work off the clock."""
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
