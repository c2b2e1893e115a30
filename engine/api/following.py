"""Running a job for a Python caller: progress on one line, and its warnings as Python's own."""

import shutil
import sys
from typing import TypeVar

from toktui.engine.api.interface import warn_of
from toktui.engine.base.jobs import AnyJob, Job

Result = TypeVar("Result")

_QUIET_SECONDS = 1.0  # a call that ends sooner shows nothing
_REDRAW_SECONDS = 0.25


def follow(job: Job[Result], progress: bool | None) -> Result:
    """Run a job and return its result. By default, progress shows in a terminal or a notebook."""
    line = _Line(job)
    is_shown = _is_watched() if progress is None else progress
    try:
        return job.run(line.draw if is_shown else None)
    finally:
        line.clear()
        warn_of(job.notices)


def _is_watched() -> bool:
    is_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))
    return is_notebook or (sys.stderr is not None and sys.stderr.isatty())


class _Line:
    """A line of progress. It is redrawn after a carriage return, which notebooks understand too."""

    def __init__(self, job: AnyJob) -> None:
        self._job = job
        self._width = 0
        self._due = _QUIET_SECONDS

    def draw(self) -> None:
        if self._job.seconds < self._due:
            return
        self._due = self._job.seconds + _REDRAW_SECONDS
        now = self._job.context.progress
        percent = "" if now.fraction is None else f" {int(now.fraction * 100)}%"
        text = ", ".join([f"{now.phase.capitalize()}{percent}", *now.measures()])
        self._write(text[: shutil.get_terminal_size().columns - 1])

    def clear(self) -> None:
        if self._width:
            self._write("")

    def _write(self, text: str) -> None:
        print(f"\r{text.ljust(self._width)}\r", end="", file=sys.stderr, flush=True)
        self._width = len(text)
