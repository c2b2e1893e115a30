"""A reader's bookkeeping: it applies the limits, keeps the totals and estimates the final size."""

import threading
from dataclasses import replace

from toktui.engine.recipe.reading import NO_LIMITS, Limits
from toktui.engine.sources.corpus import Corpus
from toktui.engine.sources.kinds.tasks import TaskResult
from toktui.engine.sources.report import SKIPPED_FILES, Findings, ReadReport
from toktui.rustbpe import _core


class Ledger:
    def __init__(self, corpus: Corpus, limits: Limits, splitter: _core.Splitter) -> None:
        self.findings = Findings()
        self.complete = False
        self.exhausted = False
        self._limits = limits
        self._budget = _budget(limits, splitter)
        self._lock = threading.Lock()
        self._size, self._unlisted_files = corpus.size, corpus.skipped_files
        self._stored_bytes = self._admitted_bytes = self._files = 0
        self._cropped = 0, 0
        self._text_bytes = self._documents = self._chars = 0

    def admit(self, result: TaskResult) -> TaskResult:
        """Cut a result's batch down to limits such as --max-docs, and record its findings.

        If there are any limits, results must come in reading order.
        """
        if self._budget and result.batch:
            result = replace(result, batch=self._budget.admit(result.batch))
            self._cropped = self._budget.cropped_documents, self._budget.cropped_chars
            self.exhausted = self._budget.exhausted
        text_bytes = result.batch.text_bytes if result.batch else 0
        with self._lock:
            self._admitted_bytes += text_bytes
            self._stored_bytes += result.stored_bytes
            self._files += result.files
            for finding in result.findings:
                self.findings.add(finding)
        return result

    def consumed(self, batch: _core.Batch) -> None:
        """Add a batch to the totals, once the consumer has finished with it."""
        text_bytes, documents, chars = batch.text_bytes, len(batch) - batch.continues, batch.chars
        with self._lock:
            self._text_bytes += text_bytes
            self._documents += documents
            self._chars += chars

    def report(self) -> ReadReport:
        return ReadReport(
            text_bytes=self._text_bytes,
            documents=self._documents,
            chars=self._chars,
            estimated_bytes=self._estimate(),
            files=self._files,
            cropped_documents=self._cropped[0],
            cropped_chars=self._cropped[1],
            repaired=self.findings.total("repaired"),
            nulls=self.findings.total("nulls"),
            malformed=self.findings.total("malformed"),
            skipped_files=self._unlisted_files + sum(map(self.findings.total, SKIPPED_FILES)),
            limited=self.exhausted,
        )

    def _estimate(self) -> int | None:
        """Estimate the bytes of text that will have been read when the reading ends."""
        done, limits = self._text_bytes, self._limits
        if self.complete:
            return done
        ends: list[float] = [limits.max_bytes] if limits.max_bytes else []
        if self._size is not None:
            seen = self._stored_bytes and self._admitted_bytes
            ends.append(self._size * (self._admitted_bytes / self._stored_bytes if seen else 1))
        if limits.max_chars:
            ends.append(limits.max_chars * (done / self._chars if self._chars else 1))
        if limits.max_docs and self._documents:
            ends.append(limits.max_docs * done / self._documents)
        return max(round(min(ends)), done) if ends else None


def _budget(limits: Limits, splitter: _core.Splitter) -> _core.Budget | None:
    if limits == NO_LIMITS:
        return None
    return _core.Budget(
        splitter,
        max_chars=limits.max_chars,
        doc_cap=limits.doc_cap,
        max_docs=limits.max_docs,
        max_bytes=limits.max_bytes,
    )
