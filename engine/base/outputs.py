"""The files that an operation writes: checked before the work, and complete or absent after it.

An operation declares its outputs and the files that it reads, once:

    with context.outputs([out], reads=source_files) as staged:
        staged[out].write(out.path, content)

Each output is written in a hidden folder beside its place, and moved there when the block ends
without an error. The folder is locked meanwhile, so two runs never write the same output. A run
that is killed leaves its folder, and the next run that writes in the same place removes it.
"""

import errno
import os
import platform
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO, NamedTuple

from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, UsageError, explain_os_error
from toktui.engine.base.files import StrPath, check_writable
from toktui.engine.base.locks import try_lock

START_AGAIN = "Pass --force, without --resume, to start again."

_SUFFIX = ".partial"
_LOCK = "lock"
_HOST = "host"
_CHECKPOINT = "checkpoint.json"
_LONGEST_NAME_BYTES = 240

Reads = Collection[StrPath]


class BusyError(ToktuiError):
    """Another process is writing the same output."""


class Output(NamedTuple):
    """A file or a folder that the user asked for."""

    path: Path
    files: tuple[Path, ...] = ()
    """Every file that will be written or removed, if that is not `path` alone.

    For a folder this may be empty, if the names are not known yet. The folder must then hold no
    files, unless `force` is set.
    """
    is_folder: bool = False
    force: bool = False
    """Whether files that exist may be replaced. A file that the operation reads never is."""
    resume: bool = False
    """Whether to go on from the checkpoint that an interrupted run left."""

    @property
    def known_files(self) -> tuple[Path, ...]:
        return self.files or (() if self.is_folder else (self.path,))

    @property
    def hidden_folder(self) -> Path:
        """Where the output is written. It is on the output's own disk, so that moving is instant.

        A folder that exists may be a mount point, or have a parent that cannot be written, so its
        hidden folder lies inside it.
        """
        if self.is_folder and self.path.is_dir():
            return self.path / f".toktui{_SUFFIX}"
        name = os.fsdecode(os.fsencode(self.path.name)[:_LONGEST_NAME_BYTES])
        return self.path.with_name(f".{name}{_SUFFIX}")

    @property
    def is_unfinished(self) -> bool:
        """Whether an interrupted run left a checkpoint."""
        return os.path.exists(self.hidden_folder / _CHECKPOINT)  # noqa: PTH110  (never raises)


def check_outputs(outputs: Sequence[Output], reads: Reads = ()) -> None:
    """Raise now, before the work, whatever would keep these outputs from being written."""
    files = [file for output in outputs for file in output.known_files]
    _check_not_input([*(output.path for output in outputs), *files], reads)
    taken: set[Path] = set()
    for output in outputs:
        own = {Path(os.path.realpath(file)) for file in output.known_files}
        if shared := taken & own:
            raise UsageError(f"Two outputs would write {min(shared)}.", "Give each a path.", "out")
        taken |= own
        _check_output(output)


def check_standard_output(reads: Iterable[Path]) -> None:
    """Refuse `>> FILE` for a file that is read, which would feed the text back in without end."""
    _check_not_input(reads, ["/dev/stdout"])  # in this order, so that the error names the file


def unfinished_work(output: Output, place: Path) -> AlreadyExistsError:
    """The error for a run that would discard the checkpoint in `place` without being asked to."""
    return AlreadyExistsError(
        f"Unfinished work on {output.path} is waiting in {place}.",
        "Pass --resume to go on with it, or --force to start again.",
    )


def _check_not_input(outputs: Iterable[Path], reads: Reads) -> None:
    """Refuse to write over a file that is read, by whatever name or link, even with `--force`."""
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    for source in reads if existing else ():
        if output := existing.get(_identity(source) or (-1, -1)):
            cause = f"{output} is both an input and an output, and would be destroyed."
            raise UsageError(cause, "Choose another path to write to.", "out")


def _identity(path: StrPath) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116  (twice as fast, and a corpus may have many files)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _check_output(output: Output) -> None:
    path = output.path
    if path.parts[:1] in (("s3:",), ("gs:",)):
        raise UsageError("--out must be a local path.", "Upload the files afterwards.", "out")
    if output.is_unfinished and not (output.resume or output.force):
        raise unfinished_work(output, output.hidden_folder)
    if output.is_folder and os.path.isfile(path):  # noqa: PTH113  (never raises)
        raise ToktuiError(f"{path} is a file.", "Give the path of a folder.")
    for file in output.known_files:
        check_writable(file, force=output.force or output.is_unfinished)
    if not output.known_files:
        check_writable(path / "file", force=True)
        if not output.force and any(not _is_hidden_folder(file) for file in path.glob("*")):
            raise AlreadyExistsError(f"{path} already holds files.")


class Staged:
    """One output while it is written. Nothing here is visible to the user before `commit`."""

    def __init__(self, output: Output) -> None:
        self.output = output
        self.folder = output.hidden_folder
        """The hidden folder. An operation may keep files of its own here."""
        self.checkpoint = self.folder / _CHECKPOINT
        """While this file exists, an interrupted run keeps the folder for `--resume`."""
        self.tree = self.folder / "files"
        """The folder of the finished files. `commit` moves everything in it to the destination."""
        self._place = output.path if output.is_folder else output.path.parent
        self._moves: dict[Path, Path] = {}
        self._removals: list[Path] = []

    def path(self, final: Path) -> Path:
        """Return the temporary path at which to write the file that will become `final`.

        `commit` moves the files into place in the order of these calls.
        """
        staged = self._moves[final] = self.tree / final.relative_to(self._place)
        staged.parent.mkdir(parents=True, exist_ok=True)
        return staged

    def write(self, final: Path, content: bytes) -> None:
        self.path(final).write_bytes(content)

    def move(self, own_file: Path, final: Path) -> None:
        """Arrange for `commit` to move `own_file`, which is in the hidden folder, to `final`."""
        self._moves[final] = own_file

    def remove(self, final: Path) -> None:
        """Arrange for `commit` to delete the old file `final`, before it moves any new file."""
        self._removals.append(final)

    @contextmanager
    def writing_durably(self, path: Path) -> Iterator[BinaryIO]:
        """Open a temporary file, which is flushed to disk and renamed to `path` after the block.

        So `path` is complete even after a power cut. A checkpoint is written like this, after the
        files that it refers to.
        """
        growing = self.folder / "growing"
        with growing.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        growing.replace(path)

    def clear(self) -> None:
        """Discard all that was written so far, by this run or an interrupted one."""
        _empty(self.folder, keep=(_LOCK, _HOST))

    def commit(self, reads: Reads) -> None:
        """Move the files to their places. If that is interrupted, a resumed run can repeat it."""
        found = sorted(file for file in self.tree.rglob("*") if not file.is_dir())
        unordered = {self._place / file.relative_to(self.tree): file for file in found}
        moves = {final: file for final, file in unordered.items() if final not in self._moves}
        moves |= self._moves
        # Check again: a folder's file names may be known only now, and a file may have appeared
        # during the work.
        _check_not_input({*moves, *self._removals} - {*self.output.known_files}, reads)
        for final in moves:
            check_writable(final, force=self.output.force or self.checkpoint.exists())
        for final in self._removals:
            final.unlink(missing_ok=True)
        if moves and moves == unordered and not os.path.lexists(self._place):
            self.tree.rename(self._place)
        else:
            for final, file in moves.items():
                if file.exists() or not final.exists():
                    final.parent.mkdir(parents=True, exist_ok=True)
                    _move(file, final)
        self.clear()


@contextmanager
def staging(
    outputs: Sequence[Output], reads: Reads, before_commit: Callable[[], None]
) -> Iterator[dict[Output, Staged]]:
    """Check, lock and stage the outputs, and commit them when the block ends without an error."""
    check_outputs(outputs, reads)
    with ExitStack() as held:
        staged = {output: held.enter_context(_held(output)) for output in outputs}
        yield staged
        before_commit()
        for each in staged.values():
            each.commit(reads)


@contextmanager
def _held(output: Output) -> Iterator[Staged]:
    """Lock the hidden folder. On leaving it is removed, unless it holds a checkpoint."""
    staged = Staged(output)
    folder = staged.folder
    new_parents = list(takewhile(lambda parent: not parent.exists(), folder.parents))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with try_lock(folder / _LOCK) as is_ours:
            if not is_ours:
                raise BusyError(f"Another toktui is writing {output.path}.", "Wait for it.")
            _check_output(output)  # another run may have ended while this one began
            if not (output.resume and staged.checkpoint.exists()):
                staged.clear()
            (folder / _HOST).write_bytes(_host_name())
            for place in {folder.parent, output.path.parent}:
                _remove_abandoned_folders(place, folder)
            try:
                yield staged
            finally:
                if not staged.checkpoint.exists():
                    _empty(folder, keep=(_LOCK,))
    except OSError as error:
        raise explain_os_error(error, "write", output.path) from error
    finally:
        for path in (folder, *new_parents):
            with suppress(OSError):  # a folder that is not empty stays
                path.rmdir()


def _remove_abandoned_folders(place: Path, own: Path) -> None:
    """Remove the hidden folders that killed runs left in `place`, unless they can be resumed.

    Only this machine's are removed, because a shared disk may not show another machine's locks.
    """
    for folder in place.glob(f".*{_SUFFIX}"):
        with suppress(OSError):
            if folder == own or (folder / _HOST).read_bytes() != _host_name():
                continue
            if (folder / _CHECKPOINT).exists():  # locking it would turn away a run that resumes it
                continue
            with try_lock(folder / _LOCK) as is_free:
                if is_free and not (folder / _CHECKPOINT).exists():
                    _empty(folder, keep=(_LOCK,))
            folder.rmdir()


def _move(file: Path, final: Path) -> None:
    try:
        file.replace(final)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        shutil.move(file, final)  # some files of an output may lie in a folder on another disk


def _empty(folder: Path, keep: Sequence[str]) -> None:
    (folder / _CHECKPOINT).unlink(missing_ok=True)  # first, so that it never names lost files
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name not in keep:
            path.unlink()


def _is_hidden_folder(path: Path) -> bool:
    return path.name.startswith(".") and path.name.endswith(_SUFFIX)


def _host_name() -> bytes:
    return platform.node().encode()
