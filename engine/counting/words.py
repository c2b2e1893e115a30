"""`Words`: the hash tables in which the words of batches of documents are counted."""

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
"""The length in bytes of a suspiciously long word, and its place in the sources."""

_GIANT_WORD_BYTES = 100_000


class Words:
    """A word counter for each of the `splits`, which are tokenizers used only to split text.

    The last split must make the longest words, since the text is cut into batches at its word
    boundaries. Each document that is counted is also recorded in `seen`. `word_cap` limits how
    often a word counts within one stretch of a document, called a window. With it, the reader must
    keep each document within one part of the corpus.
    """

    def __init__(
        self,
        splits: Sequence[Vocabulary],
        seen: Seen,
        context: Context,
        threads: int,
        word_cap: int,
    ) -> None:
        self.seen = seen
        self.splits = tuple(splits)
        self.widest = splits[-1].splitter
        self.word_cap = word_cap
        self.counters = [
            _core.Counter(each.splitter, usable_threads(threads), word_cap=word_cap)
            for each in splits
        ]
        self.giant_word: GiantWord | None = None
        self._stop = context.stop
        self._lock = threading.Lock()
        self._lead_ins: dict[int, list[_core.LeadIn | None]] = {}
        """For each file whose last batch ended inside a document, the lead-ins of its next batch.

        A lead-in tells a counter with a word cap which words the unfinished window has already had.
        """

    def add(self, located: LocatedBatch) -> None:
        (first, lead_in), *others = zip(self.counters, self._pass_lead_ins(located), strict=True)
        size, document = first.add(located.batch, self._stop, self.seen.documents, lead_in)
        for counter, lead_in in others:
            counter.add(located.batch, self._stop, lead_in=lead_in)
        if size >= max(_GIANT_WORD_BYTES, self.giant_word[0] + 1 if self.giant_word else 0):
            self.note_giant((size, located.locate(document)))

    def note_giant(self, word: GiantWord | None) -> None:
        with self._lock:
            self.giant_word = max(filter(None, (self.giant_word, word)), default=None)

    def flush(self) -> None:
        for counter in self.counters:
            counter.flush()

    def _pass_lead_ins(self, located: LocatedBatch) -> list[_core.LeadIn | None]:
        """Return each counter's lead-in for this batch, and store those for the next batch."""
        batch = located.batch
        lead_ins: list[_core.LeadIn | None] = [None] * len(self.counters)
        if not self.word_cap:
            return lead_ins
        if not (batch.continues or batch.unfinished):
            located.skip_turn()
            return lead_ins
        file = id(located.place(0).file)  # a file that is given twice is read twice, side by side
        with located.turn():
            lead_ins = self._lead_ins.pop(file, lead_ins)
            if batch.unfinished:
                pairs = zip(self.counters, lead_ins, strict=True)
                self._lead_ins[file] = [each.next_lead_in(own, batch) for each, own in pairs]
        return lead_ins


def add_blocks(
    counter: _core.Counter,
    blocks: Iterable[Block],
    fetch: Callable[[Block], bytes],
    context: Context,
    threads: int = 0,
) -> None:
    """Add blocks of serialised word counts to `counter`, on several threads. `fetch` reads one."""
    from concurrent.futures import ThreadPoolExecutor

    def add(block: Block) -> None:
        context.check()
        counter.add_records(fetch(block), context.stop)

    with ThreadPoolExecutor(usable_threads(threads)) as pool:
        list(pool.map(add, blocks))
