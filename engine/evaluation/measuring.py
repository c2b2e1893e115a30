"""Encoding texts with one tokenizer, and what that shows of its vocabulary."""

import math
from collections import Counter
from dataclasses import dataclass

from toktui.engine.base.display import visible
from toktui.engine.base.units import plural
from toktui.engine.evaluation.results import Health
from toktui.engine.tokenizer.inspection import Inspector, is_partial, unknown_characters
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

RENYI_ORDER = 2.5
_LONGEST_TOKENS = 5


@dataclass(frozen=True)
class Count:
    """A text's tokens, or why it has none."""

    tokens: int | None
    problem: str = ""


class Meter:
    def __init__(self, vocabulary: Vocabulary, stop: _core.Stop) -> None:
        self._vocabulary = vocabulary
        self._stop = stop
        self._encoder = _core.CorpusEncoder(vocabulary.encoder, skip_unknown=True)
        self._uses: Counter[int] = Counter()
        self._words = 0

    def count(self, text: str, *, for_health: bool = False) -> Count:
        """Only a text that decodes back exactly has a count."""
        batch = _core.Batch.from_strings([text])
        try:
            ids, dropped = self._encoder.encode(batch, 4, self._stop)
        except _core.TextError as error:
            return Count(None, str(error))
        if for_health:
            histogram = self._encoder.histogram(batch, self._stop)
            self._uses.update({token_id: uses for token_id, uses in enumerate(histogram) if uses})
            self._words += _count_words(text)
        if dropped:
            return Count(None, self._describe_unknown(text))
        if self._vocabulary.encoder.decode_array(ids, 4) != text.encode():
            return Count(None, "the tokens do not decode back to the text")
        return Count(len(ids) // 4)

    def health(self) -> Health:
        vocabulary = self._vocabulary
        inspector = Inspector(vocabulary)
        learned = {token_id: vocabulary.tokens[token_id] for token_id in inspector.learned_ids}
        whole = {i: data.decode() for i, data in learned.items() if data and not is_partial(data)}
        total = self._uses.total()
        return Health(
            tokens=len(vocabulary.ranks),
            used=len(self._uses.keys() - vocabulary.specials.values()),
            tokens_per_word=total / self._words if total and self._words else None,
            renyi_efficiency=renyi_efficiency(list(self._uses.values())),
            partial=len(learned) - len(whole),
            unreachable=sum(not self._encodes_to(text, i) for i, text in whole.items()),
            longest=inspector.longest(_LONGEST_TOKENS),
        )

    def _encodes_to(self, text: str, token_id: int) -> bool:
        encoder = self._vocabulary.encoder
        try:
            if encoder.encode(text) == [token_id]:
                return True
            # A superword such as ", and" stays in one piece only within a phrase.
            pieces = map(self._vocabulary.splitter.split, (f"a{text}", f"a{text}a"))
            return 1 in map(len, pieces) and encoder.encode_word(text.encode()) == [token_id]
        except _core.TextError:
            return False

    def _describe_unknown(self, text: str) -> str:
        unknown = unknown_characters(self._vocabulary, text)
        if not unknown:
            return "no token for some of its bytes"
        first = f"no token for {visible(unknown[0], whitespace=True)} (U+{ord(unknown[0]):04X})"
        return f"{first} or {plural(len(unknown) - 1, 'other character')}" if unknown[1:] else first


def renyi_efficiency(uses: list[int]) -> float | None:
    """The Rényi entropy of the tokens seen, over the most that so many could have."""
    if len(uses) < 2:
        return None
    total = sum(uses)
    power_sum = sum(math.pow(count / total, RENYI_ORDER) for count in uses)
    return math.log(power_sum) / ((1 - RENYI_ORDER) * math.log(len(uses)))


def _count_words(text: str, step: int = 1 << 20) -> int:
    """`len(text.split())` without a list of millions. A word that spans two steps counts once."""
    starts = range(0, len(text), step)
    spanning = sum(not any(map(str.isspace, text[at - 1 : at + 1])) for at in starts[1:])
    return sum(len(text[at : at + step].split()) for at in starts) - spanning
