"""The job that saves a corpus's word counts."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from toktui.engine.base.errors import AlreadyExistsError, UsageError
from toktui.engine.base.files import check_not_input, check_writable, user_path
from toktui.engine.base.jobs import Job
from toktui.engine.base.memory import MemoryWatch
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_bytes
from toktui.engine.counting import inputs, ray_count
from toktui.engine.counting.budget import MemoryBudget, TableSize, choose_limit, longest_row
from toktui.engine.counting.checkpoints import Checkpoints, checkpoint_path
from toktui.engine.counting.counter import InputCounter
from toktui.engine.counting.counts_file import Header, open_counts, open_local, write_counts
from toktui.engine.counting.saved import identify
from toktui.engine.passes.cluster import check_request, connect, for_workers
from toktui.engine.passes.reading import local_paths, require_divisible
from toktui.engine.passes.workspace import Workspace
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.held_out import HeldOut
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Corpus, SourceFile, no_text
from toktui.engine.sources.corpus import COUNTS_SUFFIX
from toktui.engine.sources.packing import PACKED_SUFFIXES
from toktui.engine.sources.report import first_few

PART_BYTES_A_THREAD = 64 << 20
_LISTED_WORD_BYTES = 24
_RECORD_OVERHEAD = 3
_MOST_CHECKPOINTS = 10_000
_MOST_PARTS = 1_000_000
_WHOLE = (1, 1)


@dataclass(frozen=True, kw_only=True)
class CountProgress(Progress):
    documents: int = 0
    distinct_words: int = 0


@dataclass(frozen=True, kw_only=True)
class Saved:
    path: Path
    size: int
    header: Header
    held_out: HeldOut
    seconds: float


def parse_part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= _MOST_PARTS:
        remedy = f"Write I/N, with I from 1 to N and N up to {_MOST_PARTS:,}, as in 3/16."
        raise UsageError(f"--part cannot be {text!r}.", remedy, "part")
    return int(match[1]), int(match[2])


class _SavingBudget(MemoryBudget):
    next_step = "Saving"
    other_remedy = "Count less at once, as with --part, or raise --max-memory."

    def peak(self, sizes: Sequence[TableSize]) -> int:
        """The words are listed and sorted into records, which are then copied to Python."""
        (size,) = sizes
        records = size.word_bytes + _RECORD_OVERHEAD * size.words
        return size.table_bytes + max(_LISTED_WORD_BYTES * size.words + records // 2, 2 * records)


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
        out = user_path(out)
        self._recipe, self._resources, self._out = recipe, resources, out
        self._part, self._resume, self._force = part, resume, force
        self._options, self._limits = recipe.reading, recipe.limits
        self._check_options()
        self._counter: InputCounter | None = None
        self._workspace = Workspace(
            out, self.context, resume=resume, force=force, checkpoint=checkpoint_path(out)
        )
        check_writable(out, force=force or resume)
        self._workspace.check()

    def snapshot(self) -> Progress:
        if step := self.context.step:
            return replace(step(), phase=self.phase)
        progress = CountProgress(phase=self.phase, phase_seconds=self.phase_seconds)
        if counter := self._counter:
            progress = replace(progress, distinct_words=counter.words.counters[0].size().words_seen)
        if not counter or self.phase != "counting":
            return progress
        done, total = counter.text.progress()
        return replace(progress, done=done, total=total, documents=counter.text.report().documents)

    def _check_options(self) -> None:
        if self._out.suffix.lower() != COUNTS_SUFFIX:
            cause = f"{self._out} does not end in {COUNTS_SUFFIX}, by which train knows such files."
            raise UsageError(cause, "Change --out.", "out")
        if self._out.parts[0] in ("s3:", "gs:"):
            raise UsageError("--out must be a local path.", "Upload the file afterwards.", "out")
        if self._part != _WHOLE:
            require_divisible(self._limits, "--part")
        if self._resume:
            require_divisible(self._limits, "--resume")
        if self._resources.ray:
            check_request(self._resources.ray, self._limits)

    def _work(self) -> Saved:
        corpus = self._find_corpus()
        split = inputs.split_of(inputs.with_counted_pattern(self._recipe, [corpus]))
        part = corpus if self._part == _WHOLE else corpus.part(self._part[0] - 1, self._part[1])
        budget = _SavingBudget(choose_limit(self._resources.max_memory, self.context))
        budget.forget_samples()
        budget.check_floor()
        counter = self._counter = InputCounter(
            inputs.Input(part, 1.0, self._limits),
            [split],
            Seen(),
            self.context,
            self._resources.threads,
            max_row_bytes=longest_row(budget.limit),
        )
        header = Header(
            pattern=split.pattern,
            normalization=split.normalization,
            sources=corpus.names,
            corpus=identify(corpus, self.context),
            part=self._part,
            options=self._options,
            limits=self._limits,
            added=counter.saved.origins if counter.saved else (),
        )
        watch = MemoryWatch(budget.limit)
        watch.on_excess = lambda: self.abort(budget.excess(watch.current))
        with self._workspace.held(), watch:
            if earlier := self._finished_earlier(header, part):
                return self._saved(earlier, corpus)
            self._count(counter, header, budget)
            return self._saved(self._save(counter, header), corpus)

    def _find_corpus(self) -> Corpus:
        (source,) = inputs.find_inputs(self._recipe, self.context)
        counts = self._counts_to_add(source.corpus)
        if counts and self._part != _WHOLE:
            cause = f"--part cannot divide {counts[0].name}, which holds counts."
            raise UsageError(cause, "Give it to train, beside the parts.", "part")
        self._workspace.check_sources(source.corpus)
        check_not_input([self._out], local_paths(replace(source.corpus, counts=counts)))
        # Hidden files come and go, the checkpoint among them, and must not change the output.
        return replace(source.corpus, counts=counts, skipped_files=0)

    def _counts_to_add(self, corpus: Corpus) -> tuple[SourceFile, ...]:
        """A count that saves into the folder it reads must not find itself or other parts there."""
        out = self._out.resolve()
        found = {file: Path(file.path).resolve() for file in corpus.counts if file.in_folder}
        itself = [
            file
            for file, path in found.items()
            if path == out and (corpus.files or _is_sum_of(file, corpus))
        ]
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

    def _finished_earlier(self, header: Header, part: Corpus) -> Header | None:
        """A queue may run `--resume` again after it has finished, which is no error."""
        if self._force or not self._out.exists() or self._workspace.is_unfinished:
            return None
        check_writable(self._out, force=self._resume)  # another run may just have written it
        earlier = open_local(self._out).header
        newest = max((file.modified_ns for file in part.files + part.counts), default=0)
        is_same = replace(earlier, read=header.read, words=0) == header
        if not is_same or newest > self._out.stat().st_mtime_ns:
            cause = f"{self._out} already exists, and its sources or options have changed since."
            raise AlreadyExistsError(cause)
        self.context.note(f"{self._out} is already complete.")
        return earlier

    def _count(self, counter: InputCounter, header: Header, budget: MemoryBudget) -> None:
        corpus, address, threads = counter.input.corpus, self._resources.ray, counter.text.threads
        checkpoints = Checkpoints(
            self._workspace, header, corpus.fingerprint(), counter.words, self.context
        )
        check_memory = partial(budget.check, [counter.words.counters], batches_ahead=threads + 1)
        with counter.text, ExitStack() as connection:
            cluster, parts = None, 1 if self._limits.prefix_flags else _parts_for(corpus, threads)
            if address and for_workers(corpus).files:
                cluster = connection.enter_context(connect(address, self.context, threads))
                parts = ray_count.parts_for(corpus, cluster)
            start = self._workspace.start(parts, checkpoints.restore)
            self.context.enter("counting")
            counter.run(check_memory, start, cluster, checkpoints.save_if_due)
        counter.add_saved(check_memory)
        check_memory(batches_ahead=0)

    def _save(self, counter: InputCounter, header: Header) -> Header:
        read, (words,) = counter.report(), counter.words.counters
        if counter.words.giant_word:
            size, place = counter.words.giant_word
            self.context.warn(
                f"One word is {format_bytes(size)} long ({place}). --doc-cap would crop it."
            )
        if not read.text_bytes and self._part == _WHOLE:
            raise no_text(counter.input.corpus)
        if not read.text_bytes:
            self.context.note("This part is empty: the sources do not divide into so many.")
        self.context.enter("saving")
        words.flush()
        header = replace(header, read=read, words=words.size().words)
        with self._workspace.writing(self._out) as file:
            write_counts(file, header, counter.words, self.context)
        self._workspace.clear()
        return header

    def _saved(self, header: Header, corpus: Corpus) -> Saved:
        size = self._out.stat().st_size
        return Saved(
            path=self._out,
            size=size,
            header=header,
            held_out=HeldOut.of([corpus]),
            seconds=self.seconds,
        )


def _is_sum_of(file: SourceFile, corpus: Corpus) -> bool:
    """Whether `count` made the file from these sources, rather than it being one of their parts."""
    header = open_counts(file).header
    theirs, ours = (
        {Path(name).resolve() for name in each} for each in (header.sources, corpus.names)
    )
    return bool(header.added) and theirs == ours


def _parts_for(corpus: Corpus, threads: int) -> int:
    """Each must keep all threads busy, even with files that only one thread can unpack."""
    packed = [
        file.span_bytes for file in corpus.files if file.path.lower().endswith(PACKED_SUFFIXES)
    ]
    part_bytes = threads * max(PART_BYTES_A_THREAD, 4 * max(packed, default=0))
    return min((corpus.size or 0) // part_bytes + 1, _MOST_CHECKPOINTS)
