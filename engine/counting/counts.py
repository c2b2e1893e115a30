"""The result of counting: each input's words, and what was read to find them.

An input is one source of a mixture, or else all the sources together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toktui.engine.counting.inputs import Input
from toktui.engine.counting.mixture import Weights
from toktui.engine.counting.words import GiantWord
from toktui.engine.runs.run import SourceReport
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import ReadReport
from toktui.rustbpe import _core


class LeftOut(NamedTuple):
    """The words that --forbid took out of one input's counts."""

    occurrences: int = 0
    text_bytes: int = 0


@dataclass(frozen=True)
class Counts:
    """The word counts of a recipe's inputs. Each tuple has one entry for each input."""

    inputs: tuple[Input, ...]
    reports: tuple[ReadReport, ...]
    counters: list[list[_core.Counter]]
    """For each way of splitting the text into words, a counter for each input."""
    distinct_words: int
    left_out: tuple[LeftOut, ...]
    seen: Seen
    """A record of the documents that were counted, and of those that trained a base tokenizer."""
    giant_words: tuple[GiantWord | None, ...]

    def weights(self, shares: Sequence[float]) -> Weights:
        sizes = zip(self.reports, self.left_out, strict=True)
        kept = [max(read.text_bytes - gone.text_bytes, 1) for read, gone in sizes]
        return Weights.for_shares(kept, shares)

    def source_reports(self, weights: Weights) -> tuple[SourceReport, ...]:
        rows = zip(
            self.inputs, self.reports, self.left_out, weights.shares, weights.scales, strict=True
        )
        return tuple(
            SourceReport(
                name=source.name,
                files=read.files,
                documents=read.documents,
                chars=read.chars,
                text_bytes=read.text_bytes,
                cropped_documents=read.cropped_documents,
                cropped_chars=read.cropped_chars,
                skipped_files=read.skipped_files,
                skipped_documents=read.nulls + read.malformed,
                repaired=read.repaired,
                limited=read.limited,
                share=share,
                scale=scale,
                forbidden_words=gone.occurrences,
                forbidden_bytes=gone.text_bytes,
            )
            for source, read, gone, share, scale in rows
        )
