"""What a helper needs from the operation that calls it, without knowing that operation."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from toktui.engine.base.errors import Cancelled
from toktui.engine.base.progress import Progress
from toktui.rustbpe import _core

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Notice:
    """Something the user should be told that does not stop the work."""

    level: Literal["note", "warning"]
    text: str
    remedy: Mapping[str, Any] | None = field(default=None, compare=False)
    """Options of a recipe that would remove the cause, for a front end to apply."""


class Context:
    """A stop flag, the notices so far, and whether the network is forbidden.

    A job has one and hands it to its helpers. Code that runs outside any job makes its own.
    """

    def __init__(self, *, offline: bool = False, stop: _core.Stop | None = None) -> None:
        self.stop = stop or _core.Stop()
        self.offline = is_offline(offline)
        self.notices: list[Notice] = []
        self.phases: list[tuple[str, float]] = []
        """Each phase so far, and when it began."""
        self.step: Callable[[], Progress] | None = None
        """The progress of the job that runs within this one, such as a download."""

    def muted(self) -> "Context":
        """A context that stops with this one, but whose notices reach nobody."""
        return Context(offline=self.offline, stop=self.stop)

    def check(self) -> None:
        """Raise `Cancelled` if the work should stop."""
        if self.stop.is_set():
            raise Cancelled

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, POLL_SECONDS))

    def enter(self, phase: str) -> None:
        self.check()
        self.step = None
        self.phases.append((phase, time.monotonic()))

    def note(self, text: str) -> None:
        self.notices.append(Notice("note", text))

    def warn(self, text: str, remedy: Mapping[str, Any] | None = None) -> None:
        self.notices.append(Notice("warning", text, remedy))


def is_offline(asked: bool = False) -> bool:
    """Whether `--offline` or TOKTUI_OFFLINE forbids the network."""
    setting = os.environ.get("TOKTUI_OFFLINE", "").strip().lower()
    return asked or setting not in ("", "0", "false", "no", "off")
