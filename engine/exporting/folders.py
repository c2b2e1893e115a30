"""Writing a folder that is too large for memory: beside its place first, and then into it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, explain_os_error
from toktui.engine.base.files import check_writable, partial_path


def check_folder_writable(folder: Path, *, force: bool) -> None:
    """Its files' names are not known yet, so any file that is there may be in the way."""
    if folder.exists() and not folder.is_dir():
        raise ToktuiError(f"{folder} is a file.", "Give the path of a folder.")
    check_writable(partial_path(folder / "probe"))
    if not force and any(folder.glob("*")):
        raise AlreadyExistsError(f"{folder} already holds files.")


@contextmanager
def folder_beside(folder: Path) -> Iterator[Path]:
    """An empty folder on the same disk, which is removed afterwards."""
    scratch = partial_path(folder / "export" if folder.is_dir() else folder)
    try:
        scratch.mkdir(parents=True)
        yield scratch
    except OSError as error:
        raise explain_os_error(error, "write", folder) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def move_into(folder: Path, scratch: Path, *, force: bool) -> None:
    """Other files in `folder` stay."""
    if not folder.exists():
        scratch.rename(folder)
        return
    files = list(scratch.iterdir())
    for file in files:
        check_writable(folder / file.name, force=force)
    for file in files:
        file.replace(folder / file.name)
