"""Counts files as sources: whether they belong together, and adding them up."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from fractions import Fraction
from itertools import islice, pairwise

from toktui.engine.errors import ToktuiError
from toktui.engine.jobs import AnyJob
from toktui.engine.scale.counts_file import CountsFile, open_counts
from toktui.engine.sources import NO_LIMITS, Corpus, Limits, ReadReport, SourceFile
from toktui.engine.sources.options import flag
from toktui.engine.sources.storage import read_chunks
from toktui.rustbpe import _core

_FILES_SAMPLED = 8
_PARTS_NAMED = 10


def identify(corpus: Corpus, job: AnyJob) -> str:
    """A digest of a corpus that is the same for a copy of it on another machine."""
    digest = hashlib.sha256(ascii((corpus.options, [file.size for file in corpus.files])).encode())
    for file in corpus.files[:: len(corpus.files) // _FILES_SAMPLED + 1]:
        if file.size is not None:
            with closing(read_chunks(file, job.check)) as chunks:
                digest.update(next(chunks, b""))
    return digest.hexdigest()


def counted_pattern(file: SourceFile) -> str:
    """The `--pattern` that a counts file was made with."""
    return pattern_name(open_counts(file).header.pattern)


def pattern_name(regex: str) -> str:
    """As `--pattern` takes it."""
    names = (name for name, known in _core.PATTERNS.items() if known == regex)
    return next(names, f"regex:{regex}")


class SavedCounts:
    """Counts files that may be added together. Making one reads only their headers."""

    def __init__(
        self, files: Sequence[SourceFile], pattern: str, job: AnyJob, limits: Limits = NO_LIMITS
    ) -> None:
        self._job = job
        self._files = [open_counts(file, job.check) for file in files]
        self.read = ReadReport()  # of the files added so far
        by_corpus: dict[str, list[CountsFile]] = {}
        for saved in self._files:
            _require_same_pattern(saved, self._files[0])
        for saved in self._files:
            _require_usable(saved, pattern, limits)
            by_corpus.setdefault(saved.header.corpus, []).append(saved)
        for parts in by_corpus.values():
            parts.sort(key=_extent)
            _refuse_overlap(parts)
            if warning := _missing_parts(parts):
                job.warn(warning)

    @property
    def total(self) -> ReadReport:
        return sum((saved.header.read for saved in self._files), ReadReport())

    def add_to(self, counter: _core.Counter, threads: int = 0) -> ReadReport:
        for saved in self._files:
            saved.add_to(counter, self._job, threads)
            self.read += saved.header.read
        return self.read


def _require_same_pattern(saved: CountsFile, first: CountsFile) -> None:
    if saved.header.pattern != first.header.pattern:
        names = [f"{one.name} ({pattern_name(one.header.pattern)})" for one in (first, saved)]
        cause = f"{names[0]} and {names[1]} were counted with different patterns."
        raise ToktuiError(cause, "Count them again with one --pattern.")


def _require_usable(saved: CountsFile, pattern: str, limits: Limits) -> None:
    header = saved.header
    if header.checkpoint:
        raise ToktuiError(f"{saved.name} is an unfinished count.", "Finish it with --resume.")
    if header.pattern != pattern:
        theirs = pattern_name(header.pattern)
        cause = f"{saved.name} was counted with the pattern {theirs}, not {pattern_name(pattern)}."
        raise ToktuiError(cause, f"Pass --pattern {theirs}, or count the text again.")
    for name, value in vars(limits).items():
        if value and value != getattr(header.limits, name):
            cause = f"{flag(name)} cannot apply to {saved.name}, which holds counts, not documents."
            raise ToktuiError(cause, f"Give it to `toktui count`, or pass {flag(name)} 0.")


def _extent(saved: CountsFile) -> tuple[Fraction, Fraction]:
    number, count = saved.header.part
    return Fraction(number - 1, count), Fraction(number, count)


def _refuse_overlap(parts: Sequence[CountsFile]) -> None:
    wholes: dict[tuple[str, ...], CountsFile] = {}
    for saved in parts:
        # Two whole corpora may only look alike, as pipes do. Equal counts leave no doubt.
        digests = tuple(digest for _, _, digest in saved.blocks)
        if saved.header.part == (1, 1) and (twin := wholes.setdefault(digests, saved)) is not saved:
            raise ToktuiError(f"{twin.name} and {saved.name} are the same counts.", "Give one.")
    for before, after in pairwise(parts):
        ours, theirs = ("{}/{}".format(*saved.header.part) for saved in (before, after))
        if _extent(after)[0] < _extent(before)[1] and not ours == theirs == "1/1":
            clash = f"both part {ours}" if ours == theirs else f"overlapping parts {ours}, {theirs}"
            cause = f"{before.name} and {after.name} are {clash} of the same sources."
            raise ToktuiError(cause, "Give each part once.")


def _missing_parts(parts: Sequence[CountsFile]) -> str | None:
    covered = sum(end - start for start, end in map(_extent, parts))
    if covered >= 1:
        return None
    header = parts[0].header
    sources, count = ", ".join(header.sources[:3]), header.part[1]
    rest = f"so this trains on about {float(covered):.0%} of it."
    if any(saved.header.part[1] != count for saved in parts):
        return f"Parts of {sources} are missing, {rest}"
    present = {saved.header.part[0] for saved in parts}
    absent = (f"{number}/{count}" for number in range(1, count + 1) if number not in present)
    named, others = ", ".join(islice(absent, _PARTS_NAMED)), count - len(present) - _PARTS_NAMED
    if count - len(present) == 1:
        return f"Part {named} of {sources} is missing, {rest}"
    more = f" and {others:,} more" if others > 0 else ""
    return f"Parts {named}{more} of {sources} are missing, {rest}"
