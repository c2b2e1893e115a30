"""Counting a share of a corpus, and adding counts together."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from toktui.engine.base.context import Context
from toktui.engine.sources import (
    Corpus,
    Finding,
    Findings,
    Limits,
    Piece,
    Reader,
    ReadReport,
    usable_threads,
)
from toktui.rustbpe import _core

Block = TypeVar("Block")
Watch = Callable[[Callable[[], ReadReport]], object]
"""Is handed a function that reports on the reading under way."""

GIANT_WORD_BYTES = 100_000


@dataclass(frozen=True)
class Counted:
    """What there is to say of some counting, apart from the counts."""

    read: ReadReport = field(default_factory=ReadReport)
    findings: tuple[Finding, ...] = ()
    giant_word: tuple[int, str] | None = None
    """The bytes and the place of the longest word, if it is suspiciously long."""

    def __add__(self, other: "Counted") -> "Counted":
        giants = filter(None, (self.giant_word, other.giant_word))
        findings = Findings.of(self.findings + other.findings).all()
        return Counted(self.read + other.read, tuple(findings), max(giants, default=None))


def count_share(
    share: Corpus,
    splitter: _core.Splitter,
    counters: Sequence[_core.Counter],
    context: Context,
    limits: Limits,
    threads: int,
    watch: Watch = id,
) -> Counted:
    """Add a share to each counter. Where `splitter` cuts the text, all of them must allow it."""
    giants: list[tuple[int, str]] = []

    def consume(piece: Piece) -> None:
        longest_words = [counter.add(piece.batch, context.stop) for counter in counters]
        size, document = longest_words[0]
        if size >= GIANT_WORD_BYTES and size > max(giants, default=(0,))[0]:
            giants.append((size, piece.locate(document)))

    with Reader(share, splitter, context, limits, threads, allow_empty=True, quiet=True) as reader:
        watch(reader.report)
        read = reader.run(consume)
    return Counted(read, tuple(reader.tally.findings.all()), max(giants, default=None))


def add_blocks(
    counter: _core.Counter,
    blocks: Iterable[Block],
    fetch: Callable[[Block], bytes],
    context: Context,
    threads: int = 0,
) -> None:
    """Fetch and add blocks of records, several at a time."""

    def add(block: Block) -> None:
        context.check()
        counter.add_records(fetch(block), context.stop)

    with ThreadPoolExecutor(usable_threads(threads)) as pool:
        list(pool.map(add, blocks))
