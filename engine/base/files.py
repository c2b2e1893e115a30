"""Where toktui keeps things, and how it writes them: whole or not at all."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, explain_os_error


def home() -> Path:
    """The folder of runs, downloads and caches. It may not exist yet."""
    if chosen := os.environ.get("TOKTUI_HOME"):
        return Path(chosen).expanduser()
    from platformdirs import user_data_path

    return user_data_path("toktui", appauthor=False)


def nanochat_base() -> Path:
    return Path(os.environ.get("NANOCHAT_BASE_DIR") or "~/.cache/nanochat").expanduser()


def partial_path(path: Path) -> Path:
    """A fresh, hidden name beside `path`, for its content until that is complete."""
    return path.with_name(f".{path.name[:64]}.{os.urandom(4).hex()}.partial")


def check_writable(path: Path, *, force: bool = False) -> None:
    """Fail now, before the work, if the file `path` could not be written. Leaves no trace."""
    try:
        if path.is_dir():
            raise ToktuiError(f"{path} is a folder.", "Give the path of a file.")
        if path.exists() and not path.is_file():
            raise ToktuiError(f"{path} is not a regular file.", "Give the path of a file.")
        if path.exists() and not force:
            raise AlreadyExistsError(f"{path} already exists.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        probe = partial_path(folder / path.name)
        try:
            probe.write_bytes(b"\0")
        finally:
            with suppress(OSError):
                probe.unlink()
    except OSError as error:
        raise explain_os_error(error, "write", path) from error


@contextmanager
def atomic_write(path: Path, *, force: bool = False) -> Iterator[BinaryIO]:
    """Open a file that gets its name only if the block ends well."""
    check_writable(path, force=force)
    partial = partial_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise explain_os_error(error, "write", path) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_file(path: Path, content: bytes, *, force: bool = False) -> None:
    with atomic_write(path, force=force) as file:
        file.write(content)


def write_folder(folder: Path, contents: Mapping[str, bytes], *, force: bool = False) -> None:
    """Write files that belong together, all or none. Other files in the folder stay."""
    for name in contents:
        check_writable(folder / name, force=force)
    if not folder.exists():
        _write_new_folder(folder, contents)
        return
    with ExitStack() as renames:
        for name, content in contents.items():
            file = renames.enter_context(atomic_write(folder / name, force=force))
            file.write(content)
            file.flush()  # a full disk must show before the first rename


def _write_new_folder(folder: Path, contents: Mapping[str, bytes]) -> None:
    partial = partial_path(folder)
    try:
        partial.mkdir(parents=True)
        for name, content in contents.items():
            (partial / name).write_bytes(content)
        partial.rename(folder)
    except OSError as error:
        raise explain_os_error(error, "write", folder) from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
