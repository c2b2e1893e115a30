"""What makes a pass that writes a file safe to stop: a lock, a hidden folder and a checkpoint."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from toktui.engine.base.context import Context
from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, UsageError, explain_os_error
from toktui.engine.passes.reading import Position
from toktui.engine.sources import Corpus

START_AGAIN = "Pass --force, without --resume, to start again."

_LOCK = "lock"


class Workspace:
    """The unfinished work for `out`. Its names are fixed, so that a later run can find them.

    The job decides what its checkpoint holds. It lies in the folder, unless the job names a place.
    """

    def __init__(
        self,
        out: Path,
        context: Context,
        *,
        resume: bool,
        force: bool,
        checkpoint: Path | None = None,
    ) -> None:
        self.folder = out.with_name(f".{out.name}.partial")
        self.checkpoint = checkpoint or self.folder / "checkpoint.json"
        self._out, self._context = out, context
        self._resume, self._force = resume, force
        self._begun = False

    @property
    def is_unfinished(self) -> bool:
        return self.checkpoint.exists()

    def check(self) -> None:
        """Refuse to discard unfinished work unasked."""
        if self.is_unfinished and not (self._resume or self._force):
            raise AlreadyExistsError(
                f"Unfinished work on {self._out} is waiting in {self.checkpoint}.",
                "Pass --resume to go on with it, or --force to start again.",
            )

    def check_sources(self, corpus: Corpus) -> None:
        if self._resume and not corpus.rereadable:
            raise UsageError("A pipe cannot be resumed.", "Save it to a file first.", "resume")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other runs out. On leaving, the folder stays only if it has unfinished work."""
        try:
            with self._locked():
                self.check()  # a run may have stopped since this one was asked for
                try:
                    yield
                finally:
                    if not self.is_unfinished:
                        self.clear()
                    elif self._begun:
                        self._context.note(
                            "The finished parts are kept. Add --resume to the command to go on."
                        )
        except OSError as error:
            raise explain_os_error(error, "write", self._out) from error
        finally:
            with suppress(OSError):  # it stays if it is not empty
                self.folder.rmdir()

    def start(self, parts: int, restore: Callable[[], Position]) -> Position:
        """Where the pass starts: where `restore` says, or at the first of so many `parts`."""
        if self._resume and self.is_unfinished:
            position = restore()
            self._context.note(f"Resuming after part {position.done:,} of {position.parts:,}.")
        else:
            if self._resume:
                self._context.note("There is nothing to resume, so this starts at the beginning.")
            self.clear()
            position = Position(parts)
        self._begun = True
        return position

    def require_unchanged(self, before: Mapping[str, object], now: Mapping[str, object]) -> None:
        """Both hold all that decides the output, by the names that users know."""
        for name, value in now.items():
            if before.get(name) != value:
                cause = f"Cannot resume {self._out}: the {name} changed since it began."
                raise ToktuiError(cause, START_AGAIN)

    @contextmanager
    def writing(self, path: Path) -> Iterator[BinaryIO]:
        """Open a file that gets the name `path` once it is whole and would outlast a power cut.

        It grows in the folder, so that whatever a killed run leaves is cleared by the next.
        """
        growing = self.folder / "growing"
        with growing.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        growing.replace(path)

    def clear(self) -> None:
        self.checkpoint.unlink(missing_ok=True)  # first, so that it never names lost files
        for path in self.folder.iterdir():
            if path.name != _LOCK:
                path.unlink()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / _LOCK)
        try:
            lock.acquire(blocking=False)
        except TimeoutError:
            raise ToktuiError(f"Another toktui is writing {self._out}.", "Wait for it.") from None
        except NotImplementedError:
            pass  # a network file system without locks
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError):
                (self.folder / _LOCK).unlink()
