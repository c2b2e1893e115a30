"""Which of a dataset's files a download takes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.units import format_bytes, plural
from toktui.engine.hub import datasets
from toktui.engine.hub.datasets import Dataset
from toktui.engine.hub.download.hub import RemoteFile, describe_file, list_files

_LOOKUPS_AT_ONCE = 8


@dataclass(frozen=True)
class Target:
    remote: RemoteFile
    prefix: int | None = None
    """Take only about this many bytes of TinyStories, up to the end of a story."""

    @property
    def name(self) -> str:
        return datasets.STORIES_PREFIX if self.prefix else self.remote.path

    @property
    def size(self) -> int | None:
        return self.prefix or self.remote.size


def plan(
    dataset: Dataset, folder: Path, context: Context, *, shards: int | None, size: int | None
) -> list[Target]:
    """So many shards, or else enough for `size` bytes, or else a sensible few."""
    if dataset.layout == "stories":
        return _stories(dataset, folder, context, shards * datasets.SHARD_BYTES if shards else size)
    if dataset.layout == "shards":
        return _shards(dataset, context, _how_many(dataset, dataset.shards, shards, context))
    files = list_files(dataset, context)
    count = _enough(files, size) if size else _how_many(dataset, len(files), shards, context)
    return [Target(file) for file in files[:count]]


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
    """Text is at least as long as the file that stores it."""
    for count, file in enumerate(files, start=1):
        size -= file.size or 0
        if size <= 0:
            return count
    return len(files)


def _shards(dataset: Dataset, context: Context, count: int) -> list[Target]:
    indices = set(range(count))
    if dataset.held_out_shard is not None:
        indices.add(dataset.held_out_shard)
    names = map(datasets.shard_name, sorted(indices))
    with ThreadPoolExecutor(_LOOKUPS_AT_ONCE) as pool:
        return list(
            map(Target, pool.map(partial(describe_file, dataset.repo, context=context), names))
        )


def _stories(dataset: Dataset, folder: Path, context: Context, size: int | None) -> list[Target]:
    training = describe_file(dataset.repo, datasets.STORIES_TRAINING, context)
    held_out = describe_file(dataset.repo, datasets.STORIES_HELD_OUT, context)
    if size is None and training.size:
        context.note(
            f"Fetching all {format_bytes(training.size)} of training stories. "
            f"`toktui download -n` takes them {format_bytes(datasets.SHARD_BYTES)} at a time."
        )
    whole = size is None or size >= (training.size or 0) or (folder / training.path).exists()
    return [Target(training, None if whole else size), Target(held_out)]
