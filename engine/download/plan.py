"""Which of a dataset's files a download takes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from toktui.engine import datasets
from toktui.engine.datasets import Dataset
from toktui.engine.download.hub import RemoteFile, describe_file, list_files
from toktui.engine.jobs import AnyJob
from toktui.engine.units import format_bytes, plural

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
    dataset: Dataset, folder: Path, job: AnyJob, *, shards: int | None, size: int | None
) -> list[Target]:
    """So many shards, or else enough for `size` bytes, or else a sensible few."""
    if dataset.layout == "stories":
        return _stories(dataset, folder, job, shards * datasets.SHARD_BYTES if shards else size)
    if dataset.layout == "shards":
        return _shards(dataset, job, _how_many(dataset, dataset.shards, shards, job))
    files = list_files(dataset, job)
    count = _enough(files, size) if size else _how_many(dataset, len(files), shards, job)
    return [Target(file) for file in files[:count]]


def _how_many(dataset: Dataset, available: int, asked: int | None, job: AnyJob) -> int:
    noun = "shard" if dataset.layout == "shards" else "file"
    if asked is None and available > datasets.DEFAULT_SHARDS:
        job.note(
            f"Fetching the first {datasets.DEFAULT_SHARDS} of {plural(available, noun)}. "
            "`toktui download -n` chooses how many."
        )
    elif asked is not None and asked > available:
        job.note(f"{dataset.name} has only {plural(available, noun)}.")
    return min(asked or datasets.DEFAULT_SHARDS, available)


def _enough(files: list[RemoteFile], size: int) -> int:
    """Text is at least as long as the file that stores it."""
    for count, file in enumerate(files, start=1):
        size -= file.size or 0
        if size <= 0:
            return count
    return len(files)


def _shards(dataset: Dataset, job: AnyJob, count: int) -> list[Target]:
    indices = set(range(count))
    if dataset.held_out_shard is not None:
        indices.add(dataset.held_out_shard)
    names = map(datasets.shard_name, sorted(indices))
    with ThreadPoolExecutor(_LOOKUPS_AT_ONCE) as pool:
        return list(map(Target, pool.map(partial(describe_file, dataset.repo, job=job), names)))


def _stories(dataset: Dataset, folder: Path, job: AnyJob, size: int | None) -> list[Target]:
    training = describe_file(dataset.repo, datasets.STORIES_TRAINING, job)
    held_out = describe_file(dataset.repo, datasets.STORIES_HELD_OUT, job)
    if size is None and training.size:
        job.note(
            f"Fetching all {format_bytes(training.size)} of training stories. "
            f"`toktui download -n` takes them {format_bytes(datasets.SHARD_BYTES)} at a time."
        )
    whole = size is None or size >= (training.size or 0) or (folder / training.path).exists()
    return [Target(training, None if whole else size), Target(held_out)]
