"""What an exported recipe file records about the training that it came from.

A recipe is the sources and options of a training. A fingerprint is a short hash, by which a later
training can tell whether it had the same inputs and gave the same tokenizer.
"""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

FINGERPRINT_DIGITS = 16


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The path of a recipe file, and its fingerprints. A file written by hand has none."""

    file: Path
    sources: Mapping[str, str] = field(default_factory=dict)
    """The fingerprint of each source's content, by `source_key`."""
    toktui: str = ""
    """The version that exported the file."""
    options: str = ""
    """The fingerprint of the options as exported. A mismatch means that they were changed."""
    result: str = ""
    """The fingerprint of the run's tokenizer."""


def source_key(source: str) -> str:
    """The key of a source's fingerprint, which is the same however the path is spelled."""
    return os.path.realpath(source)


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:FINGERPRINT_DIGITS]
