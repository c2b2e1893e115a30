"""Progress for logs and for programs. `bars` has the terminal's."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from toktui.cli.events import emit, progress_fields
from toktui.cli.terminal import log
from toktui.engine.base.display import visible
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_amount, format_count, format_duration

_SLOWEST_RATE = 10  # whole things a second say little below this


@dataclass(frozen=True)
class Extras:
    """What a command adds to its job's snapshots: words for people, fields for programs."""

    detail: Callable[[Any], str] | None = None
    fields: Callable[[Any], Mapping[str, Any]] | None = None

    def words(self, progress: Progress) -> str:
        return visible(self.detail(progress)) if self.detail else ""


class View:
    """Writes a timestamped line for each snapshot."""

    interval = 2.0
    """Seconds between snapshots within a phase."""

    def __init__(self, extras: Extras) -> None:
        self.extras = extras

    def show(self, progress: Progress, seconds: float) -> None:
        share = "" if progress.fraction is None else f" {int(progress.fraction * 100)}%"
        parts = ", ".join(filter(None, [*measures(progress), self.extras.words(progress)]))
        log(f"[{time.strftime('%H:%M:%S')}] {progress.phase}{share}{parts and ': '}{parts}")

    def clear(self) -> None:
        """Make way for other output."""


class EventView(View):
    interval = 1.0

    def show(self, progress: Progress, seconds: float) -> None:
        added = self.extras.fields(progress) if self.extras.fields else {}
        emit("progress", {**progress_fields(progress), "seconds": seconds, **added})


def measures(progress: Progress) -> list[str]:
    """How much is done, how fast, and how long the rest will take, as far as each is known."""
    if not progress.done:
        return []
    unit = progress.unit
    done = format_amount(progress.done, unit)
    if progress.total:
        figure = done if unit == "bytes" else format_count(progress.done)
        done = f"{figure} of {format_amount(progress.total, unit)}"
    if not progress.rate or progress.phase_seconds < 0.2:  # too early to tell
        return [done]
    left = [f"{format_duration(progress.seconds_left)} left"] if progress.seconds_left else []
    if unit != "bytes" and progress.rate < _SLOWEST_RATE:
        return [done, *left]
    return [done, f"{format_amount(progress.rate, unit)}/s", *left]
