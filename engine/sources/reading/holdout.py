"""Applies --holdout: keeps either the documents that it holds out, or all the others."""

from dataclasses import replace
from itertools import compress

from toktui.engine.sources.kinds.tasks import TaskResult
from toktui.rustbpe import _core

UNCUT_HEAD = 2 * _core.Batch.DECIDING_BYTES
"""How many bytes at the start of a document must lie in one batch.

A hash of that start decides whether the document is held out. This is twice the length that is
hashed, because dropping invalid bytes may shorten the text.
"""

_NEGATED = bytes.maketrans(b"\0\1", b"\1\0")


class Holdout:
    def __init__(self, fraction: float, *, keep_held_out: bool) -> None:
        self._fraction, self._keep_held_out = fraction, keep_held_out
        self._unfinished: dict[int, int] = {}
        """For each file whose last batch ended inside a document, 1 if that one is held out."""
        self.documents = 0
        """How many documents have been held out so far."""

    def mark(self, result: TaskResult) -> TaskResult:
        """Mark which documents are held out, by their hashes. Results may come in any order."""
        batch = result.deciding or result.batch
        return replace(result, held_out=batch.held_out(self._fraction)) if batch else result

    def apply(self, result: TaskResult) -> TaskResult:
        """Keep only the held-out documents of a marked result, or only the others.

        The results of one file must come in reading order.
        """
        batch, held_out = result.batch, result.held_out
        if not batch or held_out is None:
            return result
        file = id(result.place(0).file)  # a file that is given twice is read twice, side by side
        if batch.continues:
            held_out = bytes([self._unfinished.pop(file)]) + held_out[1:]
        if batch.unfinished:
            self._unfinished[file] = held_out[-1]
        self.documents += held_out.count(1, batch.continues)
        wanted = held_out if self._keep_held_out else held_out.translate(_NEGATED)
        kept = list(compress(range(len(batch)), wanted))
        return replace(
            result,
            batch=batch.select(kept),
            place=lambda document: result.place(kept[document]),
            held_out=None,
        )
