"""Where toktui keeps things, and how it writes them: whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path

from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, explain_os_error

StrPath = str | os.PathLike[str]


def home() -> Path:
    """The folder of runs, downloads and caches. It may not exist yet."""
    if chosen := os.environ.get("TOKTUI_HOME"):
        return user_path(chosen)
    from platformdirs import user_data_path

    return user_data_path("toktui", appauthor=False)


def nanochat_base() -> Path:
    return user_path(os.environ.get("NANOCHAT_BASE_DIR") or "~/.cache/nanochat")


def _partial_path(path: Path) -> Path:
    """A unique hidden path beside `path`, where its content is written until it is complete."""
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
        probe = _partial_path(folder / path.name)
        try:
            probe.write_bytes(b"\0")
        finally:
            with suppress(OSError):
                probe.unlink()
    except OSError as error:
        raise explain_os_error(error, "write", path) from error


def user_path(path: StrPath) -> Path:
    """A path as the user typed it. `~` is their home, but `~notes.txt` is an ordinary name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path.expanduser can raise)


def write_file(path: Path, content: bytes, *, force: bool = False) -> None:
    """Write a small internal file, such as a setting, atomically.

    Files that the user asked for are written through `Context.outputs` instead.
    """
    check_writable(path, force=force)
    partial = _partial_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise explain_os_error(error, "write", path) from error
    finally:
        with suppress(OSError):
            partial.unlink()
