"""A record of the text that a training set aside for measuring, to show in its summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from toktui.engine.base.units import format_bytes, plural

if TYPE_CHECKING:
    from toktui.engine.sources import Corpus

_FILES_NAMED = 2


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """The text that was held out: a share of the documents, or whole files. By default, none."""

    share: float = 0.0
    files: int = 0
    stored_bytes: int = 0
    """The size of those files on the disk."""
    names: tuple[str, ...] = ()
    """The names of the first few files."""

    @classmethod
    def of(cls, corpora: Sequence["Corpus"]) -> Self:
        if share := max(corpus.holdout for corpus in corpora):
            return cls(share=share)
        held_out = (corpus.held_out for corpus in corpora if corpus.held_out)
        # The sources of a mixture each list the same --validation files.
        files = list(dict.fromkeys(file for corpus in held_out for file in corpus.files))
        return cls(
            files=len(files),
            stored_bytes=sum(file.size or 0 for file in files),
            names=tuple(file.name for file in files[:_FILES_NAMED]),
        )

    def describe(self) -> str:
        if self.share:
            return f"{self.share * 100:g}% of the documents"
        if not self.files:
            return "nothing"
        size = f" ({format_bytes(self.stored_bytes)})" if self.stored_bytes else ""
        others = self.files - len(self.names)
        more = f" and {others:,} more" if others else ""
        return f"{plural(self.files, 'file')}{size}: {', '.join(self.names)}{more}"
