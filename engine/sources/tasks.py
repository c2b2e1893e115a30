"""The units of reading.

A schedule yields tasks in reading order, doing only what must be done in sequence. Calling a task
does the rest, on any thread. A schedule may also yield another, which can then advance beside it.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeAlias

from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.report import Finding
from toktui.engine.sources.storage import Check
from toktui.rustbpe import _core

BATCH_BYTES = 4 << 20
LONGEST_BATCH = 2 << 30

Locate: TypeAlias = Callable[[int], str]
"""Names the file and place of a batch's document."""


@dataclass(frozen=True, slots=True)
class TaskResult:
    """What a task gives."""

    batch: _core.Batch | None = None
    locate: Locate = str
    stored_bytes: int = 0
    findings: tuple[Finding, ...] = ()
    files: int = 0
    admitted: bool = False  # the limits have been applied


Task: TypeAlias = Callable[[], TaskResult]
Schedule: TypeAlias = Generator["Task | Schedule", None, None]


@dataclass(frozen=True, kw_only=True)
class ReadSetup:
    """What every schedule needs."""

    options: ReadOptions
    splitter: _core.Splitter
    check: Check
    whole_documents: bool = False  # spans must not end inside a document
    batch_bytes: int = BATCH_BYTES


def ready(load: TaskResult) -> Task:
    return lambda: load


def batch_findings(
    batch: _core.Batch, file: str, position: int, place: Callable[[int, int], str]
) -> tuple[Finding, ...]:
    """What the core noticed in a batch. `place` names a document and offset."""
    findings = []
    if (first := batch.first_repair) is not None:
        detail = f"first at {place(*first)}"
        findings.append(Finding("repaired", file, batch.repaired, detail, position))
    if batch.nulls:
        findings.append(Finding("nulls", file, batch.nulls))
    if batch.malformed:
        findings.append(Finding("malformed", file, batch.malformed))
    return tuple(findings)


def explain_text_error(error: _core.TextError, place: str) -> ToktuiError:
    remedies = {
        "utf8": "Convert the file to UTF-8, or pass --on-error replace or skip.",
        "json": "Mend it, or pass --input-format text. In JSON Lines, --on-error skip drops it.",
        "unmatched": "Use a --pattern that matches every character.",
        "regex": "Use a simpler --pattern, or one of the named ones.",
        "unknown": "Use a tokenizer that has it. In encode, --on-error skip drops it.",
    }
    return ToktuiError(f"{place}: {str(error).rstrip('.')}.", remedies[error.kind])


def too_long(name: str, what: str) -> ToktuiError:
    cause = f"{name} runs for over {LONGEST_BATCH >> 30} GiB without {what}."
    return ToktuiError(cause, "Check --input-format and --text-separator, or divide the file.")
