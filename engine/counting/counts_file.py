"""Reads and writes the .counts file, in which `toktui count` saves a corpus's word counts.

It holds a line of magic, a header as one line of JSON, that line's SHA-256, blocks of words with
their counts and, from version 3, the record of the documents that were counted.
"""

import hashlib
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, NamedTuple

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.records import Record, StoredFormat
from toktui.engine.counting.words import Words, add_blocks
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Limits, ReadOptions, ReadReport, SourceFile
from toktui.engine.sources.corpus import COUNTS_MAGIC, joint_name
from toktui.engine.sources.files.listing import describe
from toktui.engine.sources.files.storage import Check, open_file, read_range
from toktui.engine.tokenizer.stages import Normalization
from toktui.rustbpe import _core

_BLOCKS = 16
_LONGEST_HEADER = 64 << 20


class CountedPart(NamedTuple):
    """The part of a corpus that one `toktui count` read. A sum of counts files holds several."""

    sources: str
    corpus: str
    number: int
    parts: int
    doc_cap: int
    digest: str

    @property
    def label(self) -> str:
        """The part as `--part` names it."""
        return f"{self.number}/{self.parts}"


@dataclass(frozen=True)
class _Block:
    bytes: int
    sha256: str


@dataclass(frozen=True, kw_only=True)
class CountsHeader:
    """What was counted, and how. It holds no time, so equal counts make equal files.

    Two headers are equal if the same count was asked for. The results are not compared.
    """

    pattern: str
    normalization: Normalization | None = None
    word_cap: int = 0
    sources: tuple[str, ...]
    corpus: str
    """A digest that the parts of one corpus share."""
    part: tuple[int, int] = (1, 1)
    options: ReadOptions
    limits: Limits
    added: tuple[CountedPart, ...] = ()
    """The parts in other counts files that were added to this one, to check for overlaps later."""
    is_unfinished: bool = False
    """Whether the file belongs to a checkpoint."""
    read: ReadReport = field(default_factory=ReadReport, compare=False)
    words: int = field(default=0, compare=False)
    blocks: tuple[_Block, ...] = field(default=(), compare=False)
    seen_bytes: int = field(default=0, compare=False)
    """The size of the record of documents. Versions 1 and 2 have no such record."""

    def __post_init__(self) -> None:
        if not 1 <= self.part[0] <= self.part[1]:
            raise ValueError("it has no such part")


def _upgrade(fields: Record, _version: int) -> Record:
    """Versions 1 and 2 store a single text column as a string, and a checkpoint in the header."""
    options = fields["options"]
    if isinstance(column := options["text_column"], str):
        options = options | {"text_column": [column]}
    return fields | {"options": options, "is_unfinished": bool(fields.get("checkpoint"))}


_FORMAT = StoredFormat(
    record=CountsHeader,
    version=3,
    remedy="Copy it again, or count its text again.",
    upgrade=_upgrade,
)


@dataclass(frozen=True)
class CountsFile:
    """A counts file whose header has been read."""

    file: SourceFile
    header: CountsHeader
    blocks_offset: int

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def counted_parts(self) -> tuple[CountedPart, ...]:
        header = self.header
        digest = _digest("".join(block.sha256 for block in header.blocks).encode())
        sources = joint_name(header.sources)
        own = CountedPart(sources, header.corpus, *header.part, header.limits.doc_cap, digest)
        return own, *header.added

    def add_to(
        self,
        counter: _core.Counter,
        context: Context,
        threads: int = 0,
        before_block: Check = lambda: None,
    ) -> None:
        """Add the file's words to `counter`, checking each block against its digest."""
        blocks = self.header.blocks
        offsets = accumulate((block.bytes for block in blocks), initial=self.blocks_offset)

        def read(placed: tuple[int, _Block]) -> bytes:
            offset, block = placed
            before_block()
            records = self._read(offset, block.bytes, context)
            if _digest(records) != block.sha256:
                raise _damaged(self.file)
            return records

        try:
            add_blocks(counter, zip(offsets, blocks, strict=False), read, context, threads)
        except ValueError:
            raise _damaged(self.file) from None

    def read_seen(self, context: Context) -> Seen:
        """The record of the documents that were counted."""
        if not (size := self.header.seen_bytes):
            return Seen.not_known()
        return Seen.loads(self._read(self.file.end - size, size, context), self.name)

    def _read(self, offset: int, size: int, context: Context) -> bytes:
        with open_file(self.file, context.check) as handle:
            return read_range(self.file, handle, offset, size)


def write_counts(file: BinaryIO, header: CountsHeader, words: Words, context: Context) -> None:
    blocks = words.counters[0].to_records(_BLOCKS, context.stop)
    words.seen.documents.sort()
    seen = words.seen.dumps()
    table = tuple(_Block(len(block), _digest(block)) for block in blocks)
    record = _FORMAT.dumps(replace(header, blocks=table, seen_bytes=len(seen)))
    line = record.replace(b"\n", b"") + b"\n"
    file.writelines([COUNTS_MAGIC, line, _digest(line).encode() + b"\n", *blocks, seen])
    context.check()


def open_local(path: Path) -> CountsFile:
    return open_counts(describe(str(path), path.stat()))


def open_counts(file: SourceFile, check: Check = lambda: None) -> CountsFile:
    """Read and check the header. The blocks are checked later, as they are added."""
    if file.size is None:
        raise ToktuiError(f"{file.name} is a pipe.", "Give the counts as a file.")
    with open_file(file, check) as handle:
        length = 1 << 16
        while (head := read_range(file, handle, 0, length)).count(b"\n") < 3:
            if length >= min(file.size, _LONGEST_HEADER) or not head.startswith(COUNTS_MAGIC):
                raise _damaged(file)
            length *= 16
    magic, line, digest, rest = head.split(b"\n", 3)
    header, offset = _FORMAT.loads(line, file.name), len(head) - len(rest)
    size = offset + sum(block.bytes for block in header.blocks) + header.seen_bytes
    if (magic + b"\n", digest, size) != (COUNTS_MAGIC, _digest(line + b"\n").encode(), file.size):
        raise _damaged(file)
    return CountsFile(file, header, offset)


def _damaged(file: SourceFile) -> ToktuiError:
    cause = f"{file.name} is damaged, cut off, or not from `toktui count`."
    return ToktuiError(cause, _FORMAT.remedy)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
