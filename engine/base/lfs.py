"""Git LFS pointers: the few lines that a clone holds in place of a file it has not fetched.

Every reader of a user's file checks for one, since it would otherwise pass for a short text or
for a damaged file.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from toktui.engine.base.errors import ToktuiError

LFS_MAGIC = b"version https://git-lfs.github.com/spec/v1"

_LONGEST_POINTER = 1024  # by Git LFS's specification
_POINTER = re.compile(
    re.escape(LFS_MAGIC) + rb"\r?\n(?:ext-.*\n)*oid sha256:[0-9a-f]+\r?\nsize \d+\s*"
)


def is_lfs_pointer(head: bytes) -> bool:
    """Whether a file is a pointer. `head` is all of the file, or at least its first kilobyte."""
    return len(head) < _LONGEST_POINTER and _POINTER.fullmatch(head) is not None


def refuse_lfs_pointer(name: str | os.PathLike[str], head: bytes | None = None) -> None:
    """Raise if the file is a pointer. Without `head`, the start of the file `name` is read."""
    if head is None and os.path.isfile(name):  # noqa: PTH113  (Path.is_file can raise)
        # A file that cannot be opened is left for its own reader to explain.
        with suppress(OSError), Path(name).open("rb") as file:
            head = file.read(_LONGEST_POINTER)
    if head and is_lfs_pointer(head):
        cause = f"{name} is a Git LFS pointer, not the file that it stands for."
        raise ToktuiError(cause, "Run `git lfs pull` in its repository, or download the file.")
