"""Translates regexes between tiktoken's syntax, which toktui uses, and Oniguruma's.

Hugging Face's `tokenizers` uses Oniguruma.

The two look alike but differ: in Oniguruma `\\p{N}{1,3}+` repeats the group of three
instead of being possessive, and `$` matches at the end of every line.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from toktui.rustbpe import _core

_ESCAPE = r"\\[pPxu]\{[^}]*\}|\\[pP]\w|\\x\w\w|\\u\w{4}|\\."
_PIECE = re.compile(
    rf"{_ESCAPE}|\[:\^?\w+:\]|\[\^?\]?|\(\?(?:[a-zA-Z-]+[:)]|<?[=!]|P?<\w+>|[:>])"
    r"|\{\d*,?\d*\}[+?]?|[*+?][+?]?|.",
    re.DOTALL,
)
_WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D}"
_TO_ONIGURUMA = {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]", "^": r"\A", "$": r"\z"}
_FROM_ONIGURUMA = {"^": "(?m:^)", "$": "(?m:$)"}
_LLAMA3_START = _core.PATTERNS["llama3"].partition(r"|\p{N}")[0]
_LIGATURES = ("ss", "st", "ff", "fi", "fl")


class DialectError(ValueError):
    """Syntax that means different things in the two dialects. `str()` gives that syntax."""


def to_oniguruma(pattern: str) -> str:
    # This possessive `+` ends its alternative, where there is no backtracking, so it can be
    # dropped.
    pattern = pattern.replace(r"|\p{N}{1,3}+|", r"|\p{N}{1,3}|")
    for plain, grouped in _grouped_digits(pattern):
        pattern = pattern.replace(plain, grouped)
    return _translate(pattern, _export_piece, "(?>{})")


def from_oniguruma(pattern: str) -> str:
    """Translate a regex to our dialect.

    A named pattern comes back exactly as we spell it, so that it keeps its fast splitter.
    """
    named = list(_core.PATTERNS.values())
    for ours in (*named, *filter(None, map(_core.phrase_pattern, named))):
        if to_oniguruma(ours) == pattern:
            return ours
    for plain, grouped in _grouped_digits(pattern):
        pattern = pattern.replace(grouped, plain)
    return _translate(pattern, _import_piece, "(?:{})+")


def _grouped_digits(pattern: str) -> list[tuple[str, str]]:
    """For a variant of Llama 3's pattern, pair each clause for digits with that clause in a group.

    Both forms mean the same. But without the group, tokenizers 1.0 mistakes the variant for Llama
    3's own pattern, and splits digits in threes.
    """
    clauses = (r"\p{N}{1,2}", r"\p{N}+") if pattern.startswith(_LLAMA3_START) else ()
    return [(f"|{clause}|", f"|(?:{clause})|") for clause in clauses]


def _export_piece(piece: str) -> str:
    if re.fullmatch(r"\\[pP]\w", piece):
        return f"{piece[:2]}{{{piece[2]}}}"
    if piece.startswith(r"\u{"):
        return r"\x" + piece[2:]
    # Oniguruma reads `\x80` to `\xff` as bytes, where toktui reads characters.
    if re.fullmatch(r"\\x[89a-fA-F]\w", piece):
        return rf"\x{{{piece[2:]}}}"
    return _TO_ONIGURUMA.get(piece, piece.replace("(?P<", "(?<"))


def _import_piece(piece: str) -> str:
    if piece in (r"\w", r"\W", r"\Z") or re.fullmatch(r"\\[pP]\w|\\x[89a-fA-F]\w", piece):
        raise DialectError(piece)
    return _FROM_ONIGURUMA.get(piece, piece)


def _translate(pattern: str, translate: Callable[[str], str], interval_plus: str) -> str:
    """Translate a regex piece by piece.

    `interval_plus` is a template for the other dialect's way to write what `x{m,n}+` means.
    """
    output: list[str] = []
    openings: list[int] = []
    atom = classes = 0  # where in `output` the last atom began; how many `[` are open
    pieces = _PIECE.findall(pattern)
    _check_ignoring_case(pieces)
    for previous, piece in pairwise(["", *pieces]):
        if piece.startswith("[:") or (not classes and _is_ambiguous(piece, first=not output)):
            raise DialectError(piece)
        # Inside a class, Rust's regexes read these as set operators, and Oniguruma as characters.
        if classes and previous + piece in ("--", "~~"):
            raise DialectError(previous + piece)
        if piece[0] == "[" or (piece[0] == "(" and piece[-1] != ")" and not classes):
            openings.append(len(output))
            classes += piece[0] == "["
        elif openings and piece == ("]" if classes else ")"):
            atom = openings.pop()
            classes -= piece == "]"
        elif not classes and piece[0] == "{" and piece[-1] == "+":
            output[atom:] = [interval_plus.format("".join(output[atom:]) + piece[:-1])]
            continue
        elif not classes:
            atom = len(output)
        output.append(piece if classes and piece[0] != "\\" else translate(piece))
    return "".join(output)


def _is_ambiguous(piece: str, *, first: bool) -> bool:
    """Whether the dialects may read a piece of a regex differently.

    They do for flags other than `i`, a flag in mid-pattern, word boundaries, and a lazy `{n}?`.
    """
    if re.fullmatch(r"\(\?[a-zA-Z-]+[:)]", piece):
        return piece not in ("(?i:", "(?-i:") and not (piece == "(?i)" and first)
    return piece in (r"\b", r"\B", r"\<", r"\>") or bool(re.fullmatch(r"\{\d+\}\?", piece))


def _check_ignoring_case(pieces: Sequence[str]) -> None:
    """Refuse syntax that the dialects match differently when they ignore case.

    With the flag `i`, Oniguruma leaves a property such as `\\p{Lu}` as it is, where we widen it. It
    also matches one character to several, such as `ß` to `ss`, which we never do.
    """
    ignoring, classes = [False], 0  # the flag in each open group; how many `[` are open
    for previous, piece in pairwise(["", *pieces]):
        if piece[0] == "[" or (classes and piece == "]"):
            classes += 1 if piece[0] == "[" else -1
        elif not classes and piece == "(?i)":
            ignoring[-1] = True
        elif not classes and piece[0] == "(":
            ignoring.append({"(?i:": True, "(?-i:": False}.get(piece, ignoring[-1]))
        elif not classes and piece == ")":
            ignoring = ignoring[:-1] or ignoring
        elif ignoring[-1]:
            if not classes and (previous + piece).lower() in _LIGATURES:
                raise DialectError(f"(?i:{previous}{piece})")
            is_property = piece[:2] in (r"\p", r"\P")
            is_caseless = re.fullmatch(r"\\[pP]\{?[NPSZC][a-z]?\}?", piece)
            if len(piece.casefold()) > len(piece) or (is_property and not is_caseless):
                raise DialectError(f"(?i:{piece})")
