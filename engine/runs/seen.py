"""A record of the text that a tokenizer was trained on, so that scores can leave that text out.

It is filled while words are counted, saved with word counts and trained tokenizers, and inherited
by a tokenizer that extends or prunes another. It holds hashes of text and no paths, so it stays
true when files are moved, added or deleted.
"""

import hashlib
import json
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.records import StoredFormat
from toktui.engine.recipe.options import build
from toktui.engine.recipe.reading import ReadOptions
from toktui.rustbpe import _core


@dataclass(frozen=True)
class _Header:
    created: float | None
    """The creation time of the run that this file belongs to, to detect one from another run."""
    complete: bool
    readings: list[dict[str, Any]]
    crc32: int


_FORMAT = StoredFormat(record=_Header, version=1, remedy="Copy it again, or make it again.")
_HEADER_END = b"\0"


@dataclass(eq=False)
class Seen:
    """The hashes of the documents that were read. `Seen()` means that none were."""

    documents: _core.Seen = field(default_factory=_core.Seen)
    readings: set[ReadOptions] = field(default_factory=set)
    """The options that turned files into those documents."""
    is_complete: bool = True
    """False if more may have been read, because an ancestor, such as a model, kept no record."""

    @classmethod
    def not_known(cls) -> Self:
        return cls(is_complete=False)

    def add_all(self, other: "Seen") -> None:
        self.documents.add_all(other.documents)
        self.readings |= other.readings
        self.is_complete &= other.is_complete

    def __or__(self, other: "Seen") -> "Seen":
        both = Seen()
        both.add_all(self)
        both.add_all(other)
        return both

    def digest(self) -> bytes:
        """A hash that two records share if the same text was read."""
        self.documents.sort()
        return hashlib.sha256(self.documents.to_bytes()).digest()

    def dumps(self, created: float | None = None) -> bytes:
        """Serialise the record as a header in JSON, a NUL, and the hashes."""
        hashes = self.documents.to_bytes()
        readings = sorted((each.reading_record() for each in self.readings), key=json.dumps)
        header = _Header(created, self.is_complete, readings, zlib.crc32(hashes))
        return b"".join([_FORMAT.dumps(header), _HEADER_END, hashes])

    @classmethod
    def loads(cls, content: bytes, name: str, created: float | None = None) -> Self:
        """Read what `dumps` wrote. `name` is what an error calls the content."""
        text, _, hashes = content.partition(_HEADER_END)
        header = _FORMAT.loads(text, name)
        with suppress(ValueError):
            if (header.crc32, header.created) == (zlib.crc32(hashes), created):
                readings = {build(ReadOptions, each) for each in header.readings}
                return cls(_core.Seen.from_bytes(hashes), readings, header.complete)
        raise ToktuiError(f"{name} is damaged.", _FORMAT.remedy)

    def __reduce__(self) -> tuple[Any, ...]:
        """Support pickling, which is how Ray's workers send their records back."""
        return self.loads, (self.dumps(), "A worker's record of its text")
