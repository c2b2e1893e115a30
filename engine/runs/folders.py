"""Run folders: naming, saving, listing, renaming and deleting them.

A run is the saved result of one training or pruning. The name `latest` stands for the run that was
saved last.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, UsageError, explain_os_error
from toktui.engine.base.files import user_path, write_file
from toktui.engine.base.outputs import Output, Reads, Staged, check_outputs
from toktui.engine.runs.exports import find_exports
from toktui.engine.runs.paths import (
    LATEST,
    RUN_FILE,
    RUN_FILES,
    RUN_NAME,
    TOKENIZER_FILE,
    find_run_path,
    latest_pointer,
    pointed_run_path,
    runs_folder,
)
from toktui.engine.runs.run import Run, RunSummary
from toktui.engine.runs.run_file import load_run, load_summary

_RESERVED_NAMES = (LATEST, "gpt2", "gpt4", "cl100k", "o200k")


def named_run_path(name: str) -> Path:
    if not RUN_NAME.fullmatch(name):
        remedy = "Use up to 80 letters, digits, dots and dashes. For a path, use --out."
        raise UsageError(f"{name!r} cannot name a run.", remedy, "name")
    if name.lower() in _RESERVED_NAMES:
        raise UsageError(f"The name {name!r} has a meaning already.", "Choose another.", "name")
    return runs_folder() / name


def free_run_paths(stem: str) -> Iterator[Path]:
    """Yield the paths that are free for a new run: `stem`, `stem-2`, `stem-3` and so on."""
    stem = re.sub(r"[^\w+]+", "-", stem).strip("-+")[:60] or "run"
    paths = (runs_folder() / (stem if n == 1 else f"{stem}-{n}") for n in count(1))
    return (path for path in paths if not path.exists())


def check_run_writable(path: Path, *, force: bool = False) -> None:
    with suppress(OSError):
        if path.is_file():
            raise ToktuiError(f"{path} is a file.", "A run needs a folder.")
        if not force and (path / RUN_FILE).exists():
            raise AlreadyExistsError(f"There is a run in {path} already.")
    check_outputs([_output(path, force)])


def _output(path: Path, force: bool) -> Output:
    return Output(path, tuple(path / name for name in RUN_FILES), is_folder=True, force=force)


def check_not_of_a_run(path: Path) -> None:
    """Refuse to write over one file of a run. Its files describe each other and must match."""
    names = RUN_FILE, TOKENIZER_FILE
    if path.name in RUN_FILES and all(path.with_name(name).is_file() for name in names):
        raise ToktuiError(f"{path} belongs to a run, which this would destroy.", "Write elsewhere.")


@contextmanager
def writing_run(path: Path, context: Context, force: bool, reads: Reads) -> Iterator[Staged]:
    """Yield the place to write a run's files. When the block ends, the run becomes `latest`.

    If this replaces a run, that run's exports are deleted, because they have the old ids.
    """
    output = _output(path, force)
    with context.outputs([output], reads) as staged:
        yield staged[output]
        exports, lookalikes = find_exports(path) if force else ([], [])
    _remove(exports, path)
    if exports:
        context.note(f"Removed the exports of the run that was here: {_names(exports, path)}.")
    if lookalikes:
        context.warn(
            f"{path} still holds {_names(lookalikes, path)}, from before this run and not "
            "with its ids. Export again with --force, or remove them."
        )
    with suppress(ToktuiError):  # a run saved elsewhere is good without a writable home
        write_file(latest_pointer(), bytes(path), force=True)


def find_run(reference: str) -> Run:
    """The run that a name, `latest` or a folder's path stands for."""
    given = user_path(reference)
    path = given if (given / RUN_FILE).is_file() else find_run_path(reference)
    if path is not None:
        return load_run(path)
    if reference == LATEST:
        raise ToktuiError("There is no run yet.", "Make one with `toktui train`.")
    raise ToktuiError(f"There is no run named {reference!r}.", "`toktui runs` lists them.")


def list_runs(problems: list[ToktuiError] | None = None) -> list[RunSummary]:
    """Every run, newest first. The error of a run that cannot be read is added to `problems`."""
    runs = []
    for path in _run_paths():
        try:
            runs.append(load_summary(path))
        except ToktuiError as error:
            if problems is not None:
                problems.append(error)
    return sorted(runs, key=lambda run: run.created, reverse=True)


def rename_run(run: RunSummary, name: str) -> Run:
    if run.path.parent != runs_folder():
        cause = f"This run was saved with --out, so its name is that of your folder {run.path}."
        raise ToktuiError(cause, "toktui does not move your folders. Rename it yourself.")
    target = named_run_path(name)
    if target != run.path and target.exists():
        raise AlreadyExistsError(f"There is a run named {name!r} already.", "Choose another name.")
    was_latest = run.path == pointed_run_path()
    try:
        run.path.rename(target)
    except OSError as error:
        raise explain_os_error(error, "rename", run.path) from error
    if was_latest:
        write_file(latest_pointer(), bytes(target), force=True)
    return load_run(target)


def delete_run(run: RunSummary) -> list[Path]:
    """Delete the run and its own exports. Other files stay in its folder, and are returned."""
    exports, _ = find_exports(run.path)
    _remove([*(run.path / name for name in RUN_FILES), *exports], run.path)
    with suppress(OSError):
        run.path.rmdir()
    return sorted(run.path.glob("*"))


def _remove(files: Sequence[Path], folder: Path) -> None:
    """Delete the files, and any subfolder of `folder` that this leaves empty."""
    for file in files:
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            raise explain_os_error(error, "delete", file) from error
    for subfolder in {file.parent for file in files} - {folder}:
        with suppress(OSError):
            subfolder.rmdir()


def _names(files: Sequence[Path], folder: Path) -> str:
    return ", ".join(str(file.relative_to(folder)) for file in files)


def _run_paths() -> set[Path]:
    """The folders of the runs in toktui's home, and of the latest run if it is elsewhere."""
    paths = {file.parent for file in runs_folder().glob(f"[!.]*/{RUN_FILE}")}
    latest = pointed_run_path()
    return paths | {latest} if latest else paths
