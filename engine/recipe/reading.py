"""How sources are read, and how much of them."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from toktui.engine.base.errors import UsageError
from toktui.engine.recipe.checks import flag

OnError = Literal["replace", "skip", "fail"]
Kind = Literal["text", "jsonl", "json", "csv", "tsv", "parquet"]
InputFormat = Literal["auto", Kind]

INPUT_FORMATS: tuple[InputFormat, ...] = get_args(InputFormat)
ON_ERROR: tuple[OnError, ...] = get_args(OnError)
DEFAULT_COLUMN = "text"

_LARGEST_LIMIT = 2**63 - 1
_LONGEST_SEPARATOR = 1024


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What turns a file into documents."""

    input_format: InputFormat = "auto"
    text_column: str = DEFAULT_COLUMN
    text_separator: str = "<|endoftext|>"
    on_error: OnError = "replace"

    def __post_init__(self) -> None:
        _require_choice("input_format", self.input_format, INPUT_FORMATS)
        _require_choice("on_error", self.on_error, ON_ERROR)
        _require_text("text_column", self.text_column)
        _require_text("text_separator", self.text_separator)
        if not self.text_column:
            raise UsageError("--text-column is empty.", "Name a column.", "text_column")
        if len(self.separator) > _LONGEST_SEPARATOR:
            cause = f"--text-separator is longer than {_LONGEST_SEPARATOR} bytes."
            raise UsageError(cause, "Choose a shorter one.", "text_separator")

    @property
    def separator(self) -> bytes:
        return self.text_separator.encode()


@dataclass(frozen=True, kw_only=True)
class Limits:
    """How much is read. 0 means no limit."""

    max_chars: int = 0
    doc_cap: int = 0
    max_docs: int = 0
    sample_mb: float = 0.0

    def __post_init__(self) -> None:
        for field, value in vars(self).items():
            if not 0 <= value < math.inf:
                cause = f"{flag(field)} cannot be {value}."
                raise UsageError(cause, "Give a positive number, or 0 for no limit.", field)
            if value > _LARGEST_LIMIT or (field == "sample_mb" and value > _LARGEST_LIMIT / 2e6):
                raise UsageError(f"{flag(field)} is too large.", "Give 0 for no limit.", field)

    @property
    def max_bytes(self) -> int:
        return max(round(self.sample_mb * 1e6), 1) if self.sample_mb else 0

    @property
    def prefix_flags(self) -> list[str]:
        """The limits in force that depend on everything read before, unlike `doc_cap`."""
        return [flag(name) for name, value in vars(self).items() if value and name != "doc_cap"]


NO_LIMITS = Limits()


def _require_choice(field: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        remedy = f"Choose one of: {', '.join(choices)}."
        raise UsageError(f"{flag(field)} cannot be {value!r}.", remedy, field)


def _require_text(field: str, value: str) -> None:
    try:
        value.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{flag(field)} is not valid UTF-8.", "Type it again.", field) from None
