"""A pass: one reading of a corpus, which gives every batch of documents to one function.

A corpus may be divided into parts, which are read one after another. Between two parts the caller
can save a checkpoint. On a Ray cluster, each part is divided further into tasks.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from toktui.engine.base.context import Context
from toktui.engine.base.errors import UsageError
from toktui.engine.sources import (
    NO_LIMITS,
    Corpus,
    Finding,
    Findings,
    Limits,
    LocatedBatch,
    Reader,
    ReadReport,
    usable_threads,
)
from toktui.engine.sources.corpus import STDIN
from toktui.engine.sources.kinds.tasks import LONGEST_ROW
from toktui.rustbpe import _core


@dataclass(frozen=True)
class ReadSummary:
    """How much of some text was read, and what was wrong with it."""

    read: ReadReport = field(default_factory=ReadReport)
    findings: tuple[Finding, ...] = ()

    def __add__(self, other: "ReadSummary") -> "ReadSummary":
        findings = Findings.of(self.findings + other.findings).all()
        return ReadSummary(self.read + other.read, tuple(findings))


@dataclass(frozen=True)
class Position:
    """How far a pass has come. The corpus is divided into `parts`, of which `done` are read."""

    parts: int = 1
    done: int = 0
    summary: ReadSummary = field(default_factory=ReadSummary)

    def __post_init__(self) -> None:
        if self.parts < 1 or not 0 <= self.done <= self.parts:
            raise ValueError(f"{self.done} of {self.parts} parts are done")

    @property
    def is_end(self) -> bool:
        return self.done == self.parts


Consume = Callable[[LocatedBatch], object]
"""Does a pass's work on one batch, and keeps the results itself. Many threads call it at once."""

FinishedTasks = Iterable[tuple[Corpus, ReadSummary]]
"""The tasks of one part, in the order in which they finish, each with a summary of its text."""

Remote = Callable[[Sequence[Corpus]], Iterable[FinishedTasks]]
"""A function that processes parts on a cluster, and yields the finished tasks of each part.

A part's results must be on this machine once all its tasks have been yielded.
"""


class Pass:
    """Reads a corpus once. Use it in a `with` block, which closes the files and gives warnings.

    `splitter` says where a long document may be cut between batches. An `ordered` pass numbers its
    batches in reading order, so that they can take turns and the pass can pause. With
    `whole_documents`, no document is divided between two parts.

    After each batch, the pass reports the bytes read to the context. A caller that reports
    something else, such as the sum of several passes, gives `on_progress` to be called instead.
    """

    def __init__(
        self,
        corpus: Corpus,
        splitter: _core.Splitter,
        context: Context,
        limits: Limits = NO_LIMITS,
        threads: int = 0,
        *,
        ordered: bool = False,
        whole_documents: bool = False,
        max_row_bytes: int = LONGEST_ROW,
        on_progress: Callable[["Pass"], object] | None = None,
    ) -> None:
        self.threads = usable_threads(threads)
        self.position = Position()
        self.resumed_bytes = 0
        """The bytes of text that had been read before the checkpoint that this pass resumes."""
        self._corpus, self._context = corpus, context
        self._on_progress = on_progress or Pass.report_bytes
        self._progress_lock = threading.Lock()
        self._open = partial(
            Reader,
            splitter=splitter,
            context=context,
            limits=limits,
            threads=threads,
            ordered=ordered,
            whole_documents=whole_documents,
            allow_empty=True,
            quiet=True,
            max_row_bytes=max_row_bytes,
        )
        self._reader: Reader | None = self._open(corpus)
        self._read_before = ReadReport()  # all that was read, except by the open reader
        # The fraction of the corpus in the parts begun so far. It scales the estimated total up.
        self._fraction_begun = 1.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        unfinished = self._reader.findings if self._reader else ()
        self._close()
        findings = Findings.of(self.position.summary.findings + unfinished)
        findings.tell(self._context, self._corpus.options)

    def run(
        self,
        consume: Consume,
        start: Position | None = None,
        *,
        remote: Remote | None = None,
        after_part: Callable[[Position], object] = id,
    ) -> ReadSummary:
        """Give each batch from `start` on to `consume`, or have `remote` process the parts.

        `after_part` is called after each part, while no batch is being processed.
        """
        start = start or Position()
        self.resumed_bytes = start.summary.read.text_bytes
        self._move_to(start)
        parts = self._corpus.parts(start.parts) if start.parts > 1 else [self._corpus]
        if remote:
            for tasks in remote(parts[start.done :]):
                self._collect(tasks)
                after_part(self.position)
        else:
            for part in parts[start.done :]:
                self._fraction_begun = (self.position.done + 1) / start.parts
                self._reader = self._open(part)
                self.advance(consume)
                after_part(self.position)
        return self.position.summary

    def advance(self, consume: Consume, until_bytes: int | None = None) -> None:
        """Read on until `until_bytes` of text have been read in all, and pause there.

        This is the alternative to `run` for a caller that works on growing samples.
        """
        if reader := self._reader:
            read = reader.run(consume, until_bytes, after_batch=self._progressed)
            if reader.finished:
                self._end_part(ReadSummary(read, reader.findings))

    @property
    def finished(self) -> bool:
        return self.position.is_end

    def report(self) -> ReadReport:
        """What has been read so far, with an estimate of the whole corpus's bytes."""
        reader = self._reader
        read = self._read_before + (reader.report() if reader else ReadReport())
        expected, fraction = read.estimated_bytes, self._fraction_begun
        return replace(read, estimated_bytes=round(expected / fraction) if expected else None)

    def report_bytes(self) -> None:
        """Write the bytes read and expected to the context."""
        read = self.report()
        self._context.report(read.text_bytes, read.estimated_bytes, earlier=self.resumed_bytes)

    def _progressed(self) -> None:
        with self._progress_lock:  # so that a slow thread cannot report an older figure last
            self._on_progress(self)

    def _collect(self, tasks: FinishedTasks) -> None:
        part = ReadSummary()
        for task, summary in tasks:
            part += summary
            if task.size:
                self._fraction_begun += task.size / (self._corpus.size or 1)
                self._read_before = self.position.summary.read + part.read
                self._progressed()
        self._end_part(part)

    def _end_part(self, part: ReadSummary) -> None:
        before = self.position
        self._move_to(Position(before.parts, before.done + 1, before.summary + part))

    def _move_to(self, position: Position) -> None:
        self._close()
        self.position, self._read_before = position, position.summary.read
        self._fraction_begun = position.done / position.parts
        self._progressed()

    def _close(self) -> None:
        if self._reader:
            self._read_before += self._reader.report()
            self._reader.close()
        self._reader = None


def files_read(corpus: Corpus) -> list[str]:
    """The paths of all the corpus's files, so that no output overwrites one.

    Standard input is included, because it may be redirected from a file.
    """
    held_out = corpus.held_out.files if corpus.held_out else ()
    files = (*corpus.files, *corpus.counts, *held_out)
    return ["/dev/stdin" if file.path == STDIN else file.path for file in files]


def require_divisible(limits: Limits, option: str) -> None:
    """Refuse an `option` that divides the corpus, if the limits need it read from its beginning."""
    if flags := limits.prefix_flags:
        cause = f"{option} cannot go with {flags[0]}, which depends on all that was read before."
        raise UsageError(cause, f"Pass {flags[0]} 0, or leave out {option}.", option[2:])
