"""Hands reading tasks to threads, and lets the threads take turns in reading order.

A task is a function that reads one batch. A schedule is a generator of tasks and other schedules.
"""

import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager

from toktui.engine.base.context import POLL_SECONDS
from toktui.engine.sources.files.storage import Check
from toktui.engine.sources.kinds.tasks import Schedule, Task, TaskResult


class Feed:
    """Gives each thread that asks the next task of a schedule, with its number.

    Only one thread at a time can advance a schedule, which may be slow, as when it unpacks a file.
    Unless order matters, other threads then go on to the next file's schedule.
    """

    def __init__(self, schedule: Schedule, *, ordered: bool) -> None:
        self._ordered = ordered
        self._schedules = [schedule]
        """The open schedules in reading order. A nested one comes before its parent."""
        self._busy: set[Schedule] = set()
        self._returned: deque[Task] = deque()
        self._ended = False
        self._taken = 0
        self._changed = threading.Condition()

    def take(self) -> tuple[int, Task] | None:
        while True:
            with self._changed:
                while not self._returned and not self.is_empty and not (schedule := self._idle()):
                    self._changed.wait()
                if self._returned:
                    return self._numbered(self._returned.popleft())
                if self.is_empty:
                    return None
                assert schedule is not None
                self._busy.add(schedule)
            step = _advance(schedule)
            with self._changed:
                self._busy.remove(schedule)
                self._changed.notify_all()
                if step is None:
                    self._schedules.remove(schedule)
                elif isinstance(step, Generator):
                    self._schedules.insert(self._schedules.index(schedule), step)
                else:
                    return self._numbered(step)

    def give_back(self, tasks: Sequence[Task]) -> None:
        """Put tasks back, to be taken before any others."""
        self._returned.extendleft(reversed(tasks))

    def end(self) -> None:
        """Stop taking new tasks from the schedules. Tasks that were put back are still given."""
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def close(self) -> None:
        """Close the open files. No thread may be inside `take`."""
        self._ended = True
        self._returned.clear()
        for schedule in self._schedules:
            schedule.close()

    @property
    def is_empty(self) -> bool:
        return not self._returned and (self._ended or not self._schedules)

    def _idle(self) -> Schedule | None:
        eligible = self._schedules[:1] if self._ordered else self._schedules
        return next((schedule for schedule in eligible if schedule not in self._busy), None)

    def _numbered(self, task: Task) -> tuple[int, Task]:
        self._taken += 1
        return self._taken - 1, task


def _advance(schedule: Schedule) -> Task | Schedule | None:
    try:
        return next(schedule, None)
    except BaseException as error:
        return failing(error)


def failing(error: BaseException) -> Task:
    """A task that raises `error` when it is run.

    Putting the error off means that it is never raised if a limit ends the reading first.
    """

    def fail() -> TaskResult:
        raise error

    return fail


class TurnLock:
    """A lock that tasks get one at a time, in the order of their numbers."""

    def __init__(self, check: Check) -> None:
        self._check = check
        self._current = 0
        self._passed: set[int] = set()
        self._changed = threading.Condition()

    @contextmanager
    def take(self, number: int) -> Iterator[None]:
        with self._changed:
            while self._current < number:
                self._check()
                self._changed.wait(POLL_SECONDS)
        self._check()
        yield
        # An error skips this line on purpose, so that no later task gets its turn.
        self.forgo(number)

    def forgo(self, number: int) -> None:
        """End a task's turn, or give it up in advance."""
        with self._changed:
            if number >= self._current:
                self._passed.add(number)
            while self._current in self._passed:
                self._passed.remove(self._current)
                self._current += 1
            self._changed.notify_all()
