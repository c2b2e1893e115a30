"""From what `--pattern` takes to the regex that it stands for."""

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
    "whitespace",
    "words",
)

_ALIASES = {"cl100k": "gpt4"}


@lru_cache(maxsize=16)
def resolve_pattern(pattern: str) -> str:
    if pattern.startswith(REGEX_PREFIX):
        return _checked(pattern.removeprefix(REGEX_PREFIX))
    name = _ALIASES.get(pattern, pattern)
    if name not in _core.PATTERNS:
        remedy = f"Choose from {', '.join(PATTERN_NAMES)}, or give your own as regex:EXPR."
        raise UsageError(f"--pattern cannot be {pattern!r}.", remedy, "pattern")
    return _core.PATTERNS[name]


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
