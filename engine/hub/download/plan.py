"""Chooses which of a dataset's files to download."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.globs import before_wildcards, has_wildcards
from toktui.engine.base.units import format_bytes, plural
from toktui.engine.hub import datasets
from toktui.engine.hub.datasets import Dataset
from toktui.engine.hub.repository import RemoteFile, Repository


@dataclass(frozen=True)
class Target:
    """A file to download, or only the start of one."""

    remote: RemoteFile
    prefix: int | None = None
    """If set, fetch only about this many bytes of TinyStories, ending where a story ends."""

    @property
    def name(self) -> str:
        return datasets.STORIES_PREFIX if self.prefix else self.remote.path

    @property
    def size(self) -> int:
        return self.prefix or self.remote.size


def plan(
    dataset: Dataset, folder: Path, context: Context, *, shards: int | None, size: int | None
) -> list[Target]:
    """Choose `shards` files, or else enough for `size` bytes, or else the default number."""
    if dataset.layout == "stories":
        return _stories(dataset, folder, context, shards * datasets.SHARD_BYTES if shards else size)
    if dataset.layout == "shards":
        return _shards(dataset, context, _how_many(dataset, dataset.shards, shards, context))
    files = _matching_files(dataset, context)
    count = _enough(files, size) if size else _how_many(dataset, len(files), shards, context)
    return [Target(file) for file in files[:count]]


def _matching_files(dataset: Dataset, context: Context) -> list[RemoteFile]:
    """The files that match a dataset's glob, sorted by name."""
    glob = dataset.glob
    folder = before_wildcards(glob) if has_wildcards(glob) else glob.rpartition("/")[0]
    files = list(Repository(dataset.repo, "dataset").files(context, folder, recursive=True))
    if matches := [file for file in files if dataset.matches(file.path)]:
        return sorted(matches, key=lambda file: file.path)
    examples = ", ".join(file.path for file in sorted(files, key=lambda file: -file.size)[:3])
    raise ToktuiError(
        f"No file of {dataset.repo} matches {dataset.glob}.",
        f"It has files such as {examples}." if examples else "Check the glob.",
    )


def _named_files(dataset: Dataset, names: Sequence[str], context: Context) -> list[RemoteFile]:
    """Find the named files in one listing. A request for each would meet the hub's rate limit."""
    wanted, found = set(names), {}
    for file in Repository(dataset.repo, "dataset").files(context):
        if file.path in wanted:
            found[file.path] = file
        if len(found) == len(wanted):
            return [found[name] for name in names]
    missing = next(name for name in names if name not in found)
    raise ToktuiError(f"The hub has no {dataset.repo}/{missing}.", "Check HF_ENDPOINT.")


def _how_many(dataset: Dataset, available: int, asked: int | None, context: Context) -> int:
    noun = "shard" if dataset.layout == "shards" else "file"
    if asked is None and available > datasets.DEFAULT_SHARDS:
        context.note(
            f"Fetching the first {datasets.DEFAULT_SHARDS} of {plural(available, noun)}. "
            "`toktui download -n` chooses how many."
        )
    elif asked is not None and asked > available:
        context.note(f"{dataset.name} has only {plural(available, noun)}.")
    return min(asked or datasets.DEFAULT_SHARDS, available)


def _enough(files: list[RemoteFile], size: int) -> int:
    """How many of the first files are needed, together, for `size` bytes of text.

    A compressed file has more text than its size says, so this may be more than enough.
    """
    for count, file in enumerate(files, start=1):
        size -= file.size
        if size <= 0:
            return count
    return len(files)


def _shards(dataset: Dataset, context: Context, count: int) -> list[Target]:
    indices = set(range(count))
    if dataset.held_out_shard is not None:
        indices.add(dataset.held_out_shard)
    names = [datasets.shard_name(index) for index in sorted(indices)]
    return [Target(file) for file in _named_files(dataset, names, context)]


def _stories(dataset: Dataset, folder: Path, context: Context, size: int | None) -> list[Target]:
    names = (datasets.STORIES_TRAINING, datasets.STORIES_HELD_OUT)
    training, held_out = _named_files(dataset, names, context)
    if size is None:
        context.note(
            f"Fetching all {format_bytes(training.size)} of training stories. "
            f"`toktui download -n` takes them {format_bytes(datasets.SHARD_BYTES)} at a time."
        )
    whole = size is None or size >= training.size or (folder / training.path).exists()
    return [Target(training, None if whole else size), Target(held_out)]
