"""Progress as text: a bar, and the line that describes a job's pace."""

from textual.content import Content

from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_bytes, format_count, format_duration


def bar(fraction: float | None, width: int, style: str = "$primary") -> Content:
    """A progress bar. The finished part is a heavier line, so that it shows without colour."""
    done = round(min(fraction or 0, 1) * max(width, 0))
    return Content.assemble(("━" * done, style), ("─" * (width - done), "$line"))


def pace(progress: Progress) -> str:
    parts = []
    if progress.fraction is not None:
        parts.append(f"{progress.fraction:.0%}")
    if rate := progress.rate:
        in_bytes = progress.unit == "bytes"
        amount = format_bytes(rate) if in_bytes else f"{format_count(rate)} {progress.unit}"
        parts.append(f"{amount}/s")
    if progress.seconds_left is not None:
        parts.append(f"{format_duration(progress.seconds_left)} left")
    return " · ".join(parts)


def progress_line(progress: Progress, width: int, label: str = "") -> Content:
    """A label, a bar, and the percentage, speed and time left.

    Those figures get a fixed width, so that the bar does not move.
    """
    label = f"{label}  " if label else ""
    room = min(38, width // 2)
    return Content.assemble(
        (label, "bold"),
        bar(progress.fraction, width - room - len(label)),
        (pace(progress).rjust(room), "$muted"),
    )
