"""`toktui count`: count a corpus's words, and save them in a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import AlreadyExistsError, UsageError
from toktui.engine.base.files import user_path
from toktui.engine.base.outputs import Output, check_outputs
from toktui.engine.base.units import format_bytes, listed
from toktui.engine.counting import checkpoints, inputs, ray_count
from toktui.engine.counting.budget import MemoryBudget, TableSize
from toktui.engine.counting.counter import CountDetail, Counting, InputCounter
from toktui.engine.counting.counts_file import CountsHeader, open_counts, open_local, write_counts
from toktui.engine.counting.saved import identify
from toktui.engine.passes.checkpoints import refuse_pipe, resumable
from toktui.engine.passes.cluster import Cluster
from toktui.engine.passes.ray_option import check_ray, cluster_if_asked
from toktui.engine.passes.reading import Position, require_divisible
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.held_out import HeldOut
from toktui.engine.sources import Corpus, SourceFile, no_text
from toktui.engine.sources.corpus import COUNTS_SUFFIX
from toktui.engine.sources.files.packing import PACKED_SUFFIXES

PART_BYTES_A_THREAD = 64 << 20
_LISTED_WORD_BYTES = 24
_RECORD_OVERHEAD = 3
_MOST_CHECKPOINTS = 10_000
_MOST_PARTS = 1_000_000
_WHOLE = (1, 1)


@dataclass(frozen=True, kw_only=True)
class CountRequest:
    recipe: Recipe
    """The training options. Only the sources, split, word cap, limits and reading are used."""
    out: Path
    resources: Resources = field(default_factory=Resources)
    part: tuple[int, int] = _WHOLE
    resume: bool = False
    force: bool = False

    def __post_init__(self) -> None:
        if self.out.suffix.lower() != COUNTS_SUFFIX:
            cause = f"{self.out} does not end in {COUNTS_SUFFIX}, by which train knows such files."
            raise UsageError(cause, "Change --out.", "out")
        if self.part != _WHOLE:
            require_divisible(self.recipe.limits, "--part")
        if self.resume:
            require_divisible(self.recipe.limits, "--resume")
        check_ray(self.resources, self.recipe.limits)


@dataclass(frozen=True)
class Saved:
    """The result of `toktui count`: the file that it wrote, and what the file holds."""

    path: Path
    size: int
    header: CountsHeader
    held_out: HeldOut
    seconds: float


def parse_part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= _MOST_PARTS:
        remedy = f"Write I/N, with I from 1 to N and N up to {_MOST_PARTS:,}, as in 3/16."
        raise UsageError(f"--part cannot be {text!r}.", remedy, "part")
    return int(match[1]), int(match[2])


def save_counts(request: CountRequest, context: Context) -> Saved:
    recipe, out = request.recipe, user_path(request.out)
    output = Output(out, force=request.force, resume=request.resume)
    # This comes first, so that a wrong output costs no download.
    check_outputs([output._replace(force=output.force or output.resume)])
    output = checkpoints.allow_for_old_checkpoint(output)
    budget = _SavingBudget(context.memory.limit)
    budget.check_floor()
    context.describe(CountDetail())
    corpus = _find_corpus(request, out, context)
    recipe = inputs.with_counted_pattern(recipe, [corpus])
    split = inputs.split_of(recipe)
    number, parts = request.part
    part = corpus.part(number - 1, parts) if parts > 1 else corpus
    source = inputs.Input(part, 1, recipe.limits, recipe.word_cap)
    with Counting([source], [split], request.resources, context, budget=budget) as counting:
        (counter,) = counting.each
        header = CountsHeader(
            pattern=split.pattern,
            normalization=split.stages.normalization,
            word_cap=recipe.word_cap,
            sources=corpus.names,
            corpus=identify(corpus, context),
            part=request.part,
            options=recipe.reading,
            limits=recipe.limits,
            added=counter.saved.counted_parts if counter.saved else (),
        )
        if output.resume and out.exists() and not (output.force or output.is_unfinished):
            header = _finished_earlier(out, header, source.corpus, context)
        else:
            header = _count_into(output, header, corpus, counting, request.resources, context)
    return Saved(out, out.stat().st_size, header, HeldOut.of([corpus]), context.seconds)


def _count_into(
    output: Output,
    header: CountsHeader,
    corpus: Corpus,
    counting: Counting,
    resources: Resources,
    context: Context,
) -> CountsHeader:
    """Count, with checkpoints, and write the file. Returns the header with its results."""
    (counter,) = counting.each
    part, words = counter.input.corpus, counter.words
    with resumable(output, corpus, checkpoints.FORMAT, context) as stored:
        saver = checkpoints.CountCheckpoints(stored, header, part.fingerprint(), words, context)
        start = saver.restore()
        with cluster_if_asked(resources, [part], context) as cluster:
            context.enter("counting")
            start = start or Position(_parts_for(counter, cluster))
            counting.count_parts(counter, start, cluster, saver.save_if_due)
        counting.add_saved()  # last, so that no checkpoint includes these counts files
        _remark_on(counter, header, context)
        context.enter("saving")
        words.flush()
        header = replace(header, read=counter.report(), words=words.counters[0].size().words)
        with stored.staged.writing_durably(stored.staged.path(output.path)) as file:
            write_counts(file, header, words, context)
    return header


class _SavingBudget(MemoryBudget):
    next_step = "Saving"
    other_remedy = "Count less at once, as with --part, or raise --max-memory."
    advises_sample = False

    def peak(self, sizes: Sequence[TableSize]) -> int:
        """The peak memory of saving, which sorts the words into records and copies those."""
        (size,) = sizes
        records = size.word_bytes + _RECORD_OVERHEAD * size.words
        return size.table_bytes + max(_LISTED_WORD_BYTES * size.words + records // 2, 2 * records)


def _find_corpus(request: CountRequest, out: Path, context: Context) -> Corpus:
    (source,) = inputs.find_inputs(request.recipe, context)
    counts = _counts_to_add(source.corpus, out.resolve(), context)
    if counts and request.part != _WHOLE:
        cause = f"--part cannot divide {counts[0].name}, which holds counts."
        raise UsageError(cause, "Give it to train, beside the parts.", "part")
    # Skipped files are not recorded: hidden ones such as the checkpoint come and go, and must not
    # change the output.
    return replace(source.corpus, counts=counts, skipped_files=0)


def _counts_to_add(corpus: Corpus, out: Path, context: Context) -> tuple[SourceFile, ...]:
    """The counts files among the sources that are to be added.

    If the output lies in a folder that is read, an earlier version of the output is left out. If
    text is read too, so are the counts files beside the output, which may be other parts of that
    text.
    """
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
        names = listed([file.name for file in beside])
        context.note(f"Left out the counts beside the output: {names}. Name them to add them.")
    left_out = {*itself, *beside}
    return tuple(file for file in corpus.counts if file not in left_out)


def _is_sum_of(file: SourceFile, corpus: Corpus) -> bool:
    """Whether this counts file is an earlier sum of these same sources, and not one of them."""
    header = open_counts(file).header
    theirs, ours = (
        {Path(name).resolve() for name in each} for each in (header.sources, corpus.names)
    )
    return bool(header.added) and theirs == ours


def _finished_earlier(
    out: Path, wanted: CountsHeader, part: Corpus, context: Context
) -> CountsHeader:
    """The header of `out` if the same count already wrote it. Raises if anything changed.

    This lets a scheduler repeat `--resume` after the count is complete.
    """
    refuse_pipe(part)
    earlier = open_local(out).header
    newest = max((file.modified_ns for file in part.files + part.counts), default=0)
    if earlier != wanted or newest > out.stat().st_mtime_ns:
        cause = f"{out} already exists, and its sources or options have changed since."
        raise AlreadyExistsError(cause)
    context.note(f"{out} is already complete.")
    return earlier


def _parts_for(counter: InputCounter, cluster: Cluster | None) -> int:
    """How many parts to divide the text into. A checkpoint can follow each.

    A part must keep all threads busy, even with files that only one thread can unpack.
    """
    corpus = counter.input.corpus
    if cluster:
        return ray_count.parts_for(corpus, cluster)
    if counter.input.limits.prefix_flags:
        return 1
    packed = [
        file.span_bytes for file in corpus.files if file.path.lower().endswith(PACKED_SUFFIXES)
    ]
    part_bytes = counter.text.threads * max(PART_BYTES_A_THREAD, 4 * max(packed, default=0))
    return min((corpus.size or 0) // part_bytes + 1, _MOST_CHECKPOINTS)


def _remark_on(counter: InputCounter, header: CountsHeader, context: Context) -> None:
    """Warn of a giant word, and refuse a corpus with no text."""
    if counter.words.giant_word:
        size, place = counter.words.giant_word
        context.warn(f"One word is {format_bytes(size)} long ({place}). --doc-cap would crop it.")
    if not counter.report().text_bytes:
        if header.part == _WHOLE:
            raise no_text(counter.input.corpus)
        context.note("This part is empty: the sources do not divide into so many.")
