"""A recipe: the sources and options that decide what a training makes, checked on creation."""

from collections.abc import Container
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import get_args

from toktui.engine.base.files import user_path
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.forbidden import FORBIDDEN
from toktui.engine.recipe.kinds import (
    CHOICE,
    COUNT,
    NAME,
    NAMES,
    NUMBER,
    SWITCH,
    TEXT,
    TEXTS,
)
from toktui.engine.recipe.options import option
from toktui.engine.recipe.origin import Origin
from toktui.engine.recipe.presets import PRESETS
from toktui.engine.recipe.selection import TextSelection
from toktui.engine.tokenizer import chatml
from toktui.engine.tokenizer.models import Alphabet
from toktui.engine.tokenizer.patterns import DIGIT_GROUPS, PATTERN_NAMES, resolve_pattern
from toktui.engine.tokenizer.stages import Normalization
from toktui.rustbpe import _core

BYTE_COUNT = 256
ROLES = ("bos", "eos", "pad")


@dataclass(frozen=True, kw_only=True)
class Recipe(TextSelection):
    """The sources and options of a training. Build one from user input with `make_recipe`."""

    list_files: tuple[Path, ...] = field(default=(), compare=False, repr=False)
    """The files that `token` and `forbid` were read from. Only their lines are saved in a run."""
    origin: Origin | None = field(default=None, compare=False, repr=False)
    """The recipe file that this was read from, if any. It is not saved with the trained run."""
    preset: str | None = option(
        None, CHOICE, "Recipe", "Preset",
        "Start from the defaults for a chat model, or another tool's. Flags override them.",
        unset="none", choices=tuple(PRESETS),
    )  # fmt: skip
    like: str | None = option(
        None, NAME, "Recipe", "Like",
        "Take this tokenizer's split, normaliser, added tokens, roles and chat template.",
        metavar="TOKENIZER",
    )  # fmt: skip
    vocab_size: int = option(
        65_536, COUNT, "Recipe", "Vocabulary", "Every id: the bytes, the merges and the specials.",
        aliases=("--vocab_size", "-v"),
    )  # fmt: skip
    pattern: str | None = option(
        None, TEXT, "Recipe", "Pattern",
        f"How text splits into words: {', '.join(PATTERN_NAMES)} or regex:EXPR.",
        metavar="PATTERN", unset="nanochat", suggested=PATTERN_NAMES,
    )  # fmt: skip
    digits: str | None = option(
        None, CHOICE, "Recipe", "Digits",
        "Group digits in ones, twos or threes; 3r counts threes from the right.",
        metavar="GROUP", unset="as the pattern does", choices=DIGIT_GROUPS,
    )  # fmt: skip
    normalize: Normalization | None = option(
        None, CHOICE, "Recipe", "Normalise", "Normalise Unicode first, in training and encoding.",
        metavar="FORM", unset="none", choices=get_args(Normalization),
    )  # fmt: skip
    alphabet: Alphabet = option(
        "bytes", CHOICE, "Recipe", "Alphabet",
        "Start from the 256 bytes, or the text's characters.",
        metavar="KIND", choices=get_args(Alphabet),
    )  # fmt: skip
    word_cap: int = option(
        0, COUNT, "Recipe", "Word cap",
        "Count a word at most this often in a document, or in 64 KiB of a long one. Try 3.",
        unset="no cap",
    )  # fmt: skip
    min_frequency: int = option(
        2, COUNT, "Recipe", "Min frequency",
        "Merge no pair that the text has fewer times than this, however --mix scales it.",
    )  # fmt: skip
    max_token_bytes: int = option(
        0, COUNT, "Recipe", "Max token bytes", "Make no token longer than this.", unset="no limit"
    )
    whole_characters: bool = option(
        False, SWITCH, "Recipe", "Whole chars",
        "Make every token whole characters, or the beginning of one character.", negatable=True,
    )  # fmt: skip
    token: tuple[str, ...] = option(
        (), TEXTS, "Recipe", "Force tokens", "An ordinary token that must exist."
    )
    token_file: tuple[str, ...] = option(
        (), NAMES, "Recipe", "Token file", "A file of tokens to force, one a line.", metavar="FILE"
    )
    """Always empty in a recipe, because `make_recipe` moves the files' lines into `token`."""
    forbid: tuple[str, ...] = option(
        (), FORBIDDEN, "Recipe", "Forbid",
        "Leave out the words that contain this text or match regex:EXPR. @FILE gives one a line.",
    )  # fmt: skip
    special: tuple[str, ...] = option(
        (), TEXTS, "Special tokens", "Add specials", "A special token to add.", metavar="TOKEN"
    )
    added_token: tuple[str, ...] = option(
        (), TEXTS, "Special tokens", "Added tokens",
        "A token that is always matched in text and is not special, as Qwen's <think>.",
    )  # fmt: skip
    no_specials: bool = option(
        False, SWITCH, "Special tokens", "Drop specials", "Drop the preset's special tokens."
    )
    reserve: int = option(
        0, COUNT, "Special tokens", "Reserve",
        "Add this many spare specials, <|reserved_0|> and on, within the vocabulary.",
    )  # fmt: skip
    bos: str | None = option(
        None, TEXT, "Special tokens", "Begins (bos)", "The special that begins a document.",
        metavar="TOKEN",
    )  # fmt: skip
    eos: str | None = option(
        None, TEXT, "Special tokens", "Ends (eos)", "The special that ends a document or a turn.",
        metavar="TOKEN",
    )  # fmt: skip
    pad: str | None = option(
        None, TEXT, "Special tokens", "Pads (pad)", "The special that fills a batch.",
        metavar="TOKEN",
    )  # fmt: skip
    chat_template: str | None = option(
        None, NAME, "Special tokens", "Chat template",
        "chatml, which adds its two specials and sets eos, or a Jinja file.", metavar="NAME|FILE",
        suggested=(chatml.NAME,),
    )  # fmt: skip
    temperature: float = option(
        0.0, NUMBER, "Mixing and extending", "Temperature",
        "Give each source a share in proportion to its size to the power 1/T. Try 3.",
        metavar="T", unset="off",
    )  # fmt: skip
    balance: str | None = option(
        None, NAME, "Mixing and extending", "Balance on",
        "Search the shares that make the dearest language of this parallel text cheapest.",
        metavar="FOLDER",
    )  # fmt: skip
    searched_on: tuple[str, ...] = option(
        (), NAMES, "Mixing and extending", "Searched on",
        "Parallel text that the shares were found on. It counts as seen, and changes no merge.",
        metavar="FOLDER",
    )  # fmt: skip
    scaled_frequency: bool = option(
        False, SWITCH, "Mixing and extending", "Scaled minimum",
        "Apply --min-frequency to the counts as --mix scales them. A one-off can become a token.",
    )  # fmt: skip
    extend: str | None = option(
        None, NAME, "Mixing and extending", "Extend",
        "Keep a tokenizer's ids, and add tokens after them.", metavar="TOKENIZER",
    )  # fmt: skip
    add: int = option(
        0, COUNT, "Mixing and extending", "Add",
        "When extending: this many new tokens, in place of a total.", unset="as many as fit",
    )  # fmt: skip
    join_marks: bool = option(
        False, SWITCH, "Mixing and extending", "Join marks",
        "With --extend or --like: keep combining marks, such as vowel signs, inside words.",
    )  # fmt: skip
    ascii_tokens: bool | None = option(
        None, SWITCH, "Mixing and extending", "ASCII tokens",
        "When extending: whether a new token may be all ASCII, which changes the ids of English.",
        unset="if most letters are", negatable=True,
    )  # fmt: skip
    superword_from: int = option(
        0, COUNT, "Mixing and extending", "Superwords at",
        "After this many tokens, merge across spaces too. Try four fifths of the vocabulary.",
        unset="off",
    )  # fmt: skip

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_tokens()
        self._check_size()
        self._check_extension()
        self._check_superwords()
        self._check_shares()
        if self.pattern is not None or self.digits:
            resolve_pattern("nanochat" if self.pattern is None else self.pattern, self.digits)

    @property
    def is_mixture(self) -> bool:
        return bool(self.mix or self.temperature or self.balance)

    @property
    def base(self) -> str | None:
        """The tokenizer named by `--extend` or `--like`, which gives the split and added tokens."""
        return self.like if self.extend is None else self.extend

    @property
    def regex(self) -> str:
        return resolve_pattern(self.pattern or "nanochat", self.digits)

    @property
    def preset_specials(self) -> tuple[str, ...]:
        """The special tokens that the preset adds. There are none with `extend` or `like`."""
        return () if self.no_specials or self.base else PRESETS[self.preset or "none"].specials

    @property
    def separator_special(self) -> str:
        """The text of `--text-separator` if the preset makes it a special token, or else ""."""
        wanted = self.preset_specials and PRESETS[self.preset or "none"].separator_is_special
        return self.text_separator if wanted else ""

    @property
    def roles(self) -> dict[str, str]:
        eos = self.eos or (chatml.END if self.chat_template == chatml.NAME else None)
        chosen = {"bos": self.bos, "eos": eos, "pad": self.pad}
        return {role: text for role, text in chosen.items() if text}

    @property
    def named_specials(self) -> tuple[str, ...]:
        """The special tokens in the order of their ids, without the spare ones of `--reserve`."""
        separator = [self.separator_special] if self.alphabet == "bytes" else []
        chat = chatml.SPECIALS if self.chat_template == chatml.NAME else ()
        texts = [*separator, *self.preset_specials, *self.special, *chat, *self.roles.values()]
        return tuple(dict.fromkeys(filter(None, texts)))

    @property
    def specials(self) -> tuple[str, ...]:
        return tuple(self.specials_beside(()))

    @property
    def special_count(self) -> int:
        """How many ids follow the merges: special, added and reserved tokens together."""
        return len({*self.named_specials, *self.added_token}) + self.reserve

    def specials_beside(self, taken: Container[str]) -> list[str]:
        """The specials and added tokens to put after the merges, except those in `taken`."""
        texts = dict.fromkeys((*self.named_specials, *self.added_token))
        named = [text for text in texts if text not in taken]
        spare = (f"<|reserved_{number}|>" for number in count())
        free = (text for text in spare if text not in taken and text not in named)
        return [*named, *islice(free, self.reserve)]

    @property
    def option_files(self) -> tuple[Path, ...]:
        """The files that options were read from. Like the sources, no output may replace them."""
        if self.chat_template is None or self.chat_template == chatml.NAME:
            return self.list_files
        return (*self.list_files, user_path(self.chat_template))

    def _check_tokens(self) -> None:
        for name in ROLES:
            if getattr(self, name) == "":
                raise invalid(name, "cannot be empty.", "Give a token, such as <|end|>.")
        for text in self.added_token:
            if text in self.named_specials or text in self.token:
                other = "a --token" if text in self.token else "a special token"
                raise invalid("added_token", f"{text!r} is {other} too.", "Choose one of the two.")
            if len(text) < 2:
                raise invalid("added_token", f"{text!r} is too short.", "Give one such as <think>.")
        for text in self.token:
            if 0 < self.max_token_bytes < len(text.encode()):
                raise invalid("token", f"{text!r} is longer than --max-token-bytes.", "Raise that.")

    def _check_shares(self) -> None:
        if self.temperature and self.mix:
            raise invalid("temperature", "and --mix both give the shares.", "Give one of them.")
        if self.balance == "":
            raise invalid(
                "balance", "cannot be empty.", "Give a folder of parallel text, or ntrex."
            )
        if self.balance and self.alphabet != "bytes":
            raise invalid("balance", "works on bytes only.", "Use --alphabet bytes.")
        for name in ("temperature", "balance") if len(self.sources) == 1 else ():
            if getattr(self, name):
                remedy = "Give each language or kind of text as a source, as in corpus/*.txt."
                raise invalid(name, "needs two or more sources.", remedy)

    def _check_size(self) -> None:
        if self.vocab_size > _core.MAX_VOCAB_SIZE:
            remedy = f"Give at most {_core.MAX_VOCAB_SIZE:,}."
            raise invalid("vocab_size", f"{self.vocab_size:,} is too large.", remedy)
        first, name = (BYTE_COUNT, "256 bytes") if self.alphabet == "bytes" else (1, "alphabet")
        if self.vocab_size < (least := first + self.special_count):
            cause = f"{self.vocab_size:,} has no room for the {name}"
            cause += f" and {self.special_count} special tokens." if self.special_count else "."
            raise invalid("vocab_size", cause, f"Give at least {least:,}.")

    def _check_extension(self) -> None:
        if self.extend is not None and self.like is not None:
            cause = "makes a new vocabulary, and --extend keeps an old one."
            raise invalid("like", cause, "Give one of them.")
        if self.base is not None and self.alphabet != "bytes":
            name = "extend" if self.like is None else "like"
            raise invalid(name, "keeps the alphabet of its base.", "Leave --alphabet out.")
        if self.join_marks and self.base is None:
            remedy = "Give --extend or --like too, or choose --pattern multilingual."
            raise invalid("join_marks", "changes another tokenizer's split.", remedy)
        if self.ascii_tokens is not None and self.extend is None:
            cause = "and --no-ascii-tokens apply only to an extension."
            raise invalid("ascii_tokens", cause, "Give --extend too.")
        if self.ascii_tokens is False and (text := next(filter(str.isascii, self.token), "")):
            cause = f"{text!r} is all ASCII, which --no-ascii-tokens rules out."
            raise invalid("token", cause, "Leave one of them out.")
        if self.add and self.extend is None:
            raise invalid("add", "needs a tokenizer to add to.", "Give --extend too.")

    def _check_superwords(self) -> None:
        if not self.superword_from:
            return
        if self.alphabet != "bytes":
            raise invalid("superword_from", "works on bytes only.", "Use --alphabet bytes.")
        last = (_core.MAX_VOCAB_SIZE if self.add else self.vocab_size) - self.special_count - 1
        if not BYTE_COUNT <= self.superword_from <= last:
            cause = f"must lie between 256 and {last:,}, to leave room for superwords."
            raise invalid("superword_from", cause, "Four fifths of --vocab-size is a good start.")
        if (self.pattern or "").startswith("regex:"):
            cause = "cannot tell how your own regex should span words."
            raise invalid("superword_from", cause, "Use a named --pattern.")
