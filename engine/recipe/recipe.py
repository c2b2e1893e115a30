"""A recipe: everything that decides what training makes. A recipe that exists is valid."""

import math
from dataclasses import dataclass, fields
from typing import cast, get_args

from toktui.engine.base.errors import UsageError
from toktui.engine.base.units import plural
from toktui.engine.recipe.checks import check_choice, invalid
from toktui.engine.recipe.presets import PRESETS
from toktui.engine.recipe.reading import DEFAULT_COLUMN, InputFormat, OnError, ReadOptions
from toktui.engine.tokenizer.patterns import resolve_pattern
from toktui.engine.tokenizer.vocabulary import Alphabet

MAX_VOCAB_SIZE = 1 << 24
BYTE_COUNT = 256

_COUNTS = ("vocab_size", "max_chars", "doc_cap", "max_docs", "min_frequency", "max_token_bytes")
_MAX_COUNT = (1 << 63) - 1


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Fields are named after the flags. `keywords.make_recipe` builds one from loose input.

    For every limit, 0 means none.
    """

    sources: tuple[str, ...] = ()
    """Empty means the downloaded dataset, else `sample`."""
    preset: str | None = None
    vocab_size: int = 65_536
    pattern: str | None = None
    """A name or `regex:EXPR`. None means `nanochat`, or with `extend` the base's own."""
    alphabet: Alphabet = "bytes"
    special: tuple[str, ...] = ()
    no_specials: bool = False
    max_chars: int = 0
    doc_cap: int = 0
    sample_mb: float = 0.0
    max_docs: int = 0
    min_frequency: int = 1
    max_token_bytes: int = 0
    input_format: str | None = None
    text_column: str | None = None
    text_separator: str = "<|endoftext|>"
    on_error: OnError = "replace"
    validation: str | None = None
    mix: tuple[float, ...] = ()
    extend: str | None = None
    superword_from: int = 0

    def __post_init__(self) -> None:
        self._check_choices()
        self._check_numbers()
        self._check_specials()
        self._check_mix()
        self._check_extension()
        self._check_superwords()

    @property
    def regex(self) -> str:
        return resolve_pattern(self.pattern or "nanochat")

    @property
    def preset_specials(self) -> tuple[str, ...]:
        """An extension keeps its base's specials in place of these."""
        return () if self.no_specials or self.extend else PRESETS[self.preset or "none"].specials

    @property
    def separator_special(self) -> str:
        """The text separator, where the preset gives it an id."""
        wanted = self.preset_specials and PRESETS[self.preset or "none"].separator_is_special
        return self.text_separator if wanted else ""

    @property
    def specials(self) -> tuple[str, ...]:
        """The specials that follow the merges. With characters, some may come earlier."""
        separator = [self.separator_special] if self.alphabet == "bytes" else []
        return tuple(
            dict.fromkeys([*filter(None, separator), *self.preset_specials, *self.special])
        )

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(
            input_format=cast("InputFormat", self.input_format or "auto"),
            text_column=DEFAULT_COLUMN if self.text_column is None else self.text_column,
            text_separator=self.text_separator,
            on_error=self.on_error,
        )

    @property
    def sample_bytes(self) -> int:
        return max(round(self.sample_mb * 1e6), 1) if self.sample_mb else 0

    @property
    def shares(self) -> tuple[float, ...]:
        """The mixture, adding up to 1."""
        return tuple(part / sum(self.mix) for part in self.mix)

    def _check_choices(self) -> None:
        if self.preset is not None:
            check_choice("preset", self.preset, tuple(PRESETS))
        check_choice("alphabet", self.alphabet, get_args(Alphabet))
        check_choice("on_error", self.on_error, get_args(OnError))
        if self.pattern is not None:
            resolve_pattern(self.pattern)
        if "" in self.sources:
            raise UsageError("A source is empty.", "Give a file, a folder or a dataset.", "sources")
        if (*self.sources, self.validation).count("-") > 1:
            raise UsageError("Standard input can be read only once.", field="sources")
        _check_text("text_separator", self.text_separator)

    def _check_numbers(self) -> None:
        for name in (*_COUNTS, "superword_from"):
            value = getattr(self, name)
            if not isinstance(value, int) or not 0 <= value <= _MAX_COUNT:
                raise invalid(name, f"cannot be {value}.", "Give a whole number, 0 or more.")
        if not 0 <= self.sample_mb <= _MAX_COUNT / 1e6:
            raise invalid("sample_mb", f"cannot be {self.sample_mb:g}.", "Give 0 to read it all.")
        if self.vocab_size > MAX_VOCAB_SIZE:
            remedy = f"Give at most {MAX_VOCAB_SIZE:,}."
            raise invalid("vocab_size", f"{self.vocab_size:,} is too large.", remedy)
        first, name = (BYTE_COUNT, "256 bytes") if self.alphabet == "bytes" else (1, "alphabet")
        if self.vocab_size < (least := first + len(self.specials)):
            cause = f"{self.vocab_size:,} has no room for the {name}"
            cause += f" and {len(self.specials)} special tokens." if self.specials else "."
            raise invalid("vocab_size", cause, f"Give at least {least:,}.")

    def _check_specials(self) -> None:
        for text in self.special:
            _check_text("special", text)
            if not text:
                raise invalid("special", "cannot be empty.")

    def _check_mix(self) -> None:
        if not self.mix:
            return
        if len(self.mix) != (count := max(len(self.sources), 1)):
            cause = f"has {plural(len(self.mix), 'share')} for {plural(count, 'source')}."
            raise invalid("mix", cause, "Give one share for each source, as in 60,30,10.")
        if not all(share > 0 for share in self.mix) or not math.isfinite(sum(self.mix)):
            raise invalid("mix", "needs shares above 0.", "To drop a source, leave it out.")

    def _check_extension(self) -> None:
        if self.extend is not None and self.alphabet != "bytes":
            raise invalid("extend", "works on bytes only.", "Use --alphabet bytes.")

    def _check_superwords(self) -> None:
        if not self.superword_from:
            return
        if self.alphabet != "bytes":
            raise invalid("superword_from", "works on bytes only.", "Use --alphabet bytes.")
        last = self.vocab_size - len(self.specials) - 1
        if not BYTE_COUNT <= self.superword_from <= last:
            cause = f"must lie between 256 and {last:,}, to leave room for superwords."
            raise invalid("superword_from", cause, "Four fifths of --vocab-size is a good start.")
        if (self.pattern or "").startswith("regex:"):
            cause = "cannot tell how your own regex should span words."
            raise invalid("superword_from", cause, "Use a named --pattern.")


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What a job may use. None of it changes the result."""

    threads: int = 0
    """0 means every core."""
    max_memory: int = 0
    """In bytes. 0 means most of what is available."""
    ray: str | None = None
    offline: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.threads <= 4096:
            raise invalid("threads", f"cannot be {self.threads}.", "Give 0 to use every core.")
        if self.max_memory < 0:
            raise invalid("max_memory", "cannot be negative.", "Give a size such as 8GB.")


RECIPE_FIELDS = tuple(each.name for each in fields(Recipe))


def _check_text(field: str, text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise invalid(field, f"{text!a} is not valid Unicode.") from None
