"""Writes the events of `--json` to standard output, one JSON object on each line."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime
from typing import Any, Literal

from toktui.cli.terminal import say
from toktui.engine.base.progress import Progress


def emit(event: Literal["progress", "warning", "result"], content: Any) -> None:
    say(json.dumps({"event": event, **plain(content)}))


def progress_fields(progress: Progress) -> dict[str, Any]:
    """The fields of a job's progress and of its detail records, in one flat dict.

    Only numbers and text are included. A list would make each line longer than the last.
    """
    return {
        each.name: value
        for part in (*progress.details.values(), progress)
        for each in fields(part)
        if isinstance(value := getattr(part, each.name), int | float | str | None)
        and each.name != "earlier"
    }


def plain(value: Any) -> Any:
    """Convert `value` to types that `json.dumps` can write."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case bytes():
            return value.decode(errors="backslashreplace")
        case datetime():
            return value.isoformat()
        case Mapping():
            return {str(plain(key)): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case _ if is_dataclass(value):
            return {each.name: plain(getattr(value, each.name)) for each in fields(value)}
        case _:
            return str(value)
