"""Measuring how well a vocabulary compresses text that it was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.inputs import Input
from toktui.engine.sources import read_texts
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

PROBE_BYTES = 4_000_000
_CACHE_BYTES = 8 << 20


@dataclass(frozen=True)
class SourceScore:
    name: str
    share: float
    bytes_per_token: float
    held_out: bool
    """False if the source has no held-out text, so that it was scored on what it trained on."""


@dataclass(frozen=True)
class Probe:
    """A few megabytes to score on."""

    name: str
    batch: _core.Batch
    held_out: bool = True

    @classmethod
    def of(cls, source: Input, context: Context, *, own_held_out: bool) -> Self:
        held_out = source.corpus.held_out if own_held_out else None
        texts = read_texts(held_out or source.corpus, context, max_bytes=PROBE_BYTES)
        return cls(source.name, _core.Batch.from_strings(texts), held_out is not None)

    def histogram(self, vocabulary: Vocabulary, stop: _core.Stop) -> list[int]:
        """How often each id occurs. Characters that have no token are left out."""
        encoder = _core.CorpusEncoder(
            vocabulary.encoder, skip_unknown=True, cache_bytes=_CACHE_BYTES
        )
        try:
            return encoder.histogram(self.batch, stop)
        except _core.TextError as error:
            raise ToktuiError(f"Cannot encode the held-out text of {self.name}: {error}") from None

    def bytes_per_token(self, vocabulary: Vocabulary, stop: _core.Stop) -> float:
        return self.batch.text_bytes / max(sum(self.histogram(vocabulary, stop)), 1)


def score_sources(
    probes: Sequence[Probe], shares: Sequence[float], vocabulary: Vocabulary, stop: _core.Stop
) -> tuple[SourceScore, ...]:
    return tuple(
        SourceScore(probe.name, share, probe.bytes_per_token(vocabulary, stop), probe.held_out)
        for probe, share in zip(probes, shares, strict=True)
    )
