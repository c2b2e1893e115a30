"""Where an extended or pruned tokenizer came from."""

from dataclasses import asdict, dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Lineage:
    source: str
    """The base, as a TOKENIZER: a path, a baseline's name or `hf:OWNER/NAME`."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """Raises ValueError, TypeError or KeyError for anything that `to_json` cannot have made."""
        if not isinstance(stored["source"], str):
            raise TypeError("source")
        return cls(stored["source"])
