"""The record of where an extended or pruned tokenizer came from.

A tokenizer may have been extended and pruned several times, and its base is the original at the
start of that chain. Pruning keeps the order of ids and extending adds ids at the end, so the base's
remaining tokens always come first. The pruned ones are stored here, so that `ancestry` can rebuild
the base.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PureWindowsPath


@dataclass(frozen=True, kw_only=True)
class Lineage:
    source: str
    """The base's path, name or `hf:OWNER/NAME`. Empty if it is not known.

    A path is private to this machine, so only `name` is written with the tokenizer. A run keeps
    the path in its own record.
    """
    fingerprint: str = ""
    """A hash of the base's tokens. Empty if the release that saved this stored none."""
    size: int
    """How many ids the base has."""
    dropped: Mapping[int, bytes | None] = field(default_factory=dict, repr=False)
    """The base's tokens that were pruned, by their id there. None is an id that had no token."""
    between: tuple[str, ...] = ()
    """The fingerprints of the tokenizers that were made between the base and this one."""
    first_new_id: int = 0
    """If the last step of the chain was an extension, the first id that it added. Otherwise 0."""
    configured_ids: tuple[int, ...] = ()
    """The base's ids that its model's configuration needs, such as those that end generation."""
    parameters_per_id: int | None = None
    """How many parameters each id takes in the base's model, if there is one."""

    @property
    def path(self) -> str:
        """The base's absolute path, or "" if it has a name instead."""
        is_path = self.source.startswith("/") or PureWindowsPath(self.source).is_absolute()
        return self.source if is_path else ""

    @property
    def name(self) -> str:
        """The base's name, or the last part of its path."""
        return PureWindowsPath(self.path).name if self.path else self.source

    @cached_property
    def kept(self) -> tuple[int, ...]:
        """The base's ids that were not dropped. `kept[i]` has the id `i` in this tokenizer."""
        return tuple(old for old in range(self.size) if old not in self.dropped)
