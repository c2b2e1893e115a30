"""Reads a corpus on many threads, each of which also does the work on what it has read."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Self

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.recipe.reading import NO_LIMITS, Limits
from toktui.engine.sources.corpus import Corpus
from toktui.engine.sources.feed import Feed, Turns, failing
from toktui.engine.sources.ledger import Ledger
from toktui.engine.sources.report import Finding, ReadReport
from toktui.engine.sources.scheduling import schedule_files
from toktui.engine.sources.tasks import (
    BATCH_BYTES,
    Locate,
    ReadSetup,
    Task,
    TaskResult,
    explain_text_error,
    ready,
)
from toktui.rustbpe import _core


@dataclass(frozen=True)
class LocatedBatch:
    """A batch of documents, as a consumer gets it."""

    batch: _core.Batch
    index: int  # ascends in reading order, if the reader is ordered
    locate: Locate
    _turns: Turns

    def turn(self) -> AbstractContextManager[None]:
        """A section that batches enter one at a time, in reading order."""
        return self._turns.take(self.index)


def usable_threads(threads: int = 0) -> int:
    """`threads`, or for 0, the cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return threads or (len(affinity(0)) if affinity else os.cpu_count() or 1)


def no_text(corpus: Corpus) -> ToktuiError:
    remedy = "Give a source with text in it, or check --text-column."
    return ToktuiError(f"Found no text in {corpus.name or 'the sources'}: it is empty.", remedy)


class Reader:
    """One pass over a corpus. `ordered` is for consumers that take turns or read in stages."""

    def __init__(
        self,
        corpus: Corpus,
        splitter: _core.Splitter,
        context: Context,
        limits: Limits = NO_LIMITS,
        threads: int = 0,
        *,
        ordered: bool = False,
        allow_empty: bool = False,
        quiet: bool = False,
        batch_bytes: int = BATCH_BYTES,
    ) -> None:
        self.threads = usable_threads(threads)
        self.tally = self._ledger = Ledger(corpus, limits, splitter)
        self._corpus, self._splitter, self._context = corpus, splitter, context
        self._ordered = ordered or limits != NO_LIMITS
        self._allow_empty, self._quiet = allow_empty, quiet
        setup = ReadSetup(
            options=corpus.options,
            splitter=splitter,
            check=self._check_wanted,
            whole_documents=bool(limits.doc_cap),
            batch_bytes=batch_bytes,
        )
        self._feed = Feed(schedule_files(corpus.files, setup), ordered=self._ordered)
        self._admissions, self._turns = Turns(self._check_alive), Turns(self._check_alive)
        self._errors: list[BaseException] = []
        self._halted = self._paused = self._closed = False
        self._room: int | None = None  # the bytes left in this stage
        self._deferred: list[Task] = []

    def run(
        self, consume: Callable[[LocatedBatch], object], until_bytes: int | None = None
    ) -> ReadReport:
        """Give `consume` everything, or pause once it has had `until_bytes` in all."""
        assert self._ordered or until_bytes is None, "stages need an ordered reader"
        self._room = None if until_bytes is None else until_bytes - self.report().text_bytes
        self._paused = False
        helpers = [
            threading.Thread(target=self._work, args=(consume,), name=f"toktui-reader-{number}")
            for number in range(1, self.threads)
        ]
        for helper in helpers:
            helper.start()
        self._work(consume)
        for helper in helpers:
            helper.join()
        if self._errors:
            self._feed.close()
            raise self._errors[0]
        self._feed.give_back(self._deferred)
        self._deferred.clear()
        if self.finished:
            self._ledger.complete = True
            self.close()
            if not (self.report().text_bytes or self._allow_empty or self._corpus.counts):
                raise no_text(self._corpus)
        return self.report()

    def report(self) -> ReadReport:
        """Any thread may ask, at any time."""
        return self._ledger.report()

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What a quiet reader would have told the user."""
        return tuple(self._ledger.findings.all())

    @property
    def finished(self) -> bool:
        return self._feed.is_empty

    def halt(self) -> None:
        """Read no further. Batches already let in are still consumed."""
        self._halted = True
        self._feed.end()

    def close(self) -> None:
        """Close the files, and tell the job what was found in them."""
        if self._closed:
            return
        self._closed = True
        self._feed.close()
        if not self._quiet:
            self._ledger.findings.tell(self._context, self._corpus.options.on_error)
        if pyarrow := sys.modules.get("pyarrow"):
            pyarrow.default_memory_pool().release_unused()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _work(self, consume: Callable[[LocatedBatch], object]) -> None:
        try:
            self._check_alive()
            while not self._paused and (taken := self._feed.take()):
                self._handle(*taken, consume)
                self._check_alive()
        except BaseException as error:
            self._errors.append(error)
            self._feed.end()

    def _handle(self, index: int, task: Task, consume: Callable[[LocatedBatch], object]) -> None:
        loaded: TaskResult | Exception
        try:
            loaded = task()
        except Exception as error:
            loaded = error  # it counts only if the limits let the reading get this far
        with self._admissions.take(index) if self._ordered else nullcontext():
            load = self._admit(loaded)
        if load.batch:
            try:
                consume(LocatedBatch(load.batch, index, load.locate, self._turns))
            except _core.TextError as error:
                raise explain_text_error(error, load.locate(error.document)) from None
            self._ledger.consumed(load.batch)
        self._turns.forgo(index)

    def _admit(self, loaded: TaskResult | Exception) -> TaskResult:
        """What the limits and the stage let in."""
        is_new = isinstance(loaded, Exception) or not loaded.admitted
        if is_new and self._halted:
            return TaskResult()
        if self._paused:
            self._deferred.append(
                ready(loaded) if isinstance(loaded, TaskResult) else failing(loaded)
            )
            return TaskResult()
        if isinstance(loaded, Exception):
            raise loaded
        if is_new:
            loaded = self._ledger.admit(loaded)
            if self._ledger.exhausted:
                self.halt()
        return self._fit_stage(loaded)

    def _fit_stage(self, load: TaskResult) -> TaskResult:
        if self._room is None or not load.batch:
            return load
        if load.batch.text_bytes <= self._room:
            self._room -= load.batch.text_bytes
            return load
        head, tail = load.batch.split_at(max(self._room, 0), self._splitter)
        shift = len(load.batch) - len(tail)
        rest = TaskResult(tail, lambda document: load.locate(document + shift), admitted=True)
        self._deferred.append(ready(rest))
        self._paused = True
        return replace(load, batch=head)

    def _check_alive(self) -> None:
        if self._errors:
            raise Cancelled
        self._context.check()

    def _check_wanted(self) -> None:
        if self._halted:
            raise Cancelled
        self._check_alive()
