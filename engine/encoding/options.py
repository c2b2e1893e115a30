"""What decides the files that encoding writes, apart from the tokenizer and the text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.encoding.layout import LLMC_MOST_TOKENS, WIDTHS, Dtype, Layout, smallest_dtype
from toktui.engine.recipe.checks import check_choice
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True)
class Delimiter:
    """The token that marks documents. At "separator", it stands where the text has one."""

    token: str
    id: int
    position: Literal["before", "after", "separator"]


@dataclass(frozen=True, kw_only=True)
class EncodeOptions:
    dtype: Dtype | None = None
    header: Literal["none", "llmc"] = "none"
    shard_tokens: int = 0
    delimiter: str | None = None
    """A special token, "none", or None for the default."""
    delimiter_position: Literal["before", "after"] | None = None

    def __post_init__(self) -> None:
        check_choice("header", self.header, ("none", "llmc"))
        if self.dtype is not None:
            check_choice("dtype", self.dtype, tuple(WIDTHS))
        if self.delimiter_position is not None:
            check_choice("delimiter_position", self.delimiter_position, ("before", "after"))
        if self.delimiter_position and self.delimiter == "none":
            cause = "--delimiter none has no position."
            raise UsageError(cause, "Leave out --delimiter-position.", "delimiter_position")
        if self.shard_tokens < 0:
            raise UsageError("--shard-tokens is negative.", "Give 0 for one file.", "shard_tokens")
        if self.header == "llmc" and self.shard_tokens > LLMC_MOST_TOKENS:
            cause = f"An llm.c file holds at most {LLMC_MOST_TOKENS:,} tokens."
            raise UsageError(cause, "Try --shard-tokens 100M.", "shard_tokens")

    def layout(self, out: Path, vocabulary: Vocabulary) -> Layout:
        needed = smallest_dtype(vocabulary.size)
        dtype = self.dtype or needed
        if WIDTHS[dtype] < WIDTHS[needed]:
            cause = f"{dtype} cannot hold this tokenizer's highest id, {vocabulary.size - 1:,}."
            raise UsageError(cause, f"Use --dtype {needed}.", "dtype")
        if out.suffix.lower() == ".npy":
            return Layout("npy", dtype)
        return Layout("llmc" if self.header == "llmc" else "bin", dtype)

    def named_delimiter(self, vocabulary: Vocabulary) -> Delimiter | None:
        """The one that `delimiter` asks for."""
        if self.delimiter in (None, "none"):
            return None
        try:
            return self._delimiter(vocabulary, vocabulary.special_id(self.delimiter or ""))
        except ToktuiError as error:
            raise UsageError(error.cause, error.remedy, "delimiter") from None

    def default_delimiter(
        self, vocabulary: Vocabulary, separator: str, *, separated: bool
    ) -> Delimiter | None:
        """`separated`: it is `separator` that divides the documents, rather than rows or files."""
        separator_id = vocabulary.specials.get(separator)
        if separator_id is not None and separated and self.delimiter_position is None:
            return Delimiter(separator, separator_id, "separator")
        candidates = (vocabulary.find_special("bos"), separator_id)
        token_id = next((each for each in candidates if each is not None), None)
        return None if token_id is None else self._delimiter(vocabulary, token_id)

    def _delimiter(self, vocabulary: Vocabulary, token_id: int) -> Delimiter:
        token = next(text for text, each in vocabulary.specials.items() if each == token_id)
        return Delimiter(token, token_id, self.delimiter_position or "before")
