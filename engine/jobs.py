"""Long operations: each runs on its own thread, can be cancelled, and reports progress as data."""

import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeVar

from toktui.engine.errors import Cancelled, ToktuiError
from toktui.rustbpe import _core

Result = TypeVar("Result")
Inner = TypeVar("Inner")
State = Literal["waiting", "running", "done", "failed", "cancelled"]

_POLL_SECONDS = 0.05


@dataclass(frozen=True, kw_only=True)
class Progress:
    """What any job can say of itself. Jobs add their own fields in a subclass."""

    phase: str
    done: int = 0
    total: int | None = None
    unit: str = "bytes"
    phase_seconds: float = 0.0

    @property
    def fraction(self) -> float | None:
        return min(self.done / self.total, 1.0) if self.total else None

    @property
    def rate(self) -> float | None:
        """Units a second in this phase."""
        return self.done / self.phase_seconds if self.done and self.phase_seconds else None

    @property
    def seconds_left(self) -> float | None:
        rate = self.rate
        return max(self.total - self.done, 0) / rate if self.total and rate else None


@dataclass(frozen=True)
class Notice:
    """Something the user should be told that does not stop the job."""

    level: Literal["note", "warning"]
    text: str


class Job(ABC, Generic[Result]):
    """Subclasses check their options in `__init__`, and touch data only in `_work`."""

    title = "Working"

    def __init__(self) -> None:
        self._stop = _core.Stop()
        self._thread: threading.Thread | None = None
        self._finished = threading.Event()
        self._notices: list[Notice] = []
        self._phases: list[tuple[str, float]] = []
        self._ended_at: float | None = None
        self._abort_reason: ToktuiError | None = None
        self._error: BaseException | None = None
        self._result: Result

    @abstractmethod
    def _work(self) -> Result: ...

    def snapshot(self) -> Progress:
        """The progress so far. Any thread may ask, at any time, and never waits."""
        return Progress(phase=self.phase, phase_seconds=self.phase_seconds)

    def start(self) -> Self:
        if self._thread is None:
            self._thread = threading.Thread(target=self._main, name=f"toktui-{self.title}")
            self._thread.start()
        return self

    def cancel(self) -> None:
        """Ask the job to stop. It has cleaned up once `wait` returns True."""
        self._stop.set()

    def wait(self, timeout: float | None = None) -> bool:
        return self._finished.wait(timeout)

    def result(self) -> Result:
        """Wait for the job, then return its result or raise its error."""
        self.start().wait()
        if self._error is not None:
            raise self._error
        return self._result

    def run(self) -> Result:
        """Like `result`, but Ctrl-C cancels the job and waits for it to clean up."""
        try:
            self.start()
            while not self.wait(_POLL_SECONDS):
                pass
        except KeyboardInterrupt:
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
        return tuple(self._notices)

    @property
    def phase(self) -> str:
        return self._phases[-1][0] if self._phases else "starting"

    @property
    def phase_seconds(self) -> float:
        return self._seconds_since_phase(-1)

    @property
    def seconds(self) -> float:
        return self._seconds_since_phase(0)

    def seconds_by_phase(self) -> dict[str, float]:
        phases = list(self._phases)
        ends = [began for _, began in phases[1:]] + [self._now()]
        totals: dict[str, float] = {}
        for (name, began), ended in zip(phases, ends, strict=False):
            totals[name] = totals.get(name, 0.0) + ended - began
        return totals

    # The rest is for the job itself, and for the functions that it hands itself to.

    @property
    def stop(self) -> _core.Stop:
        return self._stop

    def check(self) -> None:
        """Raise `Cancelled` if the job should stop."""
        if self._stop.is_set():
            raise Cancelled

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, _POLL_SECONDS))

    def abort(self, reason: ToktuiError) -> None:
        """Fail the job from another thread."""
        self._abort_reason = self._abort_reason or reason
        self._stop.set()

    def enter(self, phase: str) -> None:
        self.check()
        self._phases.append((phase, time.monotonic()))

    def note(self, text: str) -> None:
        self._notices.append(Notice("note", text))

    def warn(self, text: str) -> None:
        self._notices.append(Notice("warning", text))

    def run_inside(self, inner: "Job[Inner]") -> Inner:
        """Do another job as a step of this one, sharing the stop flag and the notices."""
        inner._stop = self._stop
        inner._notices = self._notices
        return inner.result()

    def _main(self) -> None:
        try:
            self.enter("starting")
            self._result = self._work()
        except (Cancelled, _core.Stopped):
            self._error = self._abort_reason or Cancelled()
        except MemoryError:
            self._error = ToktuiError("Out of memory.", "Read less with --sample-mb.")
        except BaseException as error:
            self._error = error
        finally:
            self._ended_at = time.monotonic()
            self._finished.set()

    def _now(self) -> float:
        return self._ended_at or time.monotonic()

    def _seconds_since_phase(self, index: int) -> float:
        return self._now() - self._phases[index][1] if self._phases else 0.0


AnyJob = Job[Any]
