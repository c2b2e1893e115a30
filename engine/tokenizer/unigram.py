"""Encodes with the `sentencepiece` library, for a Unigram model read from a `.model` file.

Hugging Face's `tokenizers` can run such a model too, but it rounds scores and normalises combining
marks in its own way, so some of its ids differ.
"""

import base64
import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from toktui.engine.base.errors import ToktuiError
from toktui.engine.tokenizer.library import LibraryEncoder, replace_surrogates

INSTALL_HINT = "pip install --upgrade sentencepiece protobuf"


class SentencePieceEncoder(LibraryEncoder):
    """An encoder with the interface of `_core.Encoder`, for a `.model` file given in base64."""

    def __init__(self, model: str, specials: Mapping[str, int]) -> None:
        try:
            from sentencepiece import SentencePieceProcessor
        except ImportError as error:
            raise ToktuiError("sentencepiece is not installed.", f"Run: {INSTALL_HINT}") from error
        try:
            self._library: Any = SentencePieceProcessor(model_proto=base64.b64decode(model))
        except (RuntimeError, ValueError) as error:
            cause = "The SentencePiece model in this tokenizer is damaged."
            raise ToktuiError(cause, "Give the model's own file.") from error
        self._specials = specials
        self._allowed: re.Pattern[str] | None = None

    def allow(self, specials: Sequence[str]) -> Self:
        allowing = copy.copy(self)
        names = map(re.escape, sorted(specials, key=len, reverse=True))
        allowing._allowed = re.compile("|".join(names)) if specials else None
        return allowing

    def encode(self, text: str) -> list[int]:
        if self._allowed:
            return self.encode_with_offsets(text)[0]
        return list(self._library.encode(replace_surrogates(text)))

    def encode_with_offsets(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        ids, offsets, text = [], [], replace_surrogates(text)
        for start, end, special_id in self._divide(text):
            if special_id is not None:
                ids.append(special_id)
                offsets.append((start, end))
            elif start < end:
                encoded = self._library.encode(text[start:end], out_type="offset_mapping")
                ids += encoded["ids"]
                offsets += [(start + first, start + last) for first, last in encoded["offsets"]]
        return ids, offsets

    def _divide(self, text: str) -> Iterator[tuple[int, int, int | None]]:
        """Split a text at allowed special tokens. Yield (start, end, id), with None for text."""
        done = 0
        for match in self._allowed.finditer(text) if self._allowed else ():
            yield done, match.start(), None
            yield match.start(), match.end(), self._specials[match[0]]
            done = match.end()
        yield done, len(text), None

    def encode_batch(self, texts: Sequence[str], threads: int = 0) -> list[list[int]]:
        if self._allowed or not texts:
            return list(map(self.encode, texts))
        whole = list(map(replace_surrogates, texts))
        return list(self._library.encode(whole, num_threads=threads or 1))

    def decode(self, ids: Sequence[int]) -> bytes:
        """Decode ids, including special tokens, which the library's own method would leave out."""
        library, parts = self._library, []
        size = library.get_piece_size()
        for token_id in ids:
            if not 0 <= token_id < size:
                raise KeyError(token_id)
            piece = library.id_to_piece(token_id)
            is_byte = library.is_byte(token_id)
            parts.append(bytes.fromhex(piece[3:5]) if is_byte else piece.replace("▁", " ").encode())
        has_prefix = library.normalize("a").startswith("▁")
        return b"".join(parts).removeprefix(b" " if has_prefix else b"")
