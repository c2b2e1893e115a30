"""Prints plain or coloured lines on the standard streams, without Rich, which is slow to import."""

import io
import os
import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Literal, TextIO

from toktui.engine.base.display import visible

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]
Level = Literal["note", "warning", "error"]

_CODES = {"bold": "1", "dim": "2", "red": "1;31", "green": "1;32", "yellow": "1;33", "cyan": "36"}
_LEVEL_STYLES: dict[Level, Style] = {"note": "cyan", "warning": "yellow", "error": "red"}


def prepare_streams() -> None:
    """Replace closed standard streams, and escape characters that their encoding lacks."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115  (open until exit)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def paint(text: str, style: Style, stream: TextIO | None = None) -> str:
    """Add a style to text if `stream`, by default standard output, can show styles."""
    legacy_console = sys.platform == "win32" and not os.environ.keys() & {"WT_SESSION", "TERM"}
    if os.environ.get("NO_COLOR") or legacy_console or not is_terminal(stream or sys.stdout):
        return text
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"


def say(line: str = "") -> None:
    """Write a line to standard output."""
    print(line, flush=True)


def log(line: str) -> None:
    """Write to standard error. Work goes on even if nobody reads that any more."""
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)


def tell(level: Level, text: str, remedy: str = "") -> None:
    label = f"{level}:"
    body = hang(visible(f"{text}\n{remedy}".strip(), multiline=True), len(label) + 1, sys.stderr)
    log(f"{paint(label, _LEVEL_STYLES[level], sys.stderr)} {body}")


def hang(text: str, indent: int, stream: TextIO) -> str:
    """Indent every line of `text` but the first by `indent`. On a terminal, wrap it to fit too."""
    lines = text.split("\n")
    with suppress(OSError, ValueError):
        if columns := os.get_terminal_size(stream.fileno()).columns:
            lines = [part for line in lines for part in wrap(line, columns - indent) or [""]]
    return ("\n" + " " * indent).join(lines)


def wrap(text: str, width: int) -> list[str]:
    """Break text into lines. Paths and flags stay whole, so that they can be copied."""
    return textwrap.wrap(text, max(width, 20), break_on_hyphens=False, break_long_words=False)
