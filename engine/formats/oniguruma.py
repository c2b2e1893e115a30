"""Between tiktoken's regex dialect, which is ours, and Oniguruma's, which Hugging Face uses.

They look alike and differ quietly: in Oniguruma `\\p{N}{1,3}+` repeats the group of three
instead of being possessive, and `$` matches at the end of every line.
"""

import re
from collections.abc import Callable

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


class DialectError(ValueError):
    """Syntax that means different things in the two. `str()` gives that syntax."""


def to_oniguruma(pattern: str) -> str:
    # Nothing after it in its alternative can make it give anything back, so the `+` can go.
    pattern = pattern.replace(r"|\p{N}{1,3}+|", r"|\p{N}{1,3}|")
    return _translate(pattern, _export_piece, "(?>{})")


def from_oniguruma(pattern: str) -> str:
    """Our named patterns come back as themselves, and so keep their hand-written splitters."""
    named = list(_core.PATTERNS.values())
    for ours in (*named, *filter(None, map(_core.phrase_pattern, named))):
        if to_oniguruma(ours) == pattern:
            return ours
    return _translate(pattern, _import_piece, "(?:{})+")


def _export_piece(piece: str) -> str:
    if re.fullmatch(r"\\[pP]\w", piece):
        return f"{piece[:2]}{{{piece[2]}}}"
    if piece.startswith(r"\u{"):
        return r"\x" + piece[2:]
    if re.fullmatch(r"\\x[89a-fA-F]\w", piece):  # a byte there, a character here
        return rf"\x{{{piece[2:]}}}"
    return _TO_ONIGURUMA.get(piece, piece.replace("(?P<", "(?<"))


def _import_piece(piece: str) -> str:
    if piece in (r"\w", r"\W", r"\Z") or re.fullmatch(r"\\[pP]\w|\\x[89a-fA-F]\w", piece):
        raise DialectError(piece)
    return _FROM_ONIGURUMA.get(piece, piece)


def _translate(pattern: str, translate: Callable[[str], str], interval_plus: str) -> str:
    """`interval_plus` spells `x{m,n}+` in the other dialect, given `x{m,n}`."""
    output: list[str] = []
    openings: list[int] = []
    atom = classes = 0  # where in `output` the last atom began; how many `[` are open
    for piece in _PIECE.findall(pattern):
        if piece.startswith("[:") or (not classes and _is_ambiguous(piece, first=not output)):
            raise DialectError(piece)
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
    """Flags other than `i`, a flag in mid-pattern, word boundaries, and a lazy `{n}?`."""
    if re.fullmatch(r"\(\?[a-zA-Z-]+[:)]", piece):
        return piece not in ("(?i:", "(?-i:") and not (piece == "(?i)" and first)
    return piece in (r"\b", r"\B", r"\<", r"\>") or bool(re.fullmatch(r"\{\d+\}\?", piece))
