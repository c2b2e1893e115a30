"""Matching globs against names that are not on a disk, by the rules of Python's `glob`."""

import fnmatch
import re

_WILDCARD = re.compile(r"\*\*/?|[*?]|\[(?:!.|[^!/])[^\]/]*\]")


def has_wildcards(glob: str) -> bool:
    return _WILDCARD.search(glob) is not None


def before_wildcards(glob: str) -> str:
    """The folder before a glob's first wildcard. A path with no wildcard is returned whole."""
    wildcard = _WILDCARD.search(glob)
    return glob[: wildcard.start()].rpartition("/")[0] if wildcard else glob


def glob_regex(glob: str, *, star_crosses_folders: bool = False) -> re.Pattern[str]:
    """Turn a glob into a regex for `fullmatch`.

    A path below a matching folder matches too, and the rest of it is the group `inside`.
    """
    char = "." if star_crosses_folders else "[^/]"
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": f"{char}*", "?": char}
    regex = ""
    for index, piece in enumerate(re.split(f"({_WILDCARD.pattern})", glob.rstrip("/"))):
        regex += (meanings.get(piece) or _one_of(piece)) if index % 2 else re.escape(piece)
    return re.compile(f"{regex}(?P<inside>/.*)?", re.DOTALL)


def _one_of(brackets: str) -> str:
    """Turn a set such as [!a-c] into a regex: that of `fnmatch`, without its final anchor."""
    return "(?!/)" + re.sub(r"\\[Zz]$", "", fnmatch.translate(brackets))
