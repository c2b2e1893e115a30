"""Long operations: each runs on its own thread, can be cancelled, and reports progress as data."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, Literal, Self, TypeVar, final

from toktui.engine.base.context import POLL_SECONDS, Context, Notice
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.rustbpe import _core

Result = TypeVar("Result")
State = Literal["waiting", "running", "done", "failed", "cancelled"]


@final
class Job(Generic[Result]):
    """Runs an operation on a thread, and stops it if it goes over its memory limit.

    An operation is a function of a request and a context, as in `Job(partial(train, request))`.
    """

    def __init__(
        self,
        operation: Callable[[Context], Result],
        *,
        title: str = "",
        offline: bool = False,
        max_memory: int = 0,
    ) -> None:
        self.context = Context(offline=offline, max_memory=max_memory)
        self.title = title or "Working"
        self.niceness = 0
        """The `nice` value of the job's threads. Only Linux can set that for single threads."""
        self._operation = operation
        self._thread: threading.Thread | None = None
        self._finished = threading.Event()
        self._error: BaseException | None = None
        self._result: Result

    def start(self) -> Self:
        if self._thread is None:
            self._thread = threading.Thread(target=self._main, name=f"toktui-{self.title}")
            self._thread.start()
        return self

    def cancel(self) -> None:
        """Ask the job to stop. It has cleaned up once `wait` returns True."""
        self.context.stop.set()

    def wait(self, timeout: float | None = None) -> bool:
        return self._finished.wait(timeout)

    def result(self) -> Result:
        """Wait for the job, then return its result or raise its error."""
        self.start().wait()
        if self._error is not None:
            raise self._error
        return self._result

    def run(self, while_waiting: Callable[[], None] | None = None) -> Result:
        """Like `result`, but Ctrl-C cancels the job and waits for it to clean up."""
        try:
            self.start()
            while not self.wait(POLL_SECONDS):
                if while_waiting:
                    while_waiting()
        except BaseException:
            self.cancel()
            self.start().wait()
            raise
        return self.result()

    @property
    def state(self) -> State:
        if not self._finished.is_set():
            return "waiting" if self._thread is None else "running"
        if self._error is None:
            return "done"
        return "cancelled" if isinstance(self._error, Cancelled) else "failed"

    @property
    def error(self) -> BaseException | None:
        return self._error

    @property
    def notices(self) -> tuple[Notice, ...]:
        """Everything noted so far, oldest first."""
        return tuple(self.context.notices)

    @property
    def phase(self) -> str:
        return self.context.progress.phase

    @property
    def seconds(self) -> float:
        return self.context.seconds

    def _main(self) -> None:
        context = self.context
        if self.niceness and sys.platform == "linux":  # elsewhere it applies to the whole process
            with suppress(OSError):
                os.nice(self.niceness)
        try:
            context.enter("starting")
            memory = context.memory
            memory.on_excess = lambda: context.abort(context.explain_excess(memory.current))
            with memory:
                self._result = self._operation(context)
        except (Cancelled, _core.Stopped):
            self._error = context.abort_reason or Cancelled()
        except MemoryError:
            self._error = ToktuiError("Out of memory.", "Read less with --sample-mb.")
        except BaseException as error:
            self._error = error
        finally:
            context.end()
            self._finished.set()


AnyJob = Job[Any]
