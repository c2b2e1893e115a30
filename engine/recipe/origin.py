"""What a recipe file says about the training that it was exported from."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

FINGERPRINT_DIGITS = 16


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The file that a recipe came from, and its fingerprints. One written by hand has none."""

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
    """The key of a source's fingerprint, which is the same however the path is spelled."""
    return os.path.realpath(source)


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:FINGERPRINT_DIGITS]
