"""Runs a command's job, and prints its progress, notices and result."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from toktui.cli.events import emit
from toktui.cli.progress import EventView, Extras, View
from toktui.cli.terminal import hang, is_terminal, paint, say, tell
from toktui.engine.base.context import POLL_SECONDS, Notice
from toktui.engine.base.display import visible
from toktui.engine.base.jobs import AnyJob, Job

if TYPE_CHECKING:
    from rich.console import Console

Result = TypeVar("Result")

_PATIENCE_SECONDS = 1.0  # a repeat within this time is ignored: `timeout` sends Ctrl-C twice


class Printer:
    """Prints a command's result to standard output, and its progress and notices to standard error.

    With `json`, the progress, the warnings and the result go to standard output as events.
    """

    def __init__(self, json: bool = False) -> None:
        self.json = json

    def follow(
        self,
        job: Job[Result],
        detail: Callable[[Any], str] | None = None,
        *,
        fields: Callable[[Any], Mapping[str, Any]] | None = None,
        progress: bool = True,
    ) -> Result:
        """Run a job while showing its progress and notices, and return its result.

        Ctrl-C cancels it. Given the job's progress, `detail` returns extra text for the progress
        line, and `fields` returns extra fields for the JSON event.
        """
        with _cancelled_by_signals(job):
            job.start()
            try:
                self._watch(job, self._view(Extras(detail, fields)) if progress else None)
            finally:
                if not job.wait(0):  # showing the progress failed, as when a pipe closes
                    job.cancel()
                    job.wait()
        return job.result()

    def result(self, content: Any, show: Callable[[], object]) -> None:
        """Print the result: `content` as an event with `--json`, or else by calling `show`."""
        if self.json:
            emit("result", content)
        else:
            show()

    def summary(self, headline: str, rows: Iterable[tuple[str, str]] = ()) -> None:
        """Print a headline, then aligned labels and values. Rows with no value are left out."""
        say(paint(visible(headline), "green"))
        shown = [(visible(label), visible(value)) for label, value in rows if value]
        width = max((len(label) for label, _ in shown), default=0)
        for label, value in shown:
            say(f"  {paint(label.ljust(width), 'dim')}  {hang(value, width + 4, sys.stdout)}")

    def next_steps(self, steps: Iterable[tuple[str, str]]) -> None:
        """Print commands that the user may want to run next. A step is (purpose, command)."""
        say()
        for purpose, command in steps:
            say(f"{paint(purpose.ljust(19), 'dim')} {paint(visible(command), 'cyan')}")

    def note(self, text: str) -> None:
        tell("note", text)

    def warn(self, text: str) -> None:
        if self.json:
            emit("warning", {"message": text})
        else:
            tell("warning", text)

    def notices(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            (self.warn if notice.level == "warning" else self.note)(notice.text)

    @cached_property
    def console(self) -> "Console":
        """A Rich console on standard output, for tables. It never reads a string as markup."""
        from rich.console import Console

        # A pipe has no width, and a table squeezed into a guessed one would lose text.
        width = None if sys.stdout.isatty() or "COLUMNS" in os.environ else 200
        return Console(markup=False, emoji=False, highlight=False, width=width)

    def _view(self, extras: Extras) -> View:
        if self.json:
            return EventView(extras)
        if not is_terminal(sys.stderr):
            return View(extras)
        from toktui.cli.bars import BarView

        return BarView(extras)

    def _watch(self, job: AnyJob, view: View | None) -> None:
        told, phase, due = 0, "starting", time.monotonic() + 0.5
        finished = False
        try:
            while not finished:
                finished = job.wait(POLL_SECONDS)
                if news := job.notices[told:]:
                    told += len(news)
                    if view:
                        view.clear()
                    self.notices(news)
                if view is None or job.error is not None:
                    continue
                now = job.context.progress
                has_final_count = finished and now.done
                if has_final_count or now.phase != phase or time.monotonic() >= due:
                    view.show(now, job.seconds)
                    phase, due = now.phase, time.monotonic() + view.interval
        finally:
            if view:
                view.clear()


@contextmanager
def _cancelled_by_signals(job: AnyJob) -> Iterator[None]:
    """Within this block, Ctrl-C, SIGTERM or SIGHUP cancels the job, which then cleans up.

    In case that hangs, another signal over a second later ends the process at once.
    """
    first: float | None = None

    def handle(number: int, _frame: object) -> None:
        nonlocal first
        first = first or time.monotonic()
        job.cancel()
        if time.monotonic() - first > _PATIENCE_SECONDS:
            if is_terminal(sys.stderr):
                os.write(sys.stderr.fileno(), b"\x1b[?25h\n")  # the bar hid the cursor
            os._exit(128 + signal.SIGINT)

    names = ("SIGINT", "SIGTERM", "SIGHUP")
    in_charge = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in names if in_charge and hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
    previous = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
