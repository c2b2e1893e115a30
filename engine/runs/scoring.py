"""Counting the tokens that a tokenizer needs for some documents.

Every figure on held-out text comes from here: in `eval`, `compare`, `train`, `tune`, `prune` and
the app. `scored_text` chooses the documents.
"""

import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from toktui.engine.base.errors import Cancelled
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_CACHE_BYTES = 16 << 20
_LIBRARY_CHARS = 1 << 20
_MOST_PLACEHOLDERS = 0.01


@dataclass(frozen=True)
class Score:
    """The token counts of some documents with one tokenizer. It does not keep the tokenizer."""

    text_bytes: int
    lengths: Sequence[int]
    """The number of tokens in each document, for bootstrapping confidence intervals."""
    unknown: int = 0
    """How many characters were left out, because no token spells them."""
    is_lossy: bool | None = None
    """Whether the tokens decode to another text. None if that was not checked."""
    ids: bytes = field(default=b"", repr=False)
    """The documents' ids, in four bytes each, if they were asked for."""
    placeholders: int = 0
    """How many of the tokens are a model's `[UNK]`, which stands for any unknown text."""

    @cached_property
    def tokens(self) -> int:
        return sum(self.lengths)

    @property
    def bytes_per_token(self) -> float:
        return self.text_bytes / max(self.tokens, 1)

    @property
    def is_comparable(self) -> bool:
        """Whether the tokens cover the text. Dropped text would look like better compression."""
        return not self.unknown and self.placeholders <= _MOST_PLACEHOLDERS * self.tokens


class Scorer:
    """Scores batches with one tokenizer, from any number of threads.

    Its methods raise `_core.TextError` for text that the tokenizer's pattern does not match.
    """

    def __init__(self, vocabulary: Vocabulary, stop: _core.Stop) -> None:
        self._vocabulary = vocabulary
        self._stop = stop
        self._encoder = (
            _core.CorpusEncoder(vocabulary.encoder, skip_unknown=True, cache_bytes=_CACHE_BYTES)
            if vocabulary.model.is_bpe
            else None
        )
        self._unknown_id = vocabulary.model.unknown_id

    def score(
        self, batch: _core.Batch, *, check_decoding: bool = False, keep_ids: bool = False
    ) -> Score:
        if self._encoder is None:
            return self._score_in_library(batch, check_decoding, keep_ids)
        ids, unknown, packed_lengths = self._encoder.encode_documents(batch, 4, self._stop)
        lengths = array("Q", packed_lengths)
        is_lossy = self._is_lossy(batch, ids, lengths) if check_decoding else None
        placeholders = 0 if self._unknown_id is None else array("I", ids).count(self._unknown_id)
        kept = ids if keep_ids else b""
        return Score(batch.text_bytes, lengths, unknown, is_lossy, kept, placeholders)

    def uses(self, batch: _core.Batch) -> list[int]:
        """How often each id occurs in the documents."""
        if self._encoder is not None:
            return self._encoder.histogram(batch, self._stop)
        uses = Counter(i for text in batch.texts() for _, ids in self._pieces(text) for i in ids)
        return [uses[token_id] for token_id in range(self._vocabulary.size)]

    def _is_lossy(self, batch: _core.Batch, ids: bytes, lengths: Sequence[int]) -> bool:
        vocabulary, start = self._vocabulary, 0
        for text, length in zip(batch.texts(), lengths, strict=True):
            decoded = vocabulary.encoder.decode_array(ids[start : start + 4 * length], 4)
            if not _is_same_text(vocabulary.without_prefix(decoded), text):
                return True
            start += 4 * length
        return False

    def _score_in_library(self, batch: _core.Batch, check_decoding: bool, keep_ids: bool) -> Score:
        """Score a Unigram or WordPiece model, which Hugging Face's `tokenizers` runs."""
        lengths, is_lossy = [0] * len(batch), False
        kept, placeholders = array("I"), 0
        for document, text in enumerate(batch.texts()):
            for piece, ids in self._pieces(text):
                lengths[document] += len(ids)
                kept.extend(ids if keep_ids else ())
                placeholders += 0 if self._unknown_id is None else ids.count(self._unknown_id)
                if check_decoding and not is_lossy:
                    is_lossy = not _is_same_text(self._vocabulary.encoder.decode(ids), piece)
        checked = is_lossy if check_decoding else None
        return Score(batch.text_bytes, lengths, 0, checked, kept.tobytes(), placeholders)

    def _pieces(self, text: str) -> Iterator[tuple[str, list[int]]]:
        """Encode a text in pieces of whole lines, to limit the memory that the library uses."""
        start = 0
        while start < len(text):
            if self._stop.is_set():
                raise Cancelled
            end = text.find("\n", start + _LIBRARY_CHARS) + 1 or len(text)
            yield text[start:end], self._vocabulary.encoder.encode(text[start:end])
            start = end


def _is_same_text(decoded: bytes, text: str) -> bool:
    """Compare in NFC, so that an accent may be part of its letter or follow it."""
    if decoded == text.encode():
        return True
    ours = decoded.decode(errors="surrogateescape")
    return unicodedata.normalize("NFC", ours) == unicodedata.normalize("NFC", text)
