"""Encodes batches with the `tokenizers` library, for the models that the core does not run."""

from toktui.engine.base.errors import Cancelled
from toktui.engine.encoding.index import pack
from toktui.engine.encoding.layout import Width
from toktui.engine.encoding.options import Delimiter, DelimiterPair
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_DOCUMENTS_AT_ONCE = 128  # the library cannot be stopped, and takes seconds over a whole batch


class LibraryCorpusEncoder:
    """Stands in for `_core.CorpusEncoder`. A delimiter can go on either side of a document."""

    def __init__(self, vocabulary: Vocabulary, delimiter: Delimiter | None) -> None:
        self._encoder, self._delimiter = vocabulary.encoder, delimiter

    def encode_documents(
        self, batch: _core.Batch, width: Width, stop: _core.Stop
    ) -> tuple[bytes, int, bytes]:
        """Such a model's splitter never cuts a document, so each one in a batch is whole."""
        texts, documents = batch.texts(), []
        for first in range(0, len(texts), _DOCUMENTS_AT_ONCE):
            if stop.is_set():
                raise Cancelled
            documents += self._encoder.encode_batch(texts[first : first + _DOCUMENTS_AT_ONCE])
        if delimiter := self._delimiter:
            for ids in documents:
                ids.insert(len(ids) if delimiter.position == "after" else 0, delimiter.id)
                if isinstance(delimiter, DelimiterPair):
                    ids.append(delimiter.end_id)
        packed = b"".join(pack("H" if width == 2 else "I", ids) for ids in documents)
        return packed, 0, pack("Q", [len(ids) for ids in documents])
