"""Turns a value of `--pattern` into the regex that it stands for."""

import unicodedata
from functools import lru_cache

from toktui.engine.base.errors import UsageError
from toktui.rustbpe import _core

REGEX_PREFIX = "regex:"
PATTERN_NAMES = (
    "nanochat",
    "rustbpe",
    "gpt2",
    "gpt4",
    "o200k",
    "multilingual",
    "clean",
    "whitespace",
    "words",
    "llama3",
    "qwen2",
    "qwen35",
    "tekken",
    "deepseek",
)
DIGIT_GROUPS = ("1", "2", "3", "3r")

_ALIASES = {"cl100k": "gpt4"}

# Characters that a user's own regex must match. The familiar ones come first, so that an error
# names one of them if it can.
_SAMPLES = (
    *"aZ7 \n\t\r.'_éЖ中あ한بक—“€😀",
    "\u2764\ufe0f",  # a heart, and the mark that makes it an emoji
    *"\u0301\u093f\u20dd",  # the three kinds of mark
    *"\u01c5\u02b0\U00020000",  # title case, a modifier letter, a letter of four bytes
    *"\u0663\u2167\xbd",  # the three kinds of number
    *"\u2003\u3000\u2028\u2029",  # spaces and separators
    *"\u200b\u200d\ufeff\ue000\u0378\ufffd\U0010ffff",  # format, private, unassigned
    *map(chr, range(256)),
)
_SETTINGS = ("{0}", "{0}{0}", "a{0}a", " {0} ", "1{0}1", ".{0}.", "\n{0}\n")


@lru_cache(maxsize=16)
def resolve_pattern(pattern: str, digits: str | None = None) -> str:
    """The one regex for a name or for regex:EXPR. `digits` regroups a named pattern's digits."""
    if pattern.startswith(REGEX_PREFIX):
        if digits:
            remedy = r"Write the groups in the regex, as \p{N}{1,3}, or choose a named pattern."
            raise UsageError("--digits cannot change a regex of your own.", remedy, "digits")
        return _checked(pattern.removeprefix(REGEX_PREFIX))
    name = _ALIASES.get(pattern, pattern)
    if name not in _core.PATTERNS:
        remedy = f"Choose from {', '.join(PATTERN_NAMES)}, or give your own as regex:EXPR."
        raise UsageError(f"--pattern cannot be {pattern!r}.", remedy, "pattern")
    return _with_digits(name, digits) if digits else _core.PATTERNS[name]


@lru_cache(maxsize=16)
def check_coverage(regex: str) -> None:
    """Refuse a new tokenizer's regex if it leaves some kind of character unmatched.

    Training would succeed on text without such characters, but encoding would later fail on them.
    """
    splitter = _core.Splitter(regex)
    if splitter.hand_written:
        return
    for setting in _SETTINGS:
        for sample in (*_SAMPLES, *regex):
            text = setting.format(sample)
            try:
                splitter.split(text)
            except _core.TextError as error:
                if error.kind == "unmatched":
                    raise _uncovered(text, text.encode()[error.offset :].decode()[0]) from None


def _uncovered(text: str, missed: str) -> UsageError:
    name = f"U+{ord(missed):04X} {unicodedata.name(missed, '')}".rstrip()
    what = f"{text!r} ({name})" if text == missed else f"{name} in {text!r}"
    cause = f"The regex in --pattern does not match {what}, so such text could not be encoded."
    return UsageError(cause, r"End it with |[\s\S], which matches any other character.", "pattern")


def name_pattern(regex: str) -> tuple[str, str | None] | None:
    """The name and digits that `resolve_pattern` turns into this regex, if there are any."""
    for digits in (None, *DIGIT_GROUPS):
        for name, plain in _core.PATTERNS.items():
            if regex == (_core.digits_pattern(name, digits) if digits else plain):
                return name, digits
    return None


def _with_digits(name: str, digits: str) -> str:
    if digits not in DIGIT_GROUPS:
        remedy = f"Choose from {', '.join(DIGIT_GROUPS)}."
        raise UsageError(f"--digits cannot be {digits!r}.", remedy, "digits")
    regex = _core.digits_pattern(name, digits)
    if regex is None:
        cause = f"--digits cannot change the pattern {name}, which keeps digits inside its words."
        raise UsageError(cause, "Choose another --pattern, or leave --digits out.", "digits")
    return regex


def _checked(regex: str) -> str:
    if not regex:
        raise UsageError("The regex in --pattern is empty.", r"Try 'regex:\S+|\s+'.", "pattern")
    try:
        _core.Splitter(regex)
    except ValueError as error:
        reason = str(error).removeprefix("invalid regex: ").rstrip(".")
        cause = f"The regex in --pattern is not valid: {reason}."
        raise UsageError(cause, field="pattern") from None
    return regex
