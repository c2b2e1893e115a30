"""What a recipe file says about the training that it was exported from."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

FINGERPRINT_DIGITS = 16


@dataclass(frozen=True, kw_only=True)
class Origin:
    """A file that a person wrote has no fingerprints, and those fields are then empty."""

    file: Path
    sources: Mapping[str, str] = field(default_factory=dict)
    """The fingerprint of each source's content, by `source_key`."""
    toktui: str = ""
    """The version that exported the file."""
    options: str = ""
    """The fingerprint of the options. If it no longer fits, the recipe was changed on purpose."""
    result: str = ""
    """The fingerprint of the run's tokenizer."""


def source_key(source: str) -> str:
    """The same for a relative and an absolute path to a source."""
    return os.path.realpath(source)


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:FINGERPRINT_DIGITS]
