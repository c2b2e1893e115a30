"""Turns batches of text into ids. It knows nothing of files, so it can run on any machine."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from toktui.engine.base.errors import UsageError
from toktui.engine.encoding.chat_summary import ChatTally
from toktui.engine.encoding.layout import Width
from toktui.engine.encoding.options import ChatSettings, Delimiter, DelimiterPair
from toktui.engine.passes.reading import Consume
from toktui.engine.sources import Corpus, Limits, LocatedBatch
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core


class IdBatch(NamedTuple):
    """The ids of one batch of documents."""

    ids: bytes
    tokens: int
    ends: Sequence[int]
    """Where each document ends, as a count of ids. Filled only for an index or for chats."""
    dropped: int
    """How many characters were left out because the tokenizer has no token for them."""
    mask: bytes = b""
    """The loss mask of conversations: a byte for each id, which is 1 if it is trained on."""
    chat: ChatTally | None = None


Sink = Callable[[IdBatch], Callable[[], object] | None]
"""A function that receives the ids of each batch.

It is called for one batch at a time, in reading order, so it must be quick. It may return a
function that does its slow work, such as writing. Many threads run those at once, in any order.
"""


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """The tokenizer and the options that decide the ids, in a form that Ray can send."""

    vocabulary: Vocabulary
    delimiter: Delimiter | None
    width: Width
    skip_unknown: bool
    limits: Limits
    indexed: bool
    """Whether the sink needs to know where documents end."""
    chat: ChatSettings | None = None


class BatchEncoder:
    """Encodes batches on any number of threads, which share its cache of words."""

    def __init__(self, encoding: Encoding, stop: _core.Stop) -> None:
        self.encoding, self._stop = encoding, stop
        delimiter = encoding.delimiter
        self._encoder = encoding.vocabulary.corpus_encoder(
            delimiter=delimiter.id if delimiter else None,
            position=delimiter.position if delimiter else "before",
            end_delimiter=delimiter.end_id if isinstance(delimiter, DelimiterPair) else None,
            skip_unknown=encoding.skip_unknown,
        )

    def encode(self, batch: _core.Batch) -> IdBatch:
        width = self.encoding.width
        ids, dropped, lengths = self._encoder.encode_documents(batch, width, self._stop)
        ended = len(batch) - batch.unfinished if self.encoding.indexed else 0
        ends = list(accumulate(struct.unpack_from(f"<{ended}Q", lengths)))
        return IdBatch(ids, len(ids) // width, ends, dropped)

    def into(self, sink: Sink, corpus: Corpus) -> Consume:
        """Return a function that encodes a batch of `corpus` and gives the ids to `sink`.

        The batches must be numbered in reading order, since they take turns to call `sink`.
        """
        if self.encoding.chat:
            from toktui.engine.encoding.chat import ChatBatchEncoder  # it is slow to import

            return ChatBatchEncoder(self.encoding, self.encoding.chat, self._stop).into(sink)
        delimiter = self.encoding.delimiter
        must_check = delimiter and delimiter.position == "separator" and not corpus.rereadable
        is_open = False  # the last document has ended, and no separator has followed it

        def consume(located: LocatedBatch) -> None:
            nonlocal is_open
            batch = located.batch
            encoded = self.encode(batch)
            with located.turn():
                if must_check and len(batch):
                    _refuse_unmarked(located, follows_open=is_open)
                    is_open = len(batch) > batch.separators + batch.unfinished
                write = sink(encoded)
            if write:
                write()

        return consume


def _refuse_unmarked(located: LocatedBatch, *, follows_open: bool) -> None:
    """Raise if two documents follow each other with no separator text between them.

    When delimiter tokens only replace separators, nothing would mark that boundary. It can happen
    with a pipe, which is assumed to be plain text but may turn out to hold rows or an archive.
    """
    if follows_open or len(located.batch) > 1 + located.batch.separators:
        cause = f"No separator divides the documents near {located.locate(0)}."
        remedy = "Pass --delimiter-position before to mark every document."
        raise UsageError(cause, remedy, "delimiter_position")
