"""Users' text, made safe to put on a terminal."""

import unicodedata
from os import PathLike, fspath

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_MARKS = {" ": "·", "\n": "↵", "\t": "→", "·": "\\u00b7", "↵": "\\u21b5", "→": "\\u2192"}
_HIDDEN = frozenset({"Cc", "Cf", "Cs", "Co", "Zl", "Zp"})
_JOINERS = "\u200c\u200d"  # part of the spelling of Persian, Indic scripts and emoji
_STRAY_BYTES = range(0xDC80, 0xDD00)  # where "surrogateescape" keeps them


def visible(
    text: str | bytes | PathLike[str], *, whitespace: bool = False, multiline: bool = False
) -> str:
    r"""Spell out what a terminal would hide or obey: controls, bidi marks and stray bytes.

    `whitespace` is for tokens: it shows spaces, newlines and tabs as `·`, `↵` and `→`.
    `multiline` keeps line breaks. The result is plain text, not markup.

    >>> print(visible(b" caf\xc3\x1b[0m\n", whitespace=True))
    ·caf\xc3\x1b[0m↵
    """
    text = text.decode(errors="surrogateescape") if isinstance(text, bytes) else fspath(text)
    if multiline:
        line_break = _MARKS["\n"] + "\n" if whitespace else "\n"
        return line_break.join(visible(line, whitespace=whitespace) for line in text.split("\n"))
    if text.isprintable() and not whitespace:
        return text
    return "".join(_show(char, whitespace) for char in text)


def _show(char: str, whitespace: bool) -> str:
    if whitespace and char in _MARKS:
        return _MARKS[char]
    category = unicodedata.category(char)
    if category == "Zs" or char in _JOINERS:
        return _escape(char) if whitespace else char
    return _escape(char) if category in _HIDDEN else char


def _escape(char: str) -> str:
    code = ord(char)
    if code < 0x80 or code in _STRAY_BYTES:
        return _ESCAPES.get(char) or f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
