"""A lock between processes, which the system releases if its holder is killed.

The `filelock` library does the same, but importing it adds 0.05 s to every command that writes.
"""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # some network file systems


@contextmanager
def try_lock(path: Path) -> Iterator[bool]:
    """Lock the file `path` without waiting. Gives False if another holder has it.

    The file exists only while it is locked, or after its holder was killed.
    """
    with path.open("ab") as file:
        if not _lock(file.fileno(), path):
            yield False
            return
        try:
            yield True
        finally:
            if sys.platform == "win32":  # it cannot delete a file that is open
                file.close()
            with suppress(OSError):
                path.unlink()


def _lock(descriptor: int, path: Path) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have deleted the file between our opening it and locking it.
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError as error:
        return error.errno in _NO_LOCKS
