"""The kinds of value that options take: how each is read, checked and written back."""

import math
import os
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple

from toktui.engine.base.units import parse_count, parse_megabytes, parse_size

_LARGEST = 2**63 - 1
_SWITCH_WORDS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


class ValueKind(NamedTuple):
    """One type of option value, such as a count or a size, with the functions that handle it."""

    read: Callable[[Any], Any]
    """Turns a Python value, or text as it is typed, into the option's value."""
    remedy: str
    metavar: str = ""
    spell: Callable[[Any], str] = str
    """Turns a value into text that `read` accepts. For a repeatable option it gets one item."""
    fault: Callable[[Any], str] = lambda _: ""
    """Says what is wrong with a value, in words that follow the flag. Empty if it is valid."""
    repeatable: bool = False


def _text(value: Any) -> str:
    text = os.fspath(value)
    if not isinstance(text, str):
        raise TypeError
    return text


def _texts(value: Any) -> tuple[str, ...]:
    if isinstance(value, str | os.PathLike):
        return (_text(value),)
    if isinstance(value, Mapping):  # its values, such as ids, would be ignored
        raise TypeError
    texts = tuple(map(_text, value))
    # The order decides ids, and a set's order differs from one process to the next.
    return tuple(sorted(texts)) if isinstance(value, set | frozenset) else texts


def _switch(value: Any) -> bool:
    """Read true or false. `bool` will not do, because it takes the text "false" for true."""
    if (switch := _SWITCH_WORDS.get(str(value).strip().lower())) is None:
        raise ValueError
    return switch


def _number(value: Any) -> float:
    if isinstance(value, bool):
        raise TypeError
    return float(value)


def _count(value: Any) -> int:
    if isinstance(value, str):
        return parse_count(value)
    if isinstance(value, bool) or value != int(value):
        raise ValueError
    return int(value)


def _shares(value: Any) -> tuple[float, ...]:
    if isinstance(value, str):
        value = [part.strip().removesuffix("%") for part in value.split(",")]
    if isinstance(value, Mapping | Set | bytes):  # none of these lists shares in the sources' order
        raise TypeError
    return tuple(map(_number, value))


def _fraction(value: Any) -> float:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(f"{value.strip().removesuffix('%').strip()}e-2")
    return _number(value)


def _spell_fraction(fraction: float) -> str:
    percent = f"{fraction * 100:g}%"
    return percent if "e" not in percent and _fraction(percent) == fraction else repr(fraction)


def _spell_number(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def _outside(most: float) -> Callable[[Any], str]:
    return lambda number: "" if 0 <= number <= most else f"cannot be {number}."


def _not_unicode(text: str | None) -> str:
    """Report a lone surrogate, which is how Python receives an argument that is not UTF-8."""
    is_broken = any("\ud800" <= char <= "\udfff" for char in text or "")
    return f"{text!a} is not valid Unicode." if is_broken else ""


def _empty_or_not_unicode(texts: tuple[str, ...]) -> str:
    return "cannot be empty." if "" in texts else next(filter(None, map(_not_unicode, texts)), "")


SWITCH = ValueKind(read=_switch, remedy="Give True or False.")
NAME = ValueKind(read=_text, remedy="Give a string.", metavar="NAME")
"""A name or a path, which need not be valid Unicode."""
CHOICE = ValueKind(read=lambda value: str(value).strip().lower(), remedy="")
"""One of the option's choices, in any letter case."""
NAMES = ValueKind(read=_texts, remedy="Give strings.", metavar="NAME", repeatable=True)
TEXT = ValueKind(read=_text, remedy="Give a string.", metavar="TEXT", fault=_not_unicode)
TEXTS = ValueKind(
    read=_texts, remedy="Give text.", metavar="TEXT", fault=_empty_or_not_unicode, repeatable=True
)
COUNT = ValueKind(
    read=_count, remedy="Give a whole number, 0 or more.", metavar="N", fault=_outside(_LARGEST)
)
SIZE = ValueKind(
    read=lambda value: parse_size(value) if isinstance(value, str) else _count(value),
    remedy="Give a size such as 8GB.",
    metavar="SIZE",
    fault=_outside(_LARGEST),
)
MEGABYTES = ValueKind(
    read=lambda value: parse_megabytes(value) if isinstance(value, str) else _number(value),
    remedy="Give a number of megabytes, such as 500 or 0.5, or 0 to read it all.",
    metavar="MB",
    spell=_spell_number,
    fault=_outside(_LARGEST / 2e6),
)
FRACTION = ValueKind(
    read=_fraction,
    remedy="Give a share below 100%, such as 1% or 0.01.",
    metavar="SHARE",
    spell=_spell_fraction,
    fault=lambda fraction: "" if 0 <= fraction < 1 else f"cannot be {fraction:.0%}.",
)
NUMBER = ValueKind(
    read=_number,
    remedy="Give a number, 0 or more.",
    metavar="NUMBER",
    spell=_spell_number,
    fault=_outside(math.inf),
)
SHARES = ValueKind(
    read=_shares,
    remedy="Give one share for each source, as in 60,30,10.",
    metavar="SHARES",
    spell=lambda shares: ",".join(map(_spell_number, shares)),
)
