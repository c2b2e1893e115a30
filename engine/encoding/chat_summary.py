"""The statistics of `encode --chat`: its running counts, and the final summary.

A token is learned if its mask is 1, so that a model is trained on it.
"""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate
from math import ceil

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import plural


@dataclass(frozen=True)
class Passage:
    """A stretch of a conversation in which either every token is learned, or none is."""

    text: str
    learned: bool


@dataclass(frozen=True)
class Lengths:
    """The spread of the conversations' lengths, in tokens."""

    shortest: int
    median: int
    p90: int
    p99: int
    longest: int


@dataclass(frozen=True, kw_only=True)
class ChatSummary:
    conversations: int
    """How many conversations were written."""
    learned_tokens: int
    lengths: Lengths
    too_long: int
    """How many conversations were dropped for having more than `--max-tokens`."""
    cut: int
    skipped: int
    """How many bad rows were skipped under `--on-error skip`."""
    nothing_to_learn: int
    """How many conversations were written with a mask that is all zeros."""
    notes: dict[str, int]
    """How many conversations each of `chat.request.NOTES` applies to."""
    example: tuple[Passage, ...] = field(default=(), compare=False)
    """The start of one conversation, to show the user. The manifest does not store it."""


@dataclass
class ChatTally:
    """The counts of a batch, or of all batches so far. A checkpoint stores it."""

    learned_tokens: int = 0
    too_long: int = 0
    cut: int = 0
    skipped: int = 0
    nothing_to_learn: int = 0
    notes: dict[str, int] = field(default_factory=dict)
    lengths: dict[str, int] = field(default_factory=dict)
    """How many conversations have each length in tokens. The lengths are strings, for JSON."""
    first_skipped: str = ""
    example: list[Passage] = field(default_factory=list)

    @property
    def conversations(self) -> int:
        return sum(self.lengths.values())

    def add(self, later: "ChatTally") -> None:
        if not self.learned_tokens and (later.learned_tokens or not self.example):
            self.example = later.example
        for name in ("learned_tokens", "too_long", "cut", "skipped", "nothing_to_learn"):
            setattr(self, name, getattr(self, name) + getattr(later, name))
        self.notes = dict(Counter(self.notes) + Counter(later.notes))
        for length, count in later.lengths.items():
            self.lengths[length] = self.lengths.get(length, 0) + count
        self.first_skipped = self.first_skipped or later.first_skipped

    def summary(self, malformed: int) -> ChatSummary:
        """Summarise the counts. `malformed` is how many rows the reader could not parse."""
        lengths = sorted(map(int, self.lengths)) or [0]
        totals = list(accumulate(self.lengths.get(str(length), 0) for length in lengths))
        ranks = (ceil(share * totals[-1]) for share in (0, 0.5, 0.9, 0.99, 1))
        return ChatSummary(
            conversations=totals[-1],
            learned_tokens=self.learned_tokens,
            lengths=Lengths(*(lengths[bisect_left(totals, rank)] for rank in ranks)),
            too_long=self.too_long,
            cut=self.cut,
            skipped=self.skipped + malformed,
            nothing_to_learn=self.nothing_to_learn,
            notes=dict(sorted(self.notes.items())),
            example=tuple(self.example),
        )

    def remark(self, context: Context, *, is_training: bool) -> None:
        """Raise if no training conversation is left, and warn of skipped rows or an empty mask."""
        if is_training and not self.lengths:
            if self.too_long:
                cause = "Every conversation is longer than --max-tokens."
                raise ToktuiError(cause, "Raise it, or pass --too-long cut.")
            raise ToktuiError(f"No row could be encoded. The first: {self.first_skipped}")
        if self.skipped:
            context.warn(f"Skipped {plural(self.skipped, 'row')}. The first: {self.first_skipped}")
        if self.lengths and not self.learned_tokens:
            context.warn("The mask is all zeros, so a model would learn nothing from it.")
