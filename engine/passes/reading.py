"""The pass: every batch of a corpus goes to one function, part by part."""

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
from toktui.engine.sources.tasks import LONGEST_ROW
from toktui.rustbpe import _core


@dataclass(frozen=True)
class Reading:
    """How much of some text was read, and what was wrong with it."""

    read: ReadReport = field(default_factory=ReadReport)
    findings: tuple[Finding, ...] = ()

    def __add__(self, other: "Reading") -> "Reading":
        findings = Findings.of(self.findings + other.findings).all()
        return Reading(self.read + other.read, tuple(findings))


@dataclass(frozen=True)
class Position:
    """How far a pass has come. The corpus is divided into `parts`, of which `done` are read."""

    parts: int = 1
    done: int = 0
    reading: Reading = field(default_factory=Reading)

    @property
    def is_end(self) -> bool:
        return self.done == self.parts


Consume = Callable[[LocatedBatch], object]
"""Does a pass's work on one batch, and keeps the results itself. Many threads call it at once."""

Remote = Callable[[Sequence[Corpus]], Iterable[Iterable[tuple[Corpus, Reading]]]]
"""Does a pass's work on a cluster, where each part is divided again into tasks.

For each part it yields the tasks, as each finishes, with what they read. The part's results must
be on this machine once its tasks have all been yielded.
"""


class Pass:
    """Reads a corpus once. Use it in a `with` block.

    `splitter` says where a long document may be cut between batches. An `ordered` pass numbers its
    batches in reading order, so that they can take turns and the pass can pause. Leaving the
    block closes the files and tells the context what was wrong with the text.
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
        max_row_bytes: int = LONGEST_ROW,
    ) -> None:
        self.threads = usable_threads(threads)
        self.position = Position()
        self._corpus, self._context = corpus, context
        self._open = partial(
            Reader,
            splitter=splitter,
            context=context,
            limits=limits,
            threads=threads,
            ordered=ordered,
            allow_empty=True,
            quiet=True,
            max_row_bytes=max_row_bytes,
        )
        self._resumed_bytes = 0
        self._reader: Reader | None = None
        self._report: Callable[[], ReadReport]
        self._begin(corpus)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        unfinished = self._reader.findings if self._reader else ()
        self._close()
        findings = Findings.of(self.position.reading.findings + unfinished)
        findings.tell(self._context, self._corpus.options)

    def run(
        self,
        consume: Consume,
        start: Position | None = None,
        *,
        remote: Remote | None = None,
        after_part: Callable[[Position], object] = id,
    ) -> Reading:
        """Read from `start` to the end. No work is under way while `after_part` runs."""
        self._close()
        self.position = start = start or Position()
        self._resumed_bytes = start.reading.read.text_bytes
        self._report = lambda: start.reading.read
        parts = self._corpus.parts(start.parts) if start.parts > 1 else [self._corpus]
        if remote:
            for tasks in remote(parts[start.done :]):
                self._collect(tasks)
                after_part(self.position)
        else:
            for part in parts[start.done :]:
                self._begin(part)
                self.advance(consume)
                after_part(self.position)
        return self.position.reading

    def advance(self, consume: Consume, until_bytes: int | None = None) -> None:
        """Instead of `run`: read on until `until_bytes` of text in all, or to the end."""
        if (reader := self._reader) is None:
            return
        read = reader.run(consume, until_bytes)
        if reader.finished:
            self._end_part(Reading(read, reader.findings))

    @property
    def finished(self) -> bool:
        return self.position.is_end

    def report(self) -> ReadReport:
        """Any thread may ask, at any time."""
        return self._report()

    def progress(self) -> tuple[int, int | None]:
        """The bytes of text read and expected, apart from those before a checkpoint."""
        read, resumed = self.report(), self._resumed_bytes
        return read.text_bytes - resumed, read.estimated_bytes and read.estimated_bytes - resumed

    def _begin(self, part: Corpus) -> None:
        self._reader = self._open(part)
        before, fraction = self.position.reading.read, self._fraction_after(1)
        self._report = partial(_overall, before, fraction, self._reader.report)

    def _collect(self, tasks: Iterable[tuple[Corpus, Reading]]) -> None:
        reading, stored_bytes = Reading(), 0
        for task, outcome in tasks:
            reading += outcome
            stored_bytes += task.size or 0
            if stored_bytes:
                fraction = self._fraction_after(0) + stored_bytes / (self._corpus.size or 1)
                self._report = partial(
                    _overall, self.position.reading.read + reading.read, fraction
                )
        self._end_part(reading)

    def _end_part(self, reading: Reading) -> None:
        self._close()
        before = self.position
        self.position = replace(before, done=before.done + 1, reading=before.reading + reading)
        self._report = partial(_overall, self.position.reading.read, self._fraction_after(0))

    def _fraction_after(self, more_parts: int) -> float:
        return (self.position.done + more_parts) / self.position.parts

    def _close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None


def _overall(
    before: ReadReport, fraction: float, under_way: Callable[[], ReadReport] = ReadReport
) -> ReadReport:
    """The report on a corpus, of which `before` and the part `under_way` make up `fraction`."""
    read = before + under_way()
    expected = read.estimated_bytes
    return replace(read, estimated_bytes=expected and round(expected / fraction))


def local_paths(corpus: Corpus) -> list[str]:
    """Every file that no output may replace. Standard input may be redirected from one."""
    held_out = corpus.held_out.files if corpus.held_out else ()
    files = (*corpus.files, *corpus.counts, *held_out)
    return ["/dev/stdin" if file.path == STDIN else file.path for file in files]


def require_divisible(limits: Limits, option: str) -> None:
    """Refuse an `option` that divides the corpus, if the limits need it read from its beginning."""
    if flags := limits.prefix_flags:
        cause = f"{option} cannot go with {flags[0]}, which depends on all that was read before."
        raise UsageError(cause, f"Pass {flags[0]} 0, or leave out {option}.", option[2:])
