"""The .counts file.

It holds a line of magic, a line of JSON, that line's SHA-256, blocks of words with their counts
and, from version 3, the record of the documents that were counted.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.records import VERSION_KEY, RecordFormat
from toktui.engine.counting.words import Words, add_blocks
from toktui.engine.recipe.options import build
from toktui.engine.runs.seen import Seen
from toktui.engine.sources import Limits, ReadOptions, ReadReport, SourceFile
from toktui.engine.sources.corpus import COUNTS_MAGIC
from toktui.engine.sources.listing import describe
from toktui.engine.sources.report import first_few
from toktui.engine.sources.storage import Check, open_file, read_range
from toktui.engine.tokenizer.stages import Normalization
from toktui.rustbpe import _core

_FORMAT = RecordFormat(newest=3, remedy="Copy it again, or count its text again.")
_BLOCKS = 16
_LONGEST_HEADER = 64 << 20


class Origin(NamedTuple):
    """One run of `count` whose words a file holds."""

    sources: str
    corpus: str
    number: int
    parts: int
    doc_cap: int
    digest: str

    @property
    def part(self) -> str:
        return f"{self.number}/{self.parts}"


@dataclass(frozen=True, kw_only=True)
class Header:
    """What was counted, and how. It holds no time, so equal counts make equal files."""

    pattern: str
    normalization: Normalization | None = None
    sources: tuple[str, ...]
    corpus: str
    """A digest that the parts of one corpus share."""
    part: tuple[int, int] = (1, 1)
    options: ReadOptions
    limits: Limits
    read: ReadReport = field(default_factory=ReadReport)
    words: int = 0
    added: tuple[Origin, ...] = ()
    """The counts files among the sources, so that a sum is checked as its parts would be."""
    checkpoint: dict[str, Any] | None = None
    """Set only while the count is unfinished."""


@dataclass(frozen=True)
class CountsFile:
    file: SourceFile
    header: Header
    blocks: tuple[tuple[int, int, str], ...]
    """Each one's offset, size and SHA-256."""
    seen_span: tuple[int, int] | None
    """The offset and size of the record of its documents. Older files have none."""

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def origins(self) -> tuple[Origin, ...]:
        header = self.header
        sources = first_few(header.sources)
        digest = _digest("".join(digest for _, _, digest in self.blocks).encode())
        own = Origin(sources, header.corpus, *header.part, header.limits.doc_cap, digest)
        return own, *header.added

    def add_to(
        self,
        counter: _core.Counter,
        context: Context,
        threads: int = 0,
        check: Check = lambda: None,
    ) -> None:
        """`check` comes before each block, and may raise."""

        def read(block: tuple[int, int, str]) -> bytes:
            check()
            return self._read_block(context.check, block)

        try:
            add_blocks(counter, self.blocks, read, context, threads)
        except ValueError:
            raise _damaged(self.file) from None

    def read_seen(self, context: Context) -> Seen:
        if self.seen_span is None:
            return Seen.not_known()
        with open_file(self.file, context.check) as handle:
            return Seen.loads(read_range(self.file, handle, *self.seen_span), self.name)

    def _read_block(self, check: Check, block: tuple[int, int, str]) -> bytes:
        offset, size, digest = block
        with open_file(self.file, check) as handle:
            records = read_range(self.file, handle, offset, size)
        if _digest(records) != digest:
            raise ValueError
        return records


def write_counts(file: BinaryIO, header: Header, words: Words, context: Context) -> None:
    blocks = words.counters[0].to_records(_BLOCKS, context.stop)
    words.seen.documents.sort()
    seen = words.seen.dumps()
    table = [{"bytes": len(block), "sha256": _digest(block)} for block in blocks]
    line = (
        json.dumps({**_record(header), "blocks": table, "seen_bytes": len(seen)}).encode() + b"\n"
    )
    file.writelines([COUNTS_MAGIC, line, _digest(line).encode() + b"\n", *blocks, seen])
    context.check()


def open_local(path: Path) -> CountsFile:
    return open_counts(describe(str(path), path.stat()))


def open_counts(file: SourceFile, check: Check = lambda: None) -> CountsFile:
    """Read and check the header. The blocks are checked as they are added."""
    if file.size is None:
        raise ToktuiError(f"{file.name} is a pipe.", "Give the counts as a file.")
    with open_file(file, check) as handle:
        length = 1 << 16
        while (head := read_range(file, handle, 0, length)).count(b"\n") < 3:
            if length >= min(file.size, _LONGEST_HEADER) or not head.startswith(COUNTS_MAGIC):
                raise _damaged(file)
            length *= 16
    magic, line, digest, _ = head.split(b"\n", 3)
    with _FORMAT.parsing(line, file.name) as record:
        if magic + b"\n" != COUNTS_MAGIC or digest.decode() != _digest(line + b"\n"):
            raise _damaged(file)
        start = len(magic) + len(line) + len(digest) + 3
        seen_bytes = record.pop("seen_bytes", 0)
        end = file.size - seen_bytes
        blocks = _lay_out(record.pop("blocks"), start, end)
        return CountsFile(file, _header(record), blocks, (end, seen_bytes) if seen_bytes else None)


def _record(header: Header) -> dict[str, Any]:
    return {
        VERSION_KEY: _FORMAT.newest,
        **asdict(header),
        "options": header.options.reading_record(),
    }


def _header(record: dict[str, Any]) -> Header:
    number, count = record["part"]
    if not 1 <= number <= count:
        raise ValueError
    typed: dict[str, Any] = {
        "sources": tuple(record["sources"]),
        "part": (number, count),
        "options": build(ReadOptions, record["options"]),
        "limits": Limits(**record["limits"]),
        "read": ReadReport(**record["read"]),
        "added": tuple(Origin(*origin) for origin in record.get("added", ())),
    }
    return Header(**record | typed)


def _lay_out(
    table: Sequence[dict[str, Any]], offset: int, end: int
) -> tuple[tuple[int, int, str], ...]:
    blocks = []
    for block in table:
        blocks.append((offset, block["bytes"], block["sha256"]))
        offset += block["bytes"]
    if offset != end:
        raise ValueError
    return tuple(blocks)


def _damaged(file: SourceFile) -> ToktuiError:
    cause = f"{file.name} is damaged, cut off, or not from `toktui count`."
    return ToktuiError(cause, _FORMAT.remedy)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
