"""Long operations: each runs on its own thread, can be cancelled, and reports progress as data."""

import threading
from collections.abc import Callable
from typing import Any, Generic, Literal, Self, TypeVar

from toktui.engine.base.context import POLL_SECONDS, Context, Notice
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.progress import Progress
from toktui.rustbpe import _core

Result = TypeVar("Result")
State = Literal["waiting", "running", "done", "failed", "cancelled"]


class Job(Generic[Result]):
    """Runs an operation on a thread, and stops it if it goes over its memory limit.

    An operation is a function of a request and a context, as in `Job(partial(train, request))`.
    """

    title = "Working"

    def __init__(
        self,
        operation: Callable[[Context], Result] | None = None,
        *,
        title: str = "",
        offline: bool = False,
        max_memory: int = 0,
    ) -> None:
        self.context = Context(offline=offline, max_memory=max_memory)
        self.title = title or self.title
        self._operation = operation
        self._thread: threading.Thread | None = None
        self._finished = threading.Event()
        self._error: BaseException | None = None
        self._result: Result

    def _work(self) -> Result:
        assert self._operation
        memory = self.context.memory
        memory.on_excess = lambda: self.abort(self.context.explain_excess(memory.current))
        with memory:
            return self._operation(self.context)

    def snapshot(self) -> Progress:
        return self.context.progress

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
    def phase_seconds(self) -> float:
        return self.context.progress.phase_seconds

    @property
    def seconds(self) -> float:
        return self.context.seconds

    def seconds_by_phase(self) -> dict[str, float]:
        return self.context.seconds_by_phase()

    def abort(self, reason: ToktuiError) -> None:
        """Fail the job from another thread."""
        self.context.abort(reason)

    def run_within(self, outer: Context) -> Result:
        """Run as a step of another job, which can cancel it, gets its notices and may show it."""
        outer.notices += self.context.notices
        self.context.stop, self.context.notices = outer.stop, outer.notices
        self.context.offline |= outer.offline
        outer.step = self.snapshot
        return self.result()

    def _main(self) -> None:
        try:
            self.context.enter("starting")
            self._result = self._work()
        except (Cancelled, _core.Stopped):
            self._error = self.context.abort_reason or Cancelled()
        except MemoryError:
            self._error = ToktuiError("Out of memory.", "Read less with --sample-mb.")
        except BaseException as error:
            self._error = error
        finally:
            self.context.end()
            self._finished.set()


AnyJob = Job[Any]
