"""The options that say how source files are read, and how much of them."""

from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from toktui.engine.base.records import describe
from toktui.engine.recipe.checks import flag, invalid
from toktui.engine.recipe.kinds import CHOICE, COUNT, MEGABYTES, NAME, SWITCH, TEXT, TEXTS
from toktui.engine.recipe.options import check_options, option

OnError = Literal["replace", "skip", "fail"]
InputFormat = Literal["auto", "text", "jsonl", "json", "csv", "tsv", "parquet", "arrow"]

INPUT_FORMATS: tuple[InputFormat, ...] = get_args(InputFormat)
ON_ERROR: tuple[OnError, ...] = get_args(OnError)
DEFAULT_COLUMN = "text"

_LONGEST_SEPARATOR = 1024
_FIRST_FIELDS = ("input_format", "text_column", "text_separator", "on_error")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options that say how a file is turned into documents."""

    input_format: InputFormat = option(
        "auto", CHOICE, "Reading", "Input format",
        "What the files are, where their names mislead.",
        metavar="KIND", choices=INPUT_FORMATS,
    )  # fmt: skip
    text_column: tuple[str, ...] = option(
        (DEFAULT_COLUMN,), TEXTS, "Reading", "Text column",
        "The column with the text, or a field such as a.b. Of several, each is a document.",
        metavar="NAME", unset="text, messages, or the only string column",
    )  # fmt: skip
    text_separator: str = option(
        "<|endoftext|>", TEXT, "Reading", "Separator",
        "What divides documents in plain text; empty for nothing.",
    )  # fmt: skip
    on_error: OnError = option(
        "replace", CHOICE, "Reading", "Invalid text", "What to do with invalid text.",
        metavar="ACTION", choices=ON_ERROR,
    )  # fmt: skip
    encoding: str | None = option(
        None, NAME, "Reading", "Encoding", "The sources' encoding, such as cp1252 or shift_jis.",
        unset="UTF-8",
    )  # fmt: skip
    no_quotes: bool = option(
        False, SWITCH, "Reading", "No quotes", "Quotes in CSV and TSV are ordinary characters."
    )

    def __post_init__(self) -> None:
        check_options(self)
        if not self.text_column:
            raise invalid("text_column", "is empty.", "Name a column.")
        if len(set(self.text_column)) < len(self.text_column):
            raise invalid("text_column", "names a column twice.", "Give each once.")
        if self.encoding is not None and not _is_encoding(self.encoding):
            remedy = "Give a name that Python knows, such as cp1252, shift_jis or gb18030."
            raise invalid("encoding", f"cannot be {self.encoding!r:.60}.", remedy)
        if len(self.separator) > _LONGEST_SEPARATOR:
            cause = f"is longer than {_LONGEST_SEPARATOR} bytes."
            raise invalid("text_separator", cause, "Choose a shorter one.")

    @property
    def digest_text(self) -> str:
        """These options as text for hashing. The hashes are stored, so it must never change."""
        return describe("ReadOptions", **self.reading_record())

    @property
    def separator(self) -> bytes:
        return self.text_separator.encode()

    def reading_record(self) -> dict[str, Any]:
        """These options as a dict for JSON.

        Options that the first release lacked appear only if set, so that stored hashes still match.
        """
        record = {
            each.name: getattr(self, each.name)
            for each in fields(ReadOptions)
            if each.name in _FIRST_FIELDS or getattr(self, each.name) != each.default
        }
        return record | {"text_column": one_or_many(self.text_column)}


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The options that limit how much text is read. 0 means no limit."""

    max_chars: int = option(
        0, COUNT, "Limits", "Max characters", "Stop after this many characters, as in 2B.",
        unset="no limit", aliases=("--max_chars",),
    )  # fmt: skip
    doc_cap: int = option(
        0, COUNT, "Limits", "Document cap", "Crop each document to this many characters.",
        unset="no limit", aliases=("--doc_cap",),
    )  # fmt: skip
    max_docs: int = option(
        0, COUNT, "Limits", "Max documents", "Stop after this many documents.", unset="no limit"
    )
    sample_mb: float = option(
        0.0, MEGABYTES, "Limits", "Sample, MB", "Read only this many million bytes.", unset="all"
    )

    def __post_init__(self) -> None:
        check_options(self)

    @property
    def max_bytes(self) -> int:
        return max(round(self.sample_mb * 1e6), 1) if self.sample_mb else 0

    @property
    def prefix_flags(self) -> list[str]:
        """The flags of the set limits that end the reading early, and so need it done in order."""
        return [
            flag(name) for name in ("max_chars", "max_docs", "sample_mb") if getattr(self, name)
        ]


NO_LIMITS = Limits()


def _is_encoding(name: str) -> bool:
    try:
        "a".encode(name)  # unlike a look-up, this refuses codecs such as base64
    except (LookupError, ValueError):
        return False
    return True


def one_or_many(values: tuple[str, ...]) -> str | list[str] | None:
    """Convert a repeatable option for JSON: None, one string, or a list if there are several.

    The first release stored such options as one string or null.
    """
    return list(values) if len(values) > 1 else next(iter(values), None)
