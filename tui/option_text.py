"""Converts an option's value to the line of text that a form shows, and typed text to a value."""

import re
import shlex
from typing import Any

from toktui.engine.base.display import visible
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.units import format_bytes
from toktui.engine.recipe.keywords import OPTIONS
from toktui.engine.recipe.kinds import COUNT, NAME, NAMES, SIZE, SWITCH, TEXT
from toktui.engine.recipe.options import Option
from toktui.engine.tokenizer.patterns import REGEX_PREFIX

_NONE = "none"
_ESCAPE = re.compile(r"\\([\\nrt]|x[0-7][0-9a-f]|u[0-9a-f]{4}|U000[0-9a-f]{5})")


class Typed(str):
    """What was typed into a form, before `parse`."""


def spell(option: Option, value: Any, *, is_default: bool = False) -> str:
    if isinstance(value, Typed):
        return value
    if is_default and value == option.default and option.unset:
        return option.unset
    if option.kind is SWITCH:
        return "yes" if value else "no"
    if not value and (is_default or value in (None, "", ())):
        return _NONE
    if option.kind.repeatable:
        return " ".join(_quoted(_escaped(option, each)) for each in value)
    if option.kind is SIZE and option.read(format_bytes(value)) == value:
        return format_bytes(value)
    return f"{value:,}" if option.kind is COUNT else _escaped(option, option.kind.spell(value))


def parse(option: Option, value: Any) -> Any:
    """Convert typed text to what `Option.read` takes. Any other value is returned unchanged."""
    if not isinstance(value, Typed):
        return value
    if option.kind.repeatable:
        return [_unescaped(option, word) for word in _words(option, value)] or None
    if _can_be_emptied(option) and value == _NONE:
        return ""
    return _unescaped(option, str(value))


def hint(option: Option) -> str:
    text = option.help
    if option.kind.repeatable:
        return f"{text} Spaces divide several, and 'quotes' keep them."
    if _can_be_emptied(option):
        return rf"{text} Here, type {_NONE} for that, and \n for a line end."
    return text


def in_form_terms(error: ToktuiError) -> ToktuiError:
    """Begin an error about one option with the label of its row, in place of its flag."""
    if isinstance(error, UsageError) and error.after_flag and error.field in OPTIONS:
        return ToktuiError(OPTIONS[error.field].label + error.after_flag, error.remedy)
    return error


def _can_be_emptied(option: Option) -> bool:
    """Whether typing "none" sets the option to "". An empty field would mean its default."""
    return option.kind is TEXT and bool(option.default)


def _has_own_backslashes(option: Option, text: str) -> bool:
    """Whether backslashes in this value are not escapes, as in a Windows path or a regex."""
    return option.kind in (NAME, NAMES) or text.startswith(REGEX_PREFIX)


def _escaped(option: Option, text: str) -> str:
    return visible(text if _has_own_backslashes(option, text) else text.replace("\\", "\\\\"))


def _unescaped(option: Option, text: str) -> str:
    if _has_own_backslashes(option, text):
        return text
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), text)


def _quoted(word: str) -> str:
    return shlex.quote(word) if set(word) & set(" '\"") else word


def _words(option: Option, text: str) -> list[str]:
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    try:
        return list(words)
    except ValueError:
        raise UsageError("A quotation is not closed.", field=option.name) from None
