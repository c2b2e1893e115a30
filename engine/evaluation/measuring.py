"""Counts one tokenizer's tokens in texts, and gathers its health: statistics of its vocabulary."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from toktui.engine.base.display import visible
from toktui.engine.base.units import plural
from toktui.engine.evaluation.results import Health, LongToken
from toktui.engine.runs.scoring import Scorer
from toktui.engine.tokenizer.inspection import Inspector, is_partial, unknown_characters
from toktui.engine.tokenizer.reach import count_unreachable
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

RENYI_ORDER = 2.5
_LONGEST_TOKENS = 5


@dataclass(frozen=True)
class Count:
    """The number of tokens in a text. It is None if the text cannot be encoded."""

    tokens: int | None
    problem: str = ""
    """Why the text cannot be encoded."""
    is_lossy: bool = False
    """Whether the tokens decode to another text."""
    by_block: Sequence[int] = ()
    """The number of tokens in each of the blocks that the bootstrap draws."""
    comparable: int | None = None
    """The same as `tokens`, or None if so many are `[UNK]` that the count means nothing."""


class Meter:
    """Counts the tokens of texts with one tokenizer, and then describes its vocabulary's health."""

    def __init__(self, vocabulary: Vocabulary, stop: _core.Stop) -> None:
        self._vocabulary = vocabulary
        self._scorer = Scorer(vocabulary, stop)
        self._uses: Counter[int] = Counter()
        self._words = 0

    def count(
        self, pieces: Sequence[str], blocks: Sequence[str] = (), *, for_health: bool = False
    ) -> Count:
        """Count the tokens of a text, given in pieces, and those of each of its blocks.

        With `for_health`, the text also counts towards `health`.
        """
        batch = _core.Batch.from_strings(pieces)
        try:
            score = self._scorer.score(batch, check_decoding=True)
        except _core.TextError as error:
            return Count(None, str(error))
        if for_health:
            self._uses.update({i: uses for i, uses in enumerate(self._scorer.uses(batch)) if uses})
            self._words += sum(map(count_words, pieces))
        if score.unknown:
            return Count(None, self._describe_unknown("".join(pieces)))
        by_block = self._scorer.score(_core.Batch.from_strings(blocks)).lengths if blocks else ()
        comparable = score.tokens if score.is_comparable else None
        return Count(score.tokens, "", bool(score.is_lossy), by_block, comparable)

    def health(self) -> Health:
        vocabulary = self._vocabulary
        inspector = Inspector(vocabulary)
        learned = inspector.learned_ids
        ordinary = {i for i, data in enumerate(vocabulary.tokens) if data is not None}
        uses, total = list(self._uses.values()), self._uses.total()
        longest = inspector.longest(_LONGEST_TOKENS)
        return Health(
            tokens=len(ordinary),
            used=len(self._uses.keys() & ordinary),
            tokens_per_word=total / self._words if total and self._words else None,
            renyi_efficiency=renyi_efficiency(uses, len(uses)),
            renyi_efficiency_declared=renyi_efficiency(uses, vocabulary.size),
            partial=sum(is_partial(vocabulary.token_bytes(token_id)) for token_id in learned),
            unreachable=count_unreachable(vocabulary),
            longest=tuple(LongToken(token.id, token.data) for token in longest),
        )

    def _describe_unknown(self, text: str) -> str:
        unknown = unknown_characters(self._vocabulary, text)
        if not unknown:
            return "no token for some of its bytes"
        first = f"no token for {visible(unknown[0], whitespace=True)} (U+{ord(unknown[0]):04X})"
        return f"{first} or {plural(len(unknown) - 1, 'other character')}" if unknown[1:] else first


def renyi_efficiency(uses: list[int], size: int) -> float | None:
    """The Rényi entropy of the tokens seen, over the most that `size` tokens could have."""
    if len(uses) < 2:
        return None
    total = sum(uses)
    power_sum = sum(math.pow(count / total, RENYI_ORDER) for count in uses)
    return math.log(power_sum) / ((1 - RENYI_ORDER) * math.log(size))


def count_words(text: str, step: int = 1 << 20) -> int:
    """Compute `len(text.split())`, `step` characters at a time, so that no huge list is made."""
    starts = range(0, len(text), step)
    spanning = sum(not any(map(str.isspace, text[at - 1 : at + 1])) for at in starts[1:])
    return sum(len(text[at : at + step].split()) for at in starts) - spanning
