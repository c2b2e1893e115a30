"""Reads a corpus on many threads. The thread that reads a batch also counts or encodes it."""

import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Self

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.recipe.reading import NO_LIMITS, Limits, ReadOptions
from toktui.engine.sources.corpus import Corpus
from toktui.engine.sources.files.places import describe_place
from toktui.engine.sources.kinds.tasks import (
    BATCH_BYTES,
    LONGEST_ROW,
    FindPlace,
    ReadSetup,
    Task,
    TaskResult,
    amended,
    explain_text_error,
    ready,
)
from toktui.engine.sources.reading.feed import Feed, TurnLock, failing
from toktui.engine.sources.reading.holdout import UNCUT_HEAD, Holdout
from toktui.engine.sources.reading.ledger import Ledger
from toktui.engine.sources.reading.scheduling import schedule_files
from toktui.engine.sources.report import Finding, ReadReport
from toktui.rustbpe import _core

_ALWAYS_HELD = 1 << 20  # a row of this many bytes is allowed however little memory is left


@dataclass(frozen=True)
class LocatedBatch:
    """A batch of documents, with the means to tell where in the files each of them is."""

    batch: _core.Batch
    index: int  # ascends in reading order, if the reader is ordered
    place: FindPlace
    """Where a document begins or, if it continues from the batch before, where it goes on."""
    _options: ReadOptions
    _turns: TurnLock

    def locate(self, document: int) -> str:
        """Name a document's file and line for a message. It may read the file again."""
        return describe_place(self.place(document), self._options)

    def turn(self) -> AbstractContextManager[None]:
        """A `with` block that the consumers of batches enter one at a time, in reading order."""
        return self._turns.take(self.index)

    def skip_turn(self) -> None:
        """Let the later batches take their turns without waiting for this one."""
        self._turns.forgo(self.index)


def usable_threads(threads: int = 0) -> int:
    """`threads`, or for 0, the cores that this process may use, within its cgroup's quota."""
    return threads or _core.default_threads()


def no_text(corpus: Corpus) -> ToktuiError:
    """The error for a corpus in which no text was found."""
    if corpus.holdout:
        what = "takes no text from" if corpus.is_holdout else "leaves no text in"
        remedy = "Give it more documents, or pass --validation in its place."
        return ToktuiError(f"--holdout {what} {corpus.name}.", remedy)
    if [file.size for file in corpus.files] == [0] and corpus.files[0].values is None:
        cause = f"Found no text in {corpus.files[0].name}: it is empty."
        return ToktuiError(cause, "Give a source with text in it.")
    remedy = "Give a source with text in it, or check --text-column."
    return ToktuiError(f"Found no text in {corpus.name or 'the sources'}.", remedy)


class Reader:
    """Reads a corpus once, and hands each batch of documents to a function.

    `ordered` numbers the batches in reading order. `LocatedBatch.turn` and pausing both need that.
    A `quiet` reader gives no warnings about the files, so that its caller can combine the
    `findings` of several readers. With `whole_documents`, a part of a corpus begins and ends
    between documents.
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
        allow_empty: bool = False,
        quiet: bool = False,
        batch_bytes: int = BATCH_BYTES,
        max_row_bytes: int = LONGEST_ROW,
    ) -> None:
        self.threads = usable_threads(threads)
        self._ledger = Ledger(corpus, limits, splitter)
        self._corpus, self._splitter, self._context = corpus, splitter, context
        self._ordered = ordered or limits != NO_LIMITS
        self._allow_empty, self._quiet = allow_empty, quiet
        setup = ReadSetup(
            options=corpus.options,
            splitter=splitter,
            check=self._check_wanted,
            corpus_bytes=corpus.whole_size or corpus.size or 0,
            whole_documents=whole_documents or bool(limits.doc_cap or corpus.holdout),
            uncut_head=UNCUT_HEAD if corpus.holdout else 0,
            batch_bytes=batch_bytes,
            max_row_bytes=min(max(max_row_bytes, batch_bytes, _ALWAYS_HELD), LONGEST_ROW),
        )
        schedule = schedule_files(corpus.files, setup)
        self._holdout = None
        if corpus.holdout:
            self._holdout = Holdout(corpus.holdout, keep_held_out=corpus.is_holdout)
            schedule = amended(schedule, self._holdout.mark)
        self._feed = Feed(schedule, ordered=self._ordered)
        self._admissions, self._turns = TurnLock(self._check_alive), TurnLock(self._check_alive)
        self._errors: list[BaseException] = []
        self._halted = self._paused = self._closed = False
        self._room: int | None = None  # the bytes left before the next pause
        self._deferred: list[Task] = []

    def run(
        self,
        consume: Callable[[LocatedBatch], object],
        until_bytes: int | None = None,
        *,
        after_batch: Callable[[], object] = lambda: None,
    ) -> ReadReport:
        """Call `consume` on each batch, and return the totals so far.

        With `until_bytes`, pause once that much text has been consumed in all. A later call goes on
        from there. `after_batch` is called each time that `report` includes another batch.
        """
        assert self._ordered or until_bytes is None, "pausing needs an ordered reader"
        self._room = None if until_bytes is None else until_bytes - self.report().text_bytes
        self._paused = False
        helpers = [
            threading.Thread(
                target=self._work, args=(consume, after_batch), name=f"toktui-reader-{number}"
            )
            for number in range(1, self.threads)
        ]
        for helper in helpers:
            helper.start()
        self._work(consume, after_batch)
        for helper in helpers:
            helper.join()
        if self._errors:
            self._feed.close()
            raise self._errors[0]
        self._feed.give_back(self._deferred)
        self._deferred.clear()
        if self.finished:
            self._ledger.complete = True
            if self._holdout and not (self._ledger.exhausted or self._corpus.is_holdout):
                taken = Finding("held_out", self._corpus.name, self._holdout.documents)
                self._ledger.findings.add(taken)
            self.close()
            if not (self.report().text_bytes or self._allow_empty or self._corpus.counts):
                raise no_text(self._corpus)
        return self.report()

    def report(self) -> ReadReport:
        """The totals so far. Any thread may ask for them while the reading goes on."""
        return self._ledger.report()

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What the user should be told about the files read so far, such as skipped rows."""
        return tuple(self._ledger.findings.all())

    @property
    def finished(self) -> bool:
        return self._feed.is_empty

    def halt(self) -> None:
        """Stop reading. Batches that have already passed the limits are still consumed."""
        self._halted = True
        self._feed.end()

    def close(self) -> None:
        """Close the files and, unless the reader is quiet, turn its findings into notices."""
        if self._closed:
            return
        self._closed = self._halted = True
        self._feed.close()
        if not self._quiet:
            self._ledger.findings.tell(self._context, self._corpus.options)
        if pyarrow := sys.modules.get("pyarrow"):
            pyarrow.default_memory_pool().release_unused()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _work(
        self, consume: Callable[[LocatedBatch], object], after_batch: Callable[[], object]
    ) -> None:
        try:
            self._check_alive()
            while not self._paused and (taken := self._feed.take()):
                index, task = taken
                if located := self._load(index, task):
                    try:
                        consume(located)
                    except _core.TextError as error:
                        raise explain_text_error(error, located.locate(error.document)) from None
                    self._ledger.consumed(located.batch)
                del located  # so that its text is freed before the next batch is read
                self._turns.forgo(index)
                after_batch()
                self._check_alive()
        except BaseException as error:
            self._errors.append(error)
            self._feed.end()

    def _load(self, index: int, task: Task) -> LocatedBatch | None:
        """Run a task, and return the documents of it that are to be consumed now, if any."""
        outcome: TaskResult | Exception
        try:
            outcome = task()
        except Exception as error:
            outcome = error  # it counts only if the limits let the reading get this far
        with self._admissions.take(index) if self._ordered or self._holdout else nullcontext():
            result = self._admit(outcome)
        if not result.batch:
            return None
        return LocatedBatch(result.batch, index, result.place, self._corpus.options, self._turns)

    def _admit(self, outcome: TaskResult | Exception) -> TaskResult:
        """Apply the holdout and the limits to a result. Text beyond a pause is kept for later."""
        is_new = isinstance(outcome, Exception) or not outcome.admitted
        if is_new and self._halted:
            return TaskResult()
        if self._paused:
            self._deferred.append(
                ready(outcome) if isinstance(outcome, TaskResult) else failing(outcome)
            )
            return TaskResult()
        if isinstance(outcome, Exception):
            raise outcome
        if is_new:
            outcome = self._ledger.admit(self._holdout.apply(outcome) if self._holdout else outcome)
            if self._ledger.exhausted:
                self.halt()
        return self._cut_at_pause(outcome)

    def _cut_at_pause(self, result: TaskResult) -> TaskResult:
        if self._room is None or not result.batch:
            return result
        if result.batch.text_bytes <= self._room:
            self._room -= result.batch.text_bytes
            return result
        head, tail = result.batch.split_at(max(self._room, 0), self._splitter)
        shift = len(result.batch) - len(tail)
        rest = TaskResult(tail, lambda document: result.place(document + shift), admitted=True)
        self._deferred.append(ready(rest))
        self._paused = True
        return replace(result, batch=head)

    def _check_alive(self) -> None:
        if self._errors:
            raise Cancelled
        self._context.check()

    def _check_wanted(self) -> None:
        if self._halted:
            raise Cancelled
        self._check_alive()
