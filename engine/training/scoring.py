"""Measuring how well a vocabulary compresses text that it was not trained on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.inputs import Input
from toktui.engine.runs.scored_text import read_to_score
from toktui.engine.runs.scoring import Scorer
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Corpus, Limits
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

PROBE_BYTES = 4_000_000


@dataclass(frozen=True)
class SourceScore:
    name: str
    share: float
    bytes_per_token: float
    held_out: bool
    """False if the source has no unseen text, so that it was scored on what it trained on."""


@dataclass(frozen=True)
class Probe:
    """A few megabytes of text on which to measure compression."""

    name: str
    batch: _core.Batch
    held_out: bool = True

    @classmethod
    def of(cls, name: str, corpus: Corpus, context: Context, size: int = PROBE_BYTES) -> Self:
        """The first `size` bytes of a corpus."""
        found = read_to_score(corpus, {}, context, Limits(sample_mb=size / 1e6))
        return cls(name, _core.Batch.from_strings(found.documents))

    @classmethod
    def to_remix(
        cls, source: Input, seen: Seen, size: int, context: Context, *, own_held_out: bool
    ) -> Self:
        """Read a source's unseen held-out text or, if it has none, the text that was counted."""
        held_out = source.corpus.held_out if own_held_out else None
        limits = Limits(sample_mb=size / 1e6)
        if held_out and (found := read_to_score(held_out, {"": seen}, context, limits)).is_unseen:
            return cls(source.name, _core.Batch.from_strings(found.documents))
        return replace(cls.of(source.name, source.corpus, context, size), held_out=False)

    def only(self, documents: list[int]) -> Self:
        return replace(self, batch=self.batch.select(documents))

    def histogram(self, vocabulary: Vocabulary, stop: _core.Stop) -> list[int]:
        """How often each id occurs. Characters that have no token are left out."""
        with self._scorer(vocabulary, stop) as scorer:
            return scorer.uses(self.batch)

    def lengths(self, vocabulary: Vocabulary, stop: _core.Stop) -> Sequence[int]:
        """The number of tokens in each document."""
        with self._scorer(vocabulary, stop) as scorer:
            return scorer.score(self.batch).lengths

    def bytes_per_token(self, vocabulary: Vocabulary, stop: _core.Stop) -> float:
        with self._scorer(vocabulary, stop) as scorer:
            return scorer.score(self.batch).bytes_per_token

    @contextmanager
    def _scorer(self, vocabulary: Vocabulary, stop: _core.Stop) -> Iterator[Scorer]:
        try:
            yield Scorer(vocabulary, stop)
        except _core.TextError as error:
            raise ToktuiError(f"Cannot encode the held-out text of {self.name}: {error}") from None


def score_sources(
    probes: Sequence[Probe], shares: Sequence[float], vocabulary: Vocabulary, stop: _core.Stop
) -> tuple[SourceScore, ...]:
    return tuple(
        SourceScore(probe.name, share, probe.bytes_per_token(vocabulary, stop), probe.held_out)
        for probe, share in zip(probes, shares, strict=True)
    )
