"""The context of an operation: its progress, notices, stop flag, memory limit and outputs."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.memory import MemoryWatch, ceiling, default_limit
from toktui.engine.base.outputs import Output, Reads, Staged, staging
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_bytes
from toktui.rustbpe import _core

POLL_SECONDS = 0.05

_NO_WORK = (0, None, "bytes", 0)


@dataclass(frozen=True)
class Notice:
    """Something the user should be told that does not stop the work."""

    level: Literal["note", "warning"]
    text: str
    remedy: Mapping[str, Any] | None = field(default=None, compare=False)
    """Values of training options that would fix the problem, which a front end may apply."""


class Context:
    """All that an operation shares with the front end that runs it.

    The operation writes its phase, progress and notices here, and the front end reads them from
    another thread. The front end sets the stop flag, the memory limit, and whether the network is
    forbidden. Code that runs outside any job makes a context of its own.
    """

    def __init__(
        self, *, offline: bool = False, max_memory: int = 0, stop: _core.Stop | None = None
    ) -> None:
        self.stop = stop or _core.Stop()
        self.offline = is_offline(offline)
        self.notices: list[Notice] = []
        self.phases: list[tuple[str, float]] = []
        """Each phase so far, and when it began."""
        self.explain_excess: Callable[[int], ToktuiError] = self._plain_excess
        """Makes the error for exceeding the memory limit. A step may set one with better advice."""
        self.abort_reason: ToktuiError | None = None
        """Why the work was stopped, if it was not by the user."""
        self._max_memory = max_memory
        self._work: tuple[int, int | None, str, int] = _NO_WORK
        self._details: dict[type, Any] = {}
        self._ended_at: float | None = None

    def muted(self) -> "Context":
        """Make a context that shares this one's stop flag, but shows no notices or progress."""
        muted = Context(offline=self.offline, stop=self.stop)
        muted.memory = self.memory
        return muted

    @cached_property
    def memory(self) -> MemoryWatch:
        """The memory limit, and how much is in use. The job stops work that goes over the limit."""
        if not self._max_memory:
            return MemoryWatch(default_limit())
        if self._max_memory > (most := ceiling()):
            self.note(f"Only {format_bytes(most)} of memory is available, so that is the limit.")
        return MemoryWatch(min(self._max_memory, most))

    def outputs(
        self, writes: Sequence[Output], reads: Reads = ()
    ) -> AbstractContextManager[dict[Output, Staged]]:
        """Return a context manager for writing the operation's files. See the module `outputs`."""
        return staging(writes, reads, self.check)

    def check(self) -> None:
        """Raise `Cancelled` if the work should stop."""
        if self.stop.is_set():
            raise Cancelled

    def abort(self, reason: ToktuiError) -> None:
        """Stop the work from another thread. Its job then fails with `reason`."""
        self.abort_reason = self.abort_reason or reason
        self.stop.set()

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, POLL_SECONDS))

    def enter(self, phase: str) -> None:
        """Begin a phase, such as "counting". Raises `Cancelled` if the work should stop."""
        self.check()
        self._work = _NO_WORK
        self.phases.append((phase, time.monotonic()))

    def report(
        self, done: int, total: int | None = None, unit: str = "bytes", *, earlier: int = 0
    ) -> None:
        """Say how much of this phase is done. `earlier` is the part that an earlier run did."""
        self._work = done, total, unit, earlier

    def describe(self, detail: object) -> None:
        """Publish a dataclass of progress details. It replaces the last one of the same class."""
        self._details = {**self._details, type(detail): detail}

    def end(self) -> None:
        """Stop the clock of the last phase."""
        self._ended_at = time.monotonic()

    @property
    def progress(self) -> Progress:
        """How far the work has come. Any thread may ask at any time, and never waits."""
        phase, began = self.phases[-1] if self.phases else ("starting", self._now())
        done, total, unit, earlier = self._work
        return Progress(
            phase=phase,
            phase_seconds=max(self._now() - began, 0.0),
            done=done,
            total=total,
            unit=unit,
            earlier=earlier,
            details=self._details,
        )

    @property
    def seconds(self) -> float:
        return self._now() - self.phases[0][1] if self.phases else 0.0

    def seconds_by_phase(self) -> dict[str, float]:
        phases = list(self.phases)
        ends = [began for _, began in phases[1:]] + [self._now()]
        totals: dict[str, float] = {}
        for (name, began), ended in zip(phases, ends, strict=False):
            totals[name] = totals.get(name, 0.0) + ended - began
        return totals

    def _plain_excess(self, used: int) -> ToktuiError:
        limit = format_bytes(self.memory.limit)
        cause = f"The work reached {format_bytes(used)} of memory, and the limit is {limit}."
        remedy = (
            "Raise --max-memory, or free some memory." if self._max_memory else "Free some memory."
        )
        return ToktuiError(cause, remedy)

    def _now(self) -> float:
        return self._ended_at or time.monotonic()

    def note(self, text: str) -> None:
        self.notices.append(Notice("note", text))

    def warn(self, text: str, remedy: Mapping[str, Any] | None = None) -> None:
        self.notices.append(Notice("warning", text, remedy))


def is_offline(asked: bool = False) -> bool:
    """Whether `--offline` or TOKTUI_OFFLINE forbids the network."""
    setting = os.environ.get("TOKTUI_OFFLINE", "").strip().lower()
    return asked or setting not in ("", "0", "false", "no", "off")
