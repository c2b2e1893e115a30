"""The tokens of one sentence after each merge, to show how training joins text into tokens."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from toktui.engine.tokenizer.inspection import tokenize
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training.progress import GrowingTokens

_SENTENCE_END = re.compile(r"\n\s*|(?<=[.!?।])\s+|(?<=[。！？])")
_MOST_CHARS = 72
_MOST_CELLS = 200
_CELLS_PER_ESCAPE = len(r"\xNN")


@dataclass(frozen=True)
class Step:
    merges: int
    """How many merges have been made. The last of them changed the sentence."""
    tokens: tuple[bytes, ...]
    newest: bytes = b""
    """The token that the last merge made."""


class Replay:
    """One sentence's tokens before any merge, and after each merge that changes them."""

    def __init__(self, units: Sequence[bytes], words: Iterable[bytes]) -> None:
        """`units` are the tokens before any merge. No merge joins two of `words`."""
        self.steps = [Step(0, tuple(units))]
        self._text = b"".join(units)
        self._edges = set(accumulate(map(len, words)))
        self._followed = 0

    @classmethod
    def of_finished(cls, vocabulary: Vocabulary, first_id: int, sentence: str) -> Self:
        """The replay for a trained tokenizer, whose first merge has the id `first_id`.

        It takes the sentence's tokens apart into their halves, and then joins them in order.
        """
        halves, merges = vocabulary.model.table.halves, {}

        def units(token_id: int | None, data: bytes) -> Sequence[bytes]:
            if token_id is None or not first_id <= token_id < len(vocabulary.tokens):
                return [data]
            pair = [(half, vocabulary.token_bytes(half)) for half in halves.get(token_id, ())]
            merges[token_id] = [part for _, part in pair] or _single_bytes(data)
            return [unit for half in pair for unit in units(*half)] or merges[token_id]

        final = tokenize(vocabulary, sentence)
        start = [unit for token in final for unit in units(token.id, token.data)]
        replay = cls(start, [token.data for token in final])
        for token_id in sorted(merges):
            replay._join(token_id - first_id + 1, merges[token_id])
        return replay

    @classmethod
    def of_start(cls, start: Vocabulary, sentence: str) -> Self:
        """A replay that begins with the untrained tokenizer. `follow` then adds the merges."""
        units = [token.data for token in tokenize(start, sentence)]
        words = [word.encode() for word in start.encoder.splitter.split(sentence)]
        return cls(units, words if b"".join(words) == b"".join(units) else ())

    def follow(self, growing: GrowingTokens, merges: int) -> None:
        """Add steps for the new merges of a running training, which has made `merges` in all."""
        first_id, tokens = growing.start.size, growing.tokens
        for token_id in range(first_id + self._followed, first_id + merges):
            if tokens[token_id] not in self._text:
                continue
            if token_id >= growing.level_ends[0]:  # superwords span the edges of words
                self._edges = set()
            pair = [tokens[half] for half in growing.halves.of(token_id)]
            self._join(token_id - first_id + 1, pair or _single_bytes(tokens[token_id]))
        self._followed = max(self._followed, merges)

    def index_at(self, merges: int) -> int:
        """Which of the steps shows the sentence after this many merges."""
        return bisect_right(self.steps, merges, key=lambda step: step.merges) - 1

    def _join(self, number: int, parts: Sequence[bytes]) -> None:
        """Make one token wherever `parts` stand side by side within a word."""
        old, whole = self.steps[-1].tokens, b"".join(parts)
        new: list[bytes] = []
        index = offset = 0
        while index < len(old):
            is_match = old[index : index + len(parts)] == tuple(parts)
            joins = is_match and self._edges.isdisjoint(range(offset + 1, offset + len(whole)))
            new.append(whole if joins else old[index])
            index += len(parts) if joins else 1
            offset += len(new[-1])
        if len(new) < len(old):
            self.steps.append(Step(number, tuple(new), whole))


def _single_bytes(data: bytes) -> list[bytes]:
    """Split a character into the bytes that spelled it before an extension gave it a token."""
    return [bytes([byte]) for byte in data]


def choose_sentence(documents: Iterable[str]) -> str:
    """A short sentence that is typical of the documents, or "" if they have no letters."""
    documents = list(documents)
    letters = [char for text in documents for char in text if char.isalpha()]
    wants_ascii = sum(map(str.isascii, letters)) * 3 >= len(letters) * 2

    def merit(candidate: tuple[str, bool]) -> float:
        sentence, is_whole = candidate
        typical = {word for word in sentence.split() if word.isascii() == wants_ascii}
        length = sum(char.isalpha() for word in typical for char in word)
        looks_whole = is_whole and not sentence[0].islower() and sentence[-1] in ".!?।。"
        return (length + 0.01) * length / len(sentence) * (1 + looks_whole)

    best = max(_candidates(documents), key=merit, default=("", False))[0]
    return best if any(map(str.isalpha, best)) else ""


def _candidates(documents: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Yield each sentence, cut to fit a few rows of the screen, and whether it is uncut."""
    for text in documents:
        for sentence in filter(None, map(str.strip, _SENTENCE_END.split(text))):
            head = sentence[:_MOST_CHARS]
            cells = (1 if c.isascii() else _CELLS_PER_ESCAPE * len(c.encode()) for c in head)
            head = head[: bisect_right(list(accumulate(cells)), _MOST_CELLS)]
            if head != sentence:
                head = head.rpartition(" ")[0].rstrip() or head
            yield head, head == sentence
