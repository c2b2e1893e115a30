"""Parses the values of `--forbid`, which leaves the words that match them out of training.

Each value, or entry, is a literal text, `regex:EXPR`, or `@FILE` for a file with an entry on each
line.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from toktui.engine.base.files import user_path
from toktui.engine.recipe.kinds import TEXTS, ValueKind
from toktui.engine.recipe.list_files import read_lines
from toktui.engine.tokenizer.patterns import REGEX_PREFIX
from toktui.rustbpe import _core

FILE_PREFIX = "@"

_REGEX_SYNTAX = re.compile(r"[\\.+*?()|\[\]{}^$]")


def as_entry(text: str) -> str:
    """The entry that forbids just this text, even if it begins like a file or a regex."""
    if text.startswith((FILE_PREFIX, REGEX_PREFIX)):
        return REGEX_PREFIX + _REGEX_SYNTAX.sub(r"\\\g<0>", text)
    return text


def texts_and_regexes(entries: Sequence[str]) -> tuple[list[str], list[str]]:
    texts = [entry for entry in entries if not entry.startswith(REGEX_PREFIX)]
    regexes = [e.removeprefix(REGEX_PREFIX) for e in entries if e.startswith(REGEX_PREFIX)]
    return texts, regexes


def files_among(entries: Sequence[str]) -> tuple[Path, ...]:
    return tuple(user_path(entry[1:]) for entry in entries if entry.startswith(FILE_PREFIX))


def _read(value: Any) -> tuple[str, ...]:
    """Replace each @FILE with its lines, so that a recipe stays the same if the file changes."""
    entries: list[str] = []
    for entry in TEXTS.read(value):
        entries += _lines(entry[1:]) if entry.startswith(FILE_PREFIX) else [entry]
    return tuple(dict.fromkeys(entries))


def _lines(name: str) -> Iterable[str]:
    remedy = f"To forbid text that begins with @, write {as_entry(FILE_PREFIX + name)}"
    lines = read_lines(name, remedy_if_unreadable=remedy)
    return (as_entry(line) if line.startswith(FILE_PREFIX) else line for line in lines)


@lru_cache(maxsize=8)  # every copy of a recipe checks its options, and regexes compile slowly
def _fault(entries: tuple[str, ...]) -> str:
    if fault := TEXTS.fault(entries):
        return fault
    if REGEX_PREFIX in entries:
        return "has an empty regex."
    regexes = texts_and_regexes(entries)[1]
    if not regexes or not _compile_error(regexes):
        return ""
    errors = ((regex, _compile_error([regex])) for regex in regexes)
    return next((f"cannot use {regex!r}: {error}." for regex, error in errors if error), "")


def _compile_error(regexes: Sequence[str]) -> str:
    try:
        _core.Counter(_core.Splitter(_core.PATTERNS["gpt2"])).without([], regexes, _core.Stop())
    except ValueError as error:
        return str(error).rstrip(".")
    return ""


FORBIDDEN = ValueKind(
    read=_read,
    remedy="Give text, regex:EXPR or @FILE.",
    metavar="TEXT",
    fault=_fault,
    repeatable=True,
)
