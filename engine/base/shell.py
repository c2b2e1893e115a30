"""Commands for people to copy into a shell."""

import shlex
from collections.abc import Iterable
from os import PathLike, fspath

from toktui.engine.base.display import visible

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\", "'": "\\'"}


def command_line(words: Iterable[str | PathLike[str]]) -> str:
    """Join words into a line that is safe to print, and that bash and zsh split back into them."""
    return " ".join(quote(fspath(word)) for word in words)


def quote(word: str) -> str:
    r"""Quote a word for a shell. Control and invisible characters are escaped, as in `$'\n'`."""
    if visible(word) == word:
        return shlex.quote(word)
    return f"$'{''.join(map(_escape, word))}'"


def as_argument(path: str) -> str:
    """Spell a path so that a command cannot mistake it for a flag."""
    return f"./{path}" if path.startswith("-") and path != "-" else path


def _escape(char: str) -> str:
    if char in _ESCAPES or visible(char) == char:
        return _ESCAPES.get(char, char)
    # As bytes, because what bash makes of \u depends on its locale.
    is_stray_byte = "\udc80" <= char <= "\udcff"
    data = char.encode(errors="surrogateescape" if is_stray_byte else "surrogatepass")
    return "".join(f"\\x{byte:02x}" for byte in data)
