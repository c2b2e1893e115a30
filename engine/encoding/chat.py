"""`encode --chat`: turns batches of conversations into ids and loss masks.

It also counts the conversations that are cut, dropped or skipped.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, groupby

from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.chat.encoder import ChatEncoder, ChatIds
from toktui.engine.chat.request import Refusal
from toktui.engine.encoding.chat_summary import ChatTally, Passage
from toktui.engine.encoding.encoder import Encoding, IdBatch, Sink
from toktui.engine.encoding.options import ChatSettings
from toktui.engine.passes.reading import Consume
from toktui.engine.sources import LocatedBatch
from toktui.rustbpe import _core

_EXAMPLE_PASSAGES = 5
_EXAMPLE_CHARACTERS = 240


@dataclass
class _Outcome:
    """The encoded conversations of one batch, and the counts of those that were cut or left out."""

    kept: list[ChatIds]
    tally: ChatTally
    refused: tuple[int, Refusal] | None = None
    """A refused row's index and reason: the row that stops the job, or else the first skipped."""


class ChatBatchEncoder:
    """Encodes batches of conversations. Each thread runs the template in a separate process."""

    def __init__(self, encoding: Encoding, settings: ChatSettings, stop: _core.Stop) -> None:
        self._encoding, self._settings, self._stop = encoding, settings, stop
        self._encoder = ChatEncoder(encoding.vocabulary, settings.template)

    def into(self, sink: Sink) -> Consume:
        has_named_one = False

        def consume(located: LocatedBatch) -> None:
            nonlocal has_named_one
            outcome = self._encode(located.batch)
            batch = self._as_batch(outcome)
            with located.turn():  # so that the first bad row is the one that is named
                if outcome.refused:
                    row, refusal = outcome.refused
                    if self._is_fatal(refusal):
                        raise _explain(refusal, located.locate(row))
                    if not has_named_one:  # finding a line's number reads the file again
                        outcome.tally.first_skipped = f"{located.locate(row)}: {refusal.cause}"
                        has_named_one = True
                write = sink(batch)
            if write:
                write()

        return consume

    def _is_fatal(self, refusal: Refusal) -> bool:
        return refusal.is_of_template or not self._settings.skips_bad_rows

    def _encode(self, batch: _core.Batch) -> _Outcome:
        outcome, limit = _Outcome([], tally := ChatTally()), self._settings.max_tokens
        notes: Counter[str] = Counter()
        width, column = self._encoding.width, self._settings.column
        for row, result in enumerate(self._encoder.encode_rows(batch.texts(), width, column)):
            if self._stop.is_set():
                raise Cancelled
            if isinstance(result, Refusal):
                if self._is_fatal(result):
                    return _Outcome([], tally, (row, result))
                outcome.refused = outcome.refused or (row, result)
                tally.skipped += 1
                continue
            if 0 < limit < len(result.mask):
                if not self._settings.cuts:
                    tally.too_long += 1
                    continue
                ids = result.ids[: limit * width]
                result = ChatIds(ids, result.mask[:limit], result.notes)
                tally.cut += 1
            if result.notes:
                notes.update(result.notes)
            outcome.kept.append(result)
        tally.notes = dict(notes)
        return outcome

    def _as_batch(self, outcome: _Outcome) -> IdBatch:
        kept, tally = outcome.kept, outcome.tally
        mask = b"".join(each.mask for each in kept)
        ends = list(accumulate(len(each.mask) for each in kept))
        learning = [each for each in kept if 1 in each.mask]
        tally.learned_tokens, tally.nothing_to_learn = mask.count(1), len(kept) - len(learning)
        tally.lengths = dict(Counter(str(len(each.mask)) for each in kept))
        tally.example = self._passages((learning or kept)[0]) if kept else []
        return IdBatch(b"".join(each.ids for each in kept), len(mask), ends, 0, mask, tally)

    def _passages(self, encoded: ChatIds) -> list[Passage]:
        """Decode a conversation's start as an example, divided where the mask changes.

        The middle of each long passage is left out.
        """
        passages: list[Passage] = []
        pairs = zip(encoded.id_list(), encoded.mask, strict=True)
        for learned, run in groupby(pairs, key=lambda pair: pair[1]):
            if len(passages) == _EXAMPLE_PASSAGES:
                return [*passages, Passage(" …", learned=False)]
            decoded = self._encoding.vocabulary.encoder.decode([token for token, _ in run])
            text, half = decoded.decode(errors="replace"), _EXAMPLE_CHARACTERS // 2
            if len(text) > _EXAMPLE_CHARACTERS:
                text = f"{text[:half]} … {text[-half:]}"
            passages.append(Passage(text, bool(learned)))
        return passages


def _explain(refusal: Refusal, place: str) -> ToktuiError:
    if refusal.is_of_template:
        return ToktuiError(refusal.cause, refusal.remedy)
    remedy = f"{refusal.remedy} --on-error skip leaves such rows out."
    return ToktuiError(f"{place}: {refusal.cause}", remedy.strip())
