"""Encoding texts with one tokenizer, and what that shows of its vocabulary."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from toktui.engine.base.display import visible
from toktui.engine.base.errors import Cancelled
from toktui.engine.base.units import plural
from toktui.engine.evaluation.results import Health, LongToken
from toktui.engine.tokenizer.inspection import Inspector, is_partial, unknown_characters
from toktui.engine.tokenizer.reach import is_unreachable
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

RENYI_ORDER = 2.5
_LONGEST_TOKENS = 5
_LIBRARY_CHARS = 1 << 20


@dataclass(frozen=True)
class Count:
    """A text's tokens, or why it has none."""

    tokens: int | None
    problem: str = ""
    is_lossy: bool = False
    """The tokens decode to another text."""


class Meter:
    """Counts the tokens of texts, and keeps each token's uses in those that are `for_health`."""

    def __init__(self, vocabulary: Vocabulary, stop: _core.Stop) -> None:
        self._vocabulary = vocabulary
        self._stop = stop
        self._uses: Counter[int] = Counter()
        self._words = 0

    def count(self, text: str, *, for_health: bool = False) -> Count:
        """A text with characters that no token spells has no count."""
        encode = (
            self._count_in_core if self._vocabulary.model.runs_in_core else self._count_in_library
        )
        try:
            count = encode(text, for_health)
        except _core.TextError as error:
            return Count(None, str(error))
        self._words += _count_words(text) if for_health else 0
        return count

    def lengths(self, texts: Sequence[str]) -> list[int]:
        """The tokens of each text. Only for parts of a text that has a count."""
        if not self._vocabulary.model.runs_in_core:
            return [sum(len(ids) for _, ids in self._library_ids(text)) for text in texts]
        batch = _core.Batch.from_strings(texts)
        *_, lengths = self._encoder.encode_documents(batch, 4, self._stop)
        return list(memoryview(lengths).cast("Q"))

    def health(self) -> Health:
        vocabulary = self._vocabulary
        inspector = Inspector(vocabulary)
        learned = inspector.learned_ids
        ordinary = {i for i, data in enumerate(vocabulary.tokens) if data is not None}
        uses, total = list(self._uses.values()), self._uses.total()
        unreachable = (is_unreachable(vocabulary, token_id) for token_id in learned)
        longest = inspector.longest(_LONGEST_TOKENS)
        return Health(
            tokens=len(ordinary),
            used=len(self._uses.keys() & ordinary),
            tokens_per_word=total / self._words if total and self._words else None,
            renyi_efficiency=renyi_efficiency(uses, len(uses)),
            renyi_efficiency_declared=renyi_efficiency(uses, vocabulary.size),
            partial=sum(is_partial(vocabulary.token_bytes(token_id)) for token_id in learned),
            unreachable=sum(unreachable) if vocabulary.model.runs_in_core else None,
            longest=tuple(LongToken(token.id, token.data) for token in longest),
        )

    @cached_property
    def _encoder(self) -> _core.CorpusEncoder:
        return _core.CorpusEncoder(self._vocabulary.encoder, skip_unknown=True)

    def _count_in_core(self, text: str, for_health: bool) -> Count:
        batch = _core.Batch.from_strings([text])
        ids, dropped, _ = self._encoder.encode_documents(batch, 4, self._stop)
        if for_health:
            histogram = self._encoder.histogram(batch, self._stop)
            self._uses.update({token_id: uses for token_id, uses in enumerate(histogram) if uses})
        if dropped:
            return Count(None, self._describe_unknown(text))
        decoded = self._vocabulary.without_prefix(self._vocabulary.encoder.decode_array(ids, 4))
        return Count(len(ids) // 4, is_lossy=not _is_same_text(decoded, text))

    def _count_in_library(self, text: str, for_health: bool) -> Count:
        tokens, is_lossy = 0, False
        for piece, ids in self._library_ids(text):
            tokens += len(ids)
            is_lossy = is_lossy or not _is_same_text(self._vocabulary.encoder.decode(ids), piece)
            self._uses.update(ids if for_health else ())
        return Count(tokens, is_lossy=is_lossy)

    def _library_ids(self, text: str) -> Iterator[tuple[str, list[int]]]:
        """The library needs far more memory than its text, so a long one is cut at line ends."""
        start = 0
        while start < len(text):
            if self._stop.is_set():
                raise Cancelled
            end = text.find("\n", start + _LIBRARY_CHARS) + 1 or len(text)
            yield text[start:end], self._vocabulary.encoder.encode(text[start:end])
            start = end

    def _describe_unknown(self, text: str) -> str:
        unknown = unknown_characters(self._vocabulary, text)
        if not unknown:
            return "no token for some of its bytes"
        first = f"no token for {visible(unknown[0], whitespace=True)} (U+{ord(unknown[0]):04X})"
        return f"{first} or {plural(len(unknown) - 1, 'other character')}" if unknown[1:] else first


def _is_same_text(decoded: bytes, text: str) -> bool:
    """Canonically equal text is the same text: an accent may be in its letter or after it."""
    if decoded == text.encode():
        return True
    ours = decoded.decode(errors="surrogateescape")
    return unicodedata.normalize("NFC", ours) == unicodedata.normalize("NFC", text)


def renyi_efficiency(uses: list[int], size: int) -> float | None:
    """The Rényi entropy of the tokens seen, over the most that `size` tokens could have."""
    if len(uses) < 2:
        return None
    total = sum(uses)
    power_sum = sum(math.pow(count / total, RENYI_ORDER) for count in uses)
    return math.log(power_sum) / ((1 - RENYI_ORDER) * math.log(size))


def gini(counts: Sequence[int | None]) -> float | None:
    """From 0, where all are equal. None if any is missing."""
    known = [count for count in counts if count]
    if len(known) < len(counts):
        return None
    return sum(abs(a - b) for a in known for b in known) / (2 * len(known) * sum(known))


def _count_words(text: str, step: int = 1 << 20) -> int:
    """`len(text.split())` without a list of millions. A word that spans two steps counts once."""
    starts = range(0, len(text), step)
    spanning = sum(not any(map(str.isspace, text[at - 1 : at + 1])) for at in starts[1:])
    return sum(len(text[at : at + step].split()) for at in starts) - spanning
