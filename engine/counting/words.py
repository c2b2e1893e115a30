"""The tables that batches are counted into."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from toktui.engine.base.context import Context
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import LocatedBatch, usable_threads
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

Block = TypeVar("Block")
GiantWord = tuple[int, str]
"""The bytes and the place of a suspiciously long word."""

_GIANT_WORD_BYTES = 100_000


class Words:
    """A counter for each of the `splits`: tokenizers of which only the splitter is used.

    The last split must have the widest words, since the text is cut into batches by it. Each
    document that is counted is also recorded in `seen`.
    """

    def __init__(
        self, splits: Sequence[Vocabulary], seen: Seen, context: Context, threads: int
    ) -> None:
        self.seen = seen
        self.splits = tuple(splits)
        self.widest = splits[-1].splitter
        self.counters = [_core.Counter(each.splitter, usable_threads(threads)) for each in splits]
        self.giant_word: GiantWord | None = None
        self._stop = context.stop
        self._lock = threading.Lock()

    def add(self, located: LocatedBatch) -> None:
        first, *others = self.counters
        size, document = first.add(located.batch, self._stop, self.seen.documents)
        for counter in others:
            counter.add(located.batch, self._stop)
        if size >= max(_GIANT_WORD_BYTES, self.giant_word[0] + 1 if self.giant_word else 0):
            self.note_giant((size, located.locate(document)))

    def note_giant(self, word: GiantWord | None) -> None:
        with self._lock:
            self.giant_word = max(filter(None, (self.giant_word, word)), default=None)

    def flush(self) -> None:
        for counter in self.counters:
            counter.flush()


def add_blocks(
    counter: _core.Counter,
    blocks: Iterable[Block],
    fetch: Callable[[Block], bytes],
    context: Context,
    threads: int = 0,
) -> None:
    """Fetch and add blocks of records, several at a time."""
    from concurrent.futures import ThreadPoolExecutor

    def add(block: Block) -> None:
        context.check()
        counter.add_records(fetch(block), context.stop)

    with ThreadPoolExecutor(usable_threads(threads)) as pool:
        list(pool.map(add, blocks))
