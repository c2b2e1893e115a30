"""Wraps Hugging Face's `tokenizers` library, in version 0.2x or 1.x.

It runs the models that toktui's Rust core does not: Unigram, WordPiece and WordLevel. Exports are
also verified with it.
"""

import json
import re
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.rustbpe import _core

INSTALL_HINT = "pip install tokenizers"

_SURROGATE = re.compile("[\ud800-\udfff]")
_DOCUMENTS_AT_ONCE = 128  # few, because a call to the library cannot be cancelled
_ID_CODES = {2: "H", 4: "I"}


def library() -> Any:
    try:
        import tokenizers
    except ImportError as error:
        cause = "Hugging Face's tokenizers is not installed."
        raise ToktuiError(cause, f"Run: {INSTALL_HINT}") from error
    return tokenizers


def replace_surrogates(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


class Engine:
    """A `tokenizer.json` loaded in the library.

    It adds no special tokens, never pads or truncates, and encodes the text of a special token as
    ordinary text.
    """

    def __init__(self, tokenizer_json: str) -> None:
        self.tokenizer_json = tokenizer_json
        tokenizer = library().Tokenizer.from_str(tokenizer_json)
        self._options = {"add_special_tokens": False}
        if hasattr(tokenizer, "compile"):
            tokenizer.padding = tokenizer.truncation = None
            self._options["encode_special_tokens"] = True
            self.tokenizer = tokenizer.compile()
            self.added = self.tokenizer.added_tokens
        else:
            tokenizer.no_padding()
            tokenizer.no_truncation()
            tokenizer.encode_special_tokens = True
            self.tokenizer = tokenizer
            self.added = tokenizer.get_added_tokens_decoder()
        self.specials: dict[str, int] = {
            token.content: token_id for token_id, token in self.added.items() if token.special
        }

    def __reduce__(self) -> tuple[type["Engine"], tuple[str]]:
        return Engine, (self.tokenizer_json,)

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, **self._options).ids)

    def encode_with_specials(self, text: str) -> list[int]:
        """Encode a text, and add the tokens that the post-processor puts around it."""
        return list(self.tokenizer.encode(text, **self._options | {"add_special_tokens": True}).ids)

    def encode_with_offsets(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        encoded = self.tokenizer.encode(text, **self._options)
        if not hasattr(encoded, "offsets"):
            cause = "This version of tokenizers gives no offsets."
            raise ToktuiError(cause, "Run: pip install 'tokenizers<1'")
        return list(encoded.ids), list(encoded.offsets)

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        return [each.ids for each in self.tokenizer.encode_batch(list(texts), **self._options)]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(ids), skip_special_tokens=False))


class LibraryEncoder:
    """An encoder with the interface of `_core.Encoder`, for a model that the library runs."""

    def __init__(self, tokenizer_json: str, ids: Iterable[int]) -> None:
        self._engine = Engine(tokenizer_json)
        self._ids = frozenset(ids)
        self._without: dict[str, Engine] = {}

    def allow(self, specials: Sequence[str]) -> "LibraryEncoder":
        """An encoder for which the text of each of `specials` is that token.

        The library matches either all special tokens or none, but it always matches other added
        tokens. So these are marked as not special.
        """
        document = json.loads(self._engine.tokenizer_json)
        for token in document.get("added_tokens") or ():
            if token["content"] in specials:
                token["special"] = False
        return LibraryEncoder(json.dumps(document), self._ids)

    def encode(self, text: str) -> list[int]:
        return self._engine.encode(replace_surrogates(text))

    def encode_to_buffer(self, text: str) -> bytearray:
        ids = self.encode(text)
        return bytearray(struct.pack(f"<{len(ids)}I", *ids))

    def encode_with_offsets(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        return self._engine.encode_with_offsets(replace_surrogates(text))

    def encode_masked(
        self,
        texts: Sequence[tuple[str, Sequence[tuple[int, int]], str | None]],
        width: Literal[2, 4],
    ) -> list[tuple[bytes, bytes]]:
        results = []
        for text, learned, escape in texts:
            engine = self._engine_without(escape) if escape else self._engine
            ids, offsets = engine.encode_with_offsets(text)
            mask = bytes(any(a < end and start < b for a, b in learned) for start, end in offsets)
            results.append((_pack(_ID_CODES[width], ids), mask))
        return results

    def _engine_without(self, escape: str) -> Engine:
        """An engine that deletes the text `escape`, but only after it has found the added tokens.

        So `escape` inside the text of an added token keeps that token from being matched.
        """
        if escape not in self._without:
            document = json.loads(self._engine.tokenizer_json)
            removal = {"type": "Replace", "pattern": {"String": escape}, "content": ""}
            steps = [removal, *filter(None, [document.get("normalizer")])]
            document["normalizer"] = {"type": "Sequence", "normalizers": steps}
            for token in document.get("added_tokens") or ():
                token["normalized"] = False
            self._without[escape] = Engine(json.dumps(document))
        return self._without[escape]

    def encode_batch(self, texts: Sequence[str], threads: int = 0) -> list[list[int]]:
        return self._engine.encode_batch([replace_surrogates(text) for text in texts])

    def encode_word(self, word: bytes) -> list[int]:
        return self.encode(word.decode(errors="replace"))

    def decode(self, ids: Sequence[int]) -> bytes:
        if not self._ids.issuperset(ids):  # the library would skip them in silence
            raise KeyError(next(each for each in ids if each not in self._ids))
        return self._engine.decode(ids).encode()

    def decode_text(self, ids: list[int], has_prefix: bool) -> str:
        return self.decode(ids).decode().removeprefix(" " * has_prefix)

    def decode_array(self, data: bytes, width: Literal[2, 4]) -> bytes:
        return self.decode(struct.unpack(f"<{len(data) // width}{_ID_CODES[width]}", data))

    def merges(self) -> dict[int, tuple[int, int]]:
        return {}


@dataclass(frozen=True)
class LibraryCorpusEncoder:
    """Stands in for `_core.CorpusEncoder` where the model is Unigram, WordPiece or WordLevel."""

    encoder: _core.Encoder
    delimiter: int | None = None
    position: str = "before"
    end_delimiter: int | None = None
    skip_unknown: bool = False
    """Ignored, because these models have a token of their own for unknown text."""

    def encode_documents(
        self, batch: _core.Batch, width: Literal[2, 4], stop: _core.Stop
    ) -> tuple[bytes, int, bytes]:
        """Encode a batch. Its documents are whole, because `LibraryModel` never cuts one."""
        texts, documents = batch.texts(), []
        for first in range(0, len(texts), _DOCUMENTS_AT_ONCE):
            if stop.is_set():
                raise Cancelled
            documents += self.encoder.encode_batch(texts[first : first + _DOCUMENTS_AT_ONCE])
        for ids in documents:
            if self.delimiter is not None:
                ids.insert(len(ids) if self.position == "after" else 0, self.delimiter)
            if self.end_delimiter is not None:
                ids.append(self.end_delimiter)
        packed = b"".join(_pack(_ID_CODES[width], ids) for ids in documents)
        return packed, 0, _pack("Q", [len(ids) for ids in documents])


def _pack(code: str, numbers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}{code}", *numbers)
