"""Tasks, which are the units of reading, and the schedules that make them.

A schedule is a generator that yields a file's tasks in reading order. It does only the work that
must be done in sequence, such as unpacking. Calling a task does the rest, on any thread. A schedule
may also yield another schedule, and the two can then advance side by side.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import format_bytes
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.files.places import Place
from toktui.engine.sources.files.storage import Check
from toktui.engine.sources.report import Finding
from toktui.rustbpe import _core

BATCH_BYTES = 4 << 20
LONGEST_ROW = 2 << 30

FindPlace: TypeAlias = Callable[[int], Place]
"""Tells where a document is in its file, given its index in a batch."""


class RowTooLongError(ToktuiError):
    """A row, or other text that cannot be divided, is longer than the reader may hold in memory."""


def _nowhere(document: int) -> Place:
    raise IndexError(document)


@dataclass(frozen=True, slots=True)
class TaskResult:
    """The documents that a task has read, if any, and what it noticed on the way."""

    batch: _core.Batch | None = None
    place: FindPlace = _nowhere
    stored_bytes: int = 0
    findings: tuple[Finding, ...] = ()
    files: int = 0
    held_out: bytes | None = None
    """A byte for each document, 1 if --holdout holds it out. None once that has been applied."""
    deciding: _core.Batch | None = None
    """The texts that --holdout hashes to choose documents, if not the documents themselves."""
    admitted: bool = False
    """Whether limits such as --max-docs have already been applied to the batch."""


Task: TypeAlias = Callable[[], TaskResult]
Schedule: TypeAlias = Generator["Task | Schedule", None, None]


class ReadSetup(NamedTuple):
    """The settings that all the schedules of one reader share."""

    options: ReadOptions
    splitter: _core.Splitter
    check: Check
    corpus_bytes: int = 0
    whole_documents: bool = False
    """Whether a file shared among parts of a corpus is cut only between documents, not words."""
    uncut_head: int = 0
    """No batch ends within this many bytes of a document's start."""
    batch_bytes: int = BATCH_BYTES
    max_row_bytes: int = LONGEST_ROW


def too_long(where: str, what: str, max_row_bytes: int) -> RowTooLongError:
    cause = f"{where}: {what} of over {format_bytes(max_row_bytes)} cannot be held"
    if max_row_bytes < LONGEST_ROW:
        remedy = "Raise --max-memory, or divide it."
        return RowTooLongError(f"{cause} within the memory limit.", remedy)
    remedy = "Check --input-format and --text-separator, or divide it."
    return RowTooLongError(f"{cause} at once.", remedy)


def ready(result: TaskResult) -> Task:
    """A task whose work is already done."""
    return lambda: result


def amended(schedule: Schedule, amend: Callable[[TaskResult], TaskResult]) -> Schedule:
    """The same tasks, each of which ends by passing its result through `amend`."""

    def run(task: Task) -> TaskResult:
        return amend(task())

    with closing(schedule):
        for step in schedule:
            yield amended(step, amend) if isinstance(step, Generator) else partial(run, step)


def in_sequence(schedule: Schedule) -> Iterator[Task]:
    """Yield all of a schedule's tasks in reading order, including those of nested schedules."""
    with closing(schedule):
        for step in schedule:
            yield from in_sequence(step) if isinstance(step, Generator) else [step]


def batch_findings(
    batch: _core.Batch, file: str, position: int, name_place: Callable[[int, int], str]
) -> tuple[Finding, ...]:
    """Report the documents that the core repaired or left out.

    `name_place` turns a document's index and offset into words for the report.
    """
    findings = []
    if (first := batch.first_repair) is not None:
        detail = f"first at {name_place(*first)}"
        findings.append(Finding("repaired", file, batch.repaired, detail, position))
    if batch.nulls:
        findings.append(Finding("nulls", file, batch.nulls))
    if batch.malformed:
        findings.append(Finding("malformed", file, batch.malformed))
    return tuple(findings)


def result_of_rows(
    batch: _core.Batch, file: SourceFile, first_row: int, origins_a_row: int, stored_bytes: int
) -> TaskResult:
    """Wrap a batch that was read from a table's rows in a `TaskResult`.

    `first_row` is how many rows came before it, and `origins_a_row` how many cells each row gave.
    """

    def place(document: int) -> Place:
        return Place(file, "row", first_row + batch.origin_of(document) // origins_a_row + 1)

    findings = batch_findings(
        batch, file.name, first_row, lambda document, _: f"row {place(document).number}"
    )
    return TaskResult(batch, place, stored_bytes, findings)


def explain_row_error(error: _core.TextError, file: SourceFile, row: int) -> ToktuiError:
    return explain_text_error(error, f"{file.name}, row {row}, byte {error.offset} of its text")


def explain_text_error(error: _core.TextError, place: str) -> ToktuiError:
    remedies = {
        "utf8": "Name its encoding with --encoding, or pass --on-error replace or skip.",
        "json": "Mend it, or pass --input-format text. In JSON Lines, --on-error skip drops it.",
        "unmatched": "Use a --pattern that matches every character.",
        "regex": "Use a simpler --pattern, or one of the named ones.",
        "unknown": "Use a tokenizer that has it. In encode, --on-error skip drops it.",
    }
    return ToktuiError(f"{place}: {str(error).rstrip('.')}.", remedies[error.kind])
