"""Uses the files of `toktui count` as sources: checks that they fit together, and adds them up."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from fractions import Fraction
from itertools import islice, pairwise

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.shell import quote
from toktui.engine.base.units import listed
from toktui.engine.counting.counts_file import CountedPart, CountsFile, open_counts
from toktui.engine.recipe.checks import flag
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import NO_LIMITS, Corpus, Limits, ReadReport, SourceFile
from toktui.engine.sources.files.storage import Check, read_chunks
from toktui.engine.tokenizer.patterns import REGEX_PREFIX, name_pattern
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_FILES_SAMPLED = 8
_PARTS_NAMED = 10

_Held = tuple[CountedPart, CountsFile]
"""A part of a corpus, and the counts file that holds its words."""


def identify(corpus: Corpus, context: Context) -> str:
    """A digest of a corpus that is the same for a copy of it on another machine."""
    sizes = ", ".join(str(file.size) for file in corpus.files)
    digest = hashlib.sha256(f"({corpus.options.digest_text}, [{sizes}])".encode())
    for file in corpus.files[:: len(corpus.files) // _FILES_SAMPLED + 1]:
        if file.size is not None:
            with closing(read_chunks(file, context.check)) as chunks:
                digest.update(next(chunks, b""))
    return digest.hexdigest()


def pattern_name(regex: str) -> str:
    """The value of `--pattern` that stands for this regex."""
    names = (name for name, known in _core.PATTERNS.items() if known == regex)
    return next(names, f"regex:{regex}")


def describe_pattern(regex: str) -> str:
    """Spell a regex as the value of `--pattern`, followed by `--digits` if that is needed."""
    name, digits = name_pattern(regex) or (REGEX_PREFIX + regex, None)
    return f"{name} --digits {digits}" if digits else quote(name)


class SavedCounts:
    """Counts files that may be added together. Making one reads only their headers."""

    def __init__(
        self,
        files: Sequence[SourceFile],
        split: Vocabulary,
        context: Context,
        limits: Limits = NO_LIMITS,
        word_cap: int = 0,
    ) -> None:
        self._context = context
        self._files = [open_counts(file, context.check) for file in files]
        self.read = ReadReport()  # of the files added so far
        by_corpus: dict[str, list[_Held]] = {}
        for saved in self._files:
            _require_same_pattern(saved, self._files[0])
            _require_same_cap(saved, self._files[0])
        for saved in self._files:
            _require_same_split(saved, split)
            _require_usable(saved, limits)
            _require_cap(saved, word_cap)
            for part in saved.counted_parts:
                by_corpus.setdefault(part.corpus, []).append((part, saved))
        if split.stages.always_matched:
            context.note("Counts files hold the text of added tokens as ordinary words.")
        for held in by_corpus.values():
            held.sort(key=lambda one: _extent(one[0]))
            _refuse_twins(held)
            _refuse_misfits(held)
            if warning := _missing_parts([part for part, _ in held]):
                context.warn(warning)

    def warn_if_counted_from(self, text: Corpus) -> None:
        """Warn if `text` is what one of these files counted, as in a folder that holds both."""
        if not (self._files and text.files and text.rereadable):
            return
        corpus = identify(text, self._context)
        names = [
            saved.name
            for saved in self._files
            if any(part.corpus == corpus for part in saved.counted_parts)
        ]
        if names:
            cause = f"The text that is read is also in {listed(names)}, so it counts twice."
            self._context.warn(f"{cause} Give the text or its counts.")

    @property
    def counted_parts(self) -> tuple[CountedPart, ...]:
        return tuple(part for saved in self._files for part in saved.counted_parts)

    @property
    def total(self) -> ReadReport:
        return sum((saved.header.read for saved in self._files), ReadReport())

    def add_to(
        self, counter: _core.Counter, threads: int = 0, before_block: Check = lambda: None
    ) -> ReadReport:
        for saved in self._files:
            saved.add_to(counter, self._context, threads, before_block)
            self.read += saved.header.read
        return self.read

    def add_seen_to(self, seen: Seen) -> None:
        for saved in self._files:
            seen.add_all(saved.read_seen(self._context))


def _require_same_pattern(saved: CountsFile, first: CountsFile) -> None:
    if saved.header.pattern != first.header.pattern:
        names = [f"{one.name} ({describe_pattern(one.header.pattern)})" for one in (first, saved)]
        cause = f"{names[0]} and {names[1]} were counted with different patterns."
        raise ToktuiError(cause, "Count them again with one --pattern.")


def _require_same_cap(saved: CountsFile, first: CountsFile) -> None:
    if saved.header.word_cap != first.header.word_cap:
        names = [f"{one.name} ({_describe_cap(one.header.word_cap)})" for one in (first, saved)]
        cause = f"{names[0]} and {names[1]} were counted with different word caps."
        raise ToktuiError(cause, "Count them again with one --word-cap.")


def _require_cap(saved: CountsFile, word_cap: int) -> None:
    """Refuse counts that were made with another `--word-cap`.

    The cap is applied to documents, so it cannot be added or removed after counting.
    """
    if (theirs := saved.header.word_cap) != word_cap:
        ours = _describe_cap(word_cap)
        cause = f"{saved.name} was counted with {_describe_cap(theirs)}, and this needs {ours}."
        other_way = f", or pass --word-cap {theirs}" if word_cap else ""
        raise ToktuiError(cause, f"Count the text again with {ours}{other_way}.")


def _describe_cap(word_cap: int) -> str:
    return f"--word-cap {word_cap}" if word_cap else "no --word-cap"


def _require_same_split(saved: CountsFile, split: Vocabulary) -> None:
    header = saved.header
    for name in ("metaspace", "prefix_space", "steps"):
        if name in split.beyond_tiktoken:
            cause = f"{saved.name} was counted with one regex, and the tokenizer has"
            raise ToktuiError(
                f"{cause} {split.beyond_tiktoken[name]}.", "Give the text that was counted."
            )
    if header.pattern != split.pattern:
        theirs, ours = describe_pattern(header.pattern), describe_pattern(split.pattern)
        cause = f"{saved.name} was counted with the pattern {theirs}, not {ours}."
        remedy = f"Count the text again with --pattern {ours}."
        if not split.lineage:  # a tokenizer that is extended or pruned keeps its pattern
            remedy += " A training that chooses no split takes the file's."
        raise ToktuiError(cause, remedy)
    if header.normalization != split.stages.normalization:
        theirs, ours = (
            f"--normalize {name}" if name else "no --normalize"
            for name in (header.normalization, split.stages.normalization)
        )
        cause = f"{saved.name} was counted with {theirs}, and this needs {ours}."
        raise ToktuiError(cause, f"Count the text again with {ours}.")


def _require_usable(saved: CountsFile, limits: Limits) -> None:
    header = saved.header
    if header.is_unfinished:
        raise ToktuiError(f"{saved.name} is an unfinished count.", "Finish it with --resume.")
    for name, value in vars(limits).items():
        if value and value != getattr(header.limits, name):
            cause = f"{flag(name)} cannot apply to {saved.name}, which holds counts, not documents."
            raise ToktuiError(cause, f"Give it to `toktui count`, or pass {flag(name)} 0.")


def _extent(part: CountedPart) -> tuple[Fraction, Fraction]:
    """Where a part begins and ends, as fractions of its corpus."""
    return Fraction(part.number - 1, part.parts), Fraction(part.number, part.parts)


def _refuse_twins(held: Sequence[_Held]) -> None:
    """Refuse two files that hold the same counts of a whole corpus.

    They are compared by their counts, because any two pipes have the same `corpus` digest.
    """
    wholes: dict[str, CountsFile] = {}
    for part, saved in held:
        if part.parts == 1 and (twin := wholes.setdefault(part.digest, saved)) is not saved:
            raise ToktuiError(f"{twin.name} and {saved.name} hold the same counts.", "Give one.")


def _refuse_misfits(held: Sequence[_Held]) -> None:
    """Refuse parts of one corpus that overlap, or that were counted with different --doc-cap."""
    for (ours, before), (theirs, after) in pairwise(held):
        if ours.parts == theirs.parts == 1:
            continue
        names = f"{before.name} and {after.name}"
        if _extent(theirs)[0] < _extent(ours)[1]:
            clash = f"hold overlapping parts {ours.label}, {theirs.label}"
            clash = f"both hold part {ours.label}" if ours.label == theirs.label else clash
            raise ToktuiError(f"{names} {clash} of the same sources.", "Give each part once.")
        if ours.doc_cap != theirs.doc_cap:  # a cap also moves the border between two parts
            cause = f"{names} hold parts of the same sources with different --doc-cap."
            raise ToktuiError(cause, "Count all the parts with the same options.")


def _missing_parts(parts: Sequence[CountedPart]) -> str | None:
    covered = sum(end - start for start, end in map(_extent, parts))
    if covered >= 1:
        return None
    sources, count = parts[0].sources, parts[0].parts
    rest = f"so the counts cover about {float(covered):.0%} of it."
    if any(part.parts != count for part in parts):
        return f"Parts of {sources} are missing, {rest}"
    present = {part.number for part in parts}
    absent = (f"{number}/{count}" for number in range(1, count + 1) if number not in present)
    named, others = ", ".join(islice(absent, _PARTS_NAMED)), count - len(present) - _PARTS_NAMED
    if count - len(present) == 1:
        return f"Part {named} of {sources} is missing, {rest}"
    more = f" and {others:,} more" if others > 0 else ""
    return f"Parts {named}{more} of {sources} are missing, {rest}"
