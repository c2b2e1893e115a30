"""A corpus: the list of files that some sources stand for, and how it divides into parts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from toktui.engine.base.errors import UsageError
from toktui.engine.recipe.reading import ReadOptions

STDIN = "-"
COUNTS_SUFFIX = ".counts"
COUNTS_MAGIC = b"toktui counts\n"
_MOST_NAMED = 3


def joint_name(sources: Sequence[str]) -> str:
    """One name for several sources. Runs and counts files store it, so its form must stay."""
    others = len(sources) - _MOST_NAMED
    return ", ".join(sources[:_MOST_NAMED]) + (f" and {others:,} more" if others > 0 else "")


def is_own_stream(source: str) -> bool:
    """Whether a source is a stream that no other process can open, such as standard input."""
    return source == STDIN or source.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/"))


@dataclass(frozen=True, slots=True)
class SourceFile:
    """A file, or the span of it from `start` to `stop`.

    A span is measured in the bytes on disk, and its ends are only nominal. The reader moves each to
    the next place where the file can be cut, so adjoining spans give each document exactly once.
    """

    path: str
    size: int | None  # None for a pipe
    modified_ns: int = 0
    in_folder: bool = False  # found in a folder rather than named, so it may be skipped
    start: int = 0
    stop: int | None = None
    label: str = ""
    matched: bool = False  # a glob matched the file itself, rather than a folder above it
    in_archive: bool = False
    values: object = field(default=None, compare=False, repr=False)  # documents given in Python

    @property
    def name(self) -> str:
        """What messages call the file."""
        return self.label or ("standard input" if self.path == STDIN else self.path)

    @property
    def end(self) -> int:
        return (self.size or 0) if self.stop is None else self.stop

    @property
    def span_bytes(self) -> int:
        return self.end - self.start

    @property
    def is_whole(self) -> bool:
        return self.start == 0 and self.stop is None


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """The files to read, in order, and the options to read them with."""

    files: tuple[SourceFile, ...]
    options: ReadOptions = field(default_factory=ReadOptions)
    names: tuple[str, ...] = ()
    held_out: "Corpus | None" = None
    counts: tuple[SourceFile, ...] = ()
    """The counts files among the sources. They hold no text, so they are not in `files`."""
    skipped_files: int = 0
    holdout: float = 0.0
    """The fraction of the documents that is held out. Readers leave them out."""
    is_holdout: bool = False
    """Whether readers instead read only the documents that `holdout` holds out."""
    whole_size: int | None = None
    """If this corpus came from `parts`, the bytes on disk of the corpus that was divided."""

    @property
    def rereadable(self) -> bool:
        return all(file.size is not None for file in self.files)

    @property
    def size(self) -> int | None:
        """The bytes of its files on disk, or None if one of them is a pipe."""
        return sum(file.span_bytes for file in self.files) if self.rereadable else None

    @property
    def name(self) -> str:
        names = ["standard input" if name == STDIN else name for name in self.names]
        return joint_name(names or [file.name for file in self.files])

    def with_holdout(self, fraction: float) -> Self:
        """This corpus without that fraction of its documents, which become its `held_out`."""
        if not fraction:
            return self
        training = replace(self, holdout=fraction, held_out=None)
        return replace(training, held_out=replace(training, is_holdout=True, skipped_files=0))

    def parts(self, count: int) -> list[Self]:
        """Divide into `count` consecutive parts of equal stored size, without reading anything."""
        total = self.size
        if total is None:
            raise UsageError("A pipe cannot be divided into parts.", "Save it to a file first.")
        parts: list[list[SourceFile]] = [[] for _ in range(count)]
        index = position = 0
        for file in self.files:
            start, shift = file.start, file.start - position
            position += file.span_bytes
            while index < count - 1 and (edge := total * (index + 1) // count) < position:
                if edge + shift > start:
                    parts[index].append(replace(file, start=start, stop=edge + shift))
                    start = edge + shift
                index += 1
            parts[index].append(file if start == file.start else replace(file, start=start))
        bare = replace(
            self, held_out=None, counts=(), skipped_files=0, whole_size=self.whole_size or total
        )
        return [
            replace(bare, files=tuple(files), skipped_files=0 if index else self.skipped_files)
            for index, files in enumerate(parts)
        ]

    def part(self, index: int, count: int) -> Self:
        return self.parts(count)[index]

    def fingerprint(self) -> str:
        """A digest that changes when a file, the files' order or the options do."""
        files = [(f.path, f.size, f.modified_ns, f.start, f.stop) for f in self.files]
        holdout = f", {self.holdout}, {self.is_holdout}" if self.holdout else ""
        text = f"({self.options.digest_text}, {files!a}{holdout})"
        return hashlib.sha256(text.encode()).hexdigest()
