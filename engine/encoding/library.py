"""Encodes batches with the `tokenizers` library, for the models that the core does not run."""

from toktui.engine.encoding.index import pack
from toktui.engine.encoding.layout import Width
from toktui.engine.encoding.options import Delimiter
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core


class LibraryCorpusEncoder:
    """Stands in for `_core.CorpusEncoder`. A delimiter goes before or after each document."""

    def __init__(self, vocabulary: Vocabulary, delimiter: Delimiter | None) -> None:
        self._encoder, self._delimiter = vocabulary.encoder, delimiter

    def encode_documents(
        self, batch: _core.Batch, width: Width, stop: _core.Stop
    ) -> tuple[bytes, int, bytes]:
        """Such a model's splitter never cuts a document, so each one in a batch is whole."""
        documents = self._encoder.encode_batch(batch.texts())
        if delimiter := self._delimiter:
            for ids in documents:
                ids.insert(0 if delimiter.position == "before" else len(ids), delimiter.id)
        packed = b"".join(pack("H" if width == 2 else "I", ids) for ids in documents)
        return packed, 0, pack("Q", [len(ids) for ids in documents])
