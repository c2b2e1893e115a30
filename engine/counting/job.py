"""The job that saves a corpus's word counts."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, UsageError
from toktui.engine.base.files import check_writable
from toktui.engine.base.jobs import Job
from toktui.engine.base.memory import MemoryWatch
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_bytes
from toktui.engine.counting.checkpoints import Checkpoints, Position, open_local
from toktui.engine.counting.counts_file import Header, write_counts
from toktui.engine.counting.ray_count import RayCount
from toktui.engine.counting.saved import SavedCounts, identify
from toktui.engine.counting.words import Counted, Watch, count_share
from toktui.engine.passes import cluster
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.sources import (
    Corpus,
    Findings,
    ReadReport,
    SourceFile,
    no_text,
    overall,
    resolve,
    usable_threads,
)
from toktui.engine.sources.corpus import COUNTS_SUFFIX
from toktui.engine.sources.report import first_few
from toktui.engine.sources.streams import PACKED_SUFFIXES
from toktui.engine.training import inputs
from toktui.engine.training.budget import choose_limit
from toktui.rustbpe import _core

SHARE_BYTES_A_THREAD = 64 << 20
_MOST_SHARES = 10_000
_MOST_PARTS = 1_000_000
_WHOLE = (1, 1)

CountShare = Callable[[Corpus, Watch], Counted]


@dataclass(frozen=True, kw_only=True)
class CountProgress(Progress):
    documents: int = 0
    distinct_words: int = 0


@dataclass(frozen=True, kw_only=True)
class Saved:
    path: Path
    size: int
    header: Header
    seconds: float


def parse_part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= _MOST_PARTS:
        remedy = f"Write I/N, with I from 1 to N and N up to {_MOST_PARTS:,}, as in 3/16."
        raise UsageError(f"--part cannot be {text!r}.", remedy, "part")
    return int(match[1]), int(match[2])


class CountJob(Job[Saved]):
    title = "Counting"

    def __init__(
        self,
        recipe: Recipe,
        resources: Resources,
        out: Path,
        *,
        part: tuple[int, int] = _WHOLE,
        resume: bool = False,
        force: bool = False,
    ) -> None:
        """Only the recipe's sources, pattern, limits and reading options matter."""
        super().__init__(offline=resources.offline)
        out = Path(os.path.expanduser(out))  # noqa: PTH111  (Path's raises for an unknown user)
        self._resources, self._out = resources, out
        self._part, self._resume, self._force = part, resume, force
        self._options, self._limits = recipe.reading, inputs.limits(recipe)
        self._check_options()
        self._threads = usable_threads(resources.threads)
        self._adopt(recipe)
        self._checkpoints = Checkpoints(out, self.context)
        self._report: Callable[[], ReadReport] = ReadReport
        self._resumed_bytes = 0
        self._check_output()

    def snapshot(self) -> Progress:
        if step := self.context.step:
            return replace(step(), phase=self.phase)
        read = self._report() if self.phase == "counting" else ReadReport()
        return CountProgress(
            phase=self.phase,
            phase_seconds=self.phase_seconds,
            done=max(read.text_bytes - self._resumed_bytes, 0),
            total=read.estimated_bytes and max(read.estimated_bytes - self._resumed_bytes, 0),
            documents=read.documents,
            distinct_words=self._counter.size().words_seen,
        )

    def _adopt(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._splitter = _core.Splitter(recipe.regex)
        self._counter = _core.Counter(self._splitter, self._threads)

    def _check_options(self) -> None:
        if self._out.suffix.lower() != COUNTS_SUFFIX:
            cause = f"{self._out} does not end in {COUNTS_SUFFIX}, by which train knows such files."
            raise UsageError(cause, "Change --out.", "out")
        if self._out.parts[0] in ("s3:", "gs:"):
            raise UsageError("--out must be a local path.", "Upload the file afterwards.", "out")
        if self._part != _WHOLE:
            cluster.require_divisible(self._limits, "--part")
        if self._resume:
            cluster.require_divisible(self._limits, "--resume")
        if self._resources.ray:
            cluster.check_request(self._resources.ray, self._limits)

    def _check_output(self) -> None:
        check_writable(self._out, force=self._force or self._resume)
        if self._checkpoints.path.exists() and not (self._resume or self._force):
            raise AlreadyExistsError(
                f"An unfinished count for {self._out} is waiting in {self._checkpoints.path}.",
                "Pass --resume to go on with it, or --force to start again.",
            )

    def _work(self) -> Saved:
        corpus = self._find_corpus()
        if (recipe := inputs.with_counted_pattern(self._recipe, [corpus])) != self._recipe:
            self._adopt(recipe)
        saved = SavedCounts(corpus.counts, self._recipe.regex, self.context, self._limits)
        saved.warn_if_counted_from(corpus)
        header = Header(
            pattern=self._recipe.regex,
            sources=corpus.names,
            corpus=identify(corpus, self.context),
            part=self._part,
            options=self._options,
            limits=self._limits,
            added=saved.origins,
        )
        share = corpus if self._part == _WHOLE else corpus.share(self._part[0] - 1, self._part[1])
        if earlier := self._finished_earlier(header, share):
            return self._saved(earlier)
        try:
            with self._within_memory():
                return self._saved(self._count_and_save(header, share, saved))
        finally:
            if self._checkpoints.path.exists() and self.phase in ("counting", "saving"):
                self.context.note(
                    "The finished parts are kept. Add --resume to the command to go on."
                )

    def _find_corpus(self) -> Corpus:
        recipe = self._recipe
        corpus = resolve(
            recipe.sources,
            self._options,
            self.context,
            validation=recipe.validation,
            limits=self._limits,
        )
        counts = self._counts_to_add(corpus)
        if counts and self._part != _WHOLE:
            cause = f"--part cannot divide {counts[0].name}, which holds counts."
            raise UsageError(cause, "Give it to train, beside the parts.", "part")
        if self._resume and not corpus.rereadable:
            raise UsageError("A pipe cannot be resumed.", "Save it to a file first.", "resume")
        # Hidden files come and go, the checkpoint among them, and must not change the output.
        return replace(corpus, counts=counts, skipped_files=0)

    def _counts_to_add(self, corpus: Corpus) -> tuple[SourceFile, ...]:
        """A count that saves into the folder it reads must not find itself or other parts there."""
        out = self._out.resolve()
        found = {file: Path(file.path).resolve() for file in corpus.counts if file.in_folder}
        itself = [file for file, path in found.items() if path == out]
        beside = [
            file
            for file, path in found.items()
            if corpus.files and path.parent == out.parent and path != out
        ]
        if beside:
            names = first_few([file.name for file in beside])
            self.context.note(
                f"Left out the counts beside the output: {names}. Name them to add them."
            )
        left_out = {*itself, *beside}
        return tuple(file for file in corpus.counts if file not in left_out)

    def _finished_earlier(self, header: Header, share: Corpus) -> Header | None:
        """A queue may run `--resume` again after it has finished, which is no error."""
        if self._force or not self._out.exists() or self._checkpoints.path.exists():
            return None
        earlier = open_local(self._out).header
        newest = max((file.modified_ns for file in share.files + share.counts), default=0)
        is_same = replace(earlier, read=header.read, words=0) == header
        if not is_same or newest > self._out.stat().st_mtime_ns:
            cause = f"{self._out} already exists, and its sources or options have changed since."
            raise AlreadyExistsError(cause)
        self.context.note(f"{self._out} is already complete.")
        return earlier

    @contextmanager
    def _within_memory(self) -> Iterator[None]:
        watch = MemoryWatch(choose_limit(self._resources.max_memory, self.context))
        cause = f"Counting needs more than {format_bytes(watch.limit)} of memory."
        remedy = "Count in smaller parts with --part, or raise --max-memory."
        watch.on_excess = lambda: self.abort(ToktuiError(cause, remedy))
        with watch:
            yield

    def _count_and_save(self, header: Header, corpus: Corpus, saved: SavedCounts) -> Header:
        with self._counting(corpus) as (count, shares):
            counted = self._count(header, corpus, count, shares)
        read = counted.read + saved.add_to(self._counter, self._threads)
        Findings.of(counted.findings).tell(self.context, self._options.on_error)
        if counted.giant_word:
            size, place = counted.giant_word
            self.context.warn(
                f"One word is {format_bytes(size)} long ({place}). --doc-cap would crop it."
            )
        if not read.text_bytes and self._part == _WHOLE:
            raise no_text(corpus)
        if not read.text_bytes:
            self.context.note("This part is empty: the sources do not divide into so many.")
        self.context.enter("saving")
        self._counter.flush()
        header = replace(header, read=read, words=self._counter.size().words)
        write_counts(
            self._out, header, self._counter, self.context, force=self._force or self._resume
        )
        self._checkpoints.clear()
        return header

    @contextmanager
    def _counting(self, corpus: Corpus) -> Iterator[tuple[CountShare, int]]:
        """How to count a share, and how many shares to make."""
        counters, limits, threads = [self._counter], self._limits, self._threads

        def here(share: Corpus, watch: Watch) -> Counted:
            return count_share(
                share, self._splitter, counters, self.context, limits, threads, watch
            )

        if not (self._resources.ray and corpus.files):
            yield here, 1 if limits.prefix_flags else _shares_to_make(corpus, threads)
            return
        cluster.for_workers(corpus)
        with cluster.connect(self._resources.ray, self.context, threads) as connection:
            ray = RayCount(connection, [self._recipe.regex], self.context, limits)
            yield lambda share, watch: ray.count_round(share, counters, watch), ray.rounds(corpus)

    def _count(self, header: Header, corpus: Corpus, count: CountShare, shares: int) -> Counted:
        fingerprint = corpus.fingerprint()
        position = self._starting_point(header, fingerprint, shares)
        self.context.enter("counting")
        pieces = corpus.shares(position.shares) if position.shares > 1 else [corpus]
        for share in pieces[position.done :]:
            done, before = position.done + 1, position.counted
            watch = partial(self._follow, before.read, done / position.shares)
            position = Position(position.shares, done, before + count(share, watch))
            if done < position.shares:
                self._checkpoints.save_if_due(header, fingerprint, position, self._counter)
        return position.counted

    def _starting_point(self, header: Header, fingerprint: str, shares: int) -> Position:
        if self._resume and self._checkpoints.path.exists():
            position = self._checkpoints.restore(header, fingerprint, self._counter)
            self._resumed_bytes = position.counted.read.text_bytes
            self.context.note(
                f"Resuming after {position.done / position.shares:.0%} of the sources."
            )
            return position
        if self._resume:
            self.context.note("There is nothing to resume, so this starts at the beginning.")
        self._checkpoints.clear()
        return Position(shares)

    def _follow(
        self, before: ReadReport, fraction: float, report: Callable[[], ReadReport]
    ) -> None:
        self._report = partial(overall, before, fraction, report)

    def _saved(self, header: Header) -> Saved:
        size = self._out.stat().st_size
        return Saved(path=self._out, size=size, header=header, seconds=self.seconds)


def _shares_to_make(corpus: Corpus, threads: int) -> int:
    """Each must keep all threads busy, even with files that only one thread can unpack."""
    packed = [
        file.span_bytes for file in corpus.files if file.path.lower().endswith(PACKED_SUFFIXES)
    ]
    share_bytes = threads * max(SHARE_BYTES_A_THREAD, 4 * max(packed, default=0))
    return min((corpus.size or 0) // share_bytes + 1, _MOST_SHARES)
