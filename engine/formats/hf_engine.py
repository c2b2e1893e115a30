"""The `tokenizers` library behind one interface, for its 0.2x and its 1.x."""

from collections.abc import Mapping, Sequence
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.base import MismatchError

INSTALL_HINT = "pip install tokenizers"


def library() -> Any:
    try:
        import tokenizers
    except ImportError as error:
        cause = "Hugging Face's tokenizers is not installed."
        raise ToktuiError(cause, f"Run: {INSTALL_HINT}") from error
    return tokenizers


class Engine:
    """A loaded `tokenizer.json`. It adds and cuts nothing, and a special's text stays text."""

    def __init__(self, tokenizer_json: str) -> None:
        self.tokenizer_json = tokenizer_json
        tokenizer = library().Tokenizer.from_str(tokenizer_json)
        self._options = {"add_special_tokens": False}
        if hasattr(tokenizer, "compile"):
            tokenizer.padding = tokenizer.truncation = None
            self._options["encode_special_tokens"] = True
            self.tokenizer = tokenizer.compile()
            added = self.tokenizer.added_tokens
        else:
            tokenizer.no_padding()
            tokenizer.no_truncation()
            tokenizer.encode_special_tokens = True
            self.tokenizer = tokenizer
            added = tokenizer.get_added_tokens_decoder()
        self.specials: dict[str, int] = {t.content: rank for rank, t in added.items() if t.special}

    def __reduce__(self) -> tuple[type["Engine"], tuple[str]]:
        return Engine, (self.tokenizer_json,)

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, **self._options).ids)

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        return [each.ids for each in self.tokenizer.encode_batch(list(texts), **self._options)]

    def check_specials(self, specials: Mapping[str, int]) -> None:
        for text, rank in specials.items():
            if (theirs := self.specials.get(text)) != rank:
                raise MismatchError(f"tokenizers gives {text!r} the id {theirs}, not {rank}")
