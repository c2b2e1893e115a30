"""Globs for names that are not on a disk, in the dialect that Python's `glob` has on one."""

import fnmatch
import re

_WILDCARD = re.compile(r"\*\*/?|[*?]|\[(?:!.|[^!/])[^\]/]*\]")


def has_wildcards(glob: str) -> bool:
    return _WILDCARD.search(glob) is not None


def before_wildcards(glob: str) -> str:
    """The folder that a glob searches, or else the path itself."""
    wildcard = _WILDCARD.search(glob)
    return glob[: wildcard.start()].rpartition("/")[0] if wildcard else glob


def glob_regex(glob: str, *, star_crosses_folders: bool = False) -> re.Pattern[str]:
    """A regex for `fullmatch`. A folder that matches brings its contents, as the group `inside`."""
    char = "." if star_crosses_folders else "[^/]"
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": f"{char}*", "?": char}
    regex = ""
    for index, piece in enumerate(re.split(f"({_WILDCARD.pattern})", glob.rstrip("/"))):
        regex += (meanings.get(piece) or _one_of(piece)) if index % 2 else re.escape(piece)
    return re.compile(f"{regex}(?P<inside>/.*)?", re.DOTALL)


def _one_of(brackets: str) -> str:
    """`fnmatch` knows the corners of a set such as [!a-c], but anchors its regex at the end."""
    return "(?!/)" + re.sub(r"\\[Zz]$", "", fnmatch.translate(brackets))
