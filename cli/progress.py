"""Writes a job's progress as log lines or as JSON events. `bars.py` draws it on a terminal."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from toktui.cli.events import emit, progress_fields
from toktui.cli.terminal import log
from toktui.engine.base.display import visible
from toktui.engine.base.progress import Progress


class Extras(NamedTuple):
    """Functions that add a command's own text to progress lines, and fields to JSON events."""

    detail: Callable[[Any], str] | None = None
    fields: Callable[[Any], Mapping[str, Any]] | None = None

    def words(self, progress: Progress) -> str:
        return visible(self.detail(progress)) if self.detail else ""


class View:
    """Writes progress as timestamped lines."""

    interval = 2.0
    """Seconds between two reports within a phase."""

    def __init__(self, extras: Extras) -> None:
        self.extras = extras

    def show(self, progress: Progress, seconds: float) -> None:
        share = "" if progress.fraction is None else f" {int(progress.fraction * 100)}%"
        parts = ", ".join(filter(None, [*progress.measures(), self.extras.words(progress)]))
        log(f"[{time.strftime('%H:%M:%S')}] {progress.phase}{share}{parts and ': '}{parts}")

    def clear(self) -> None:
        """Remove the progress from the screen, so that other output can be printed."""


class EventView(View):
    interval = 1.0

    def show(self, progress: Progress, seconds: float) -> None:
        added = self.extras.fields(progress) if self.extras.fields else {}
        emit("progress", {**progress_fields(progress), "seconds": seconds, **added})
