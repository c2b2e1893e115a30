"""Hands parts to threads, and lets threads take turns."""

import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager

from toktui.engine.sources.parts import Load, Part, Plan
from toktui.engine.sources.storage import Check

_POLL_SECONDS = 0.05


class Feed:
    """Numbers the parts of a plan.

    Unless order matters, a thread that finds a plan busy (unpacking a file, say) goes on to the
    next, so that several advance at once.
    """

    def __init__(self, plan: Plan, *, ordered: bool) -> None:
        self._ordered = ordered
        self._plans = [plan]  # in reading order: a plan stands before the one that yielded it
        self._busy: set[Plan] = set()
        self._returned: deque[Part] = deque()
        self._ended = False
        self._taken = 0
        self._changed = threading.Condition()

    def take(self) -> tuple[int, Part] | None:
        while True:
            with self._changed:
                while not self._returned and not self.is_empty and not (plan := self._idle()):
                    self._changed.wait()
                if self._returned:
                    return self._numbered(self._returned.popleft())
                if self.is_empty:
                    return None
                assert plan is not None
                self._busy.add(plan)
            step = _advance(plan)
            with self._changed:
                self._busy.remove(plan)
                self._changed.notify_all()
                if step is None:
                    self._plans.remove(plan)
                elif isinstance(step, Generator):
                    self._plans.insert(self._plans.index(plan), step)
                else:
                    return self._numbered(step)

    def give_back(self, parts: Sequence[Part]) -> None:
        """Have these taken next."""
        self._returned.extendleft(reversed(parts))

    def end(self) -> None:
        """Plan no more parts."""
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def close(self) -> None:
        """Close the open files. No thread may be taking."""
        self._ended = True
        self._returned.clear()
        for plan in self._plans:
            plan.close()

    @property
    def is_empty(self) -> bool:
        return not self._returned and (self._ended or not self._plans)

    def _idle(self) -> Plan | None:
        eligible = self._plans[:1] if self._ordered else self._plans
        return next((plan for plan in eligible if plan not in self._busy), None)

    def _numbered(self, part: Part) -> tuple[int, Part]:
        self._taken += 1
        return self._taken - 1, part


def _advance(plan: Plan) -> Part | Plan | None:
    try:
        return next(plan, None)
    except BaseException as error:
        return failing(error)


def failing(error: BaseException) -> Part:
    """An error as a part, so that it counts only if the reading gets that far."""

    def fail() -> Load:
        raise error

    return fail


class Turns:
    """A section that numbered parts enter one at a time, in order."""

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
                self._changed.wait(_POLL_SECONDS)
        self._check()
        yield
        self.forgo(number)  # not after an error: nothing may follow a part that failed

    def forgo(self, number: int) -> None:
        with self._changed:
            if number >= self._current:
                self._passed.add(number)
            while self._current in self._passed:
                self._passed.remove(self._current)
                self._current += 1
            self._changed.notify_all()
