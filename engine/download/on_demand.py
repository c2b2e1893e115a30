"""Fetching a dataset as the first step of another job, and only as much as that will read."""

import math
from collections.abc import Callable

from toktui.engine import datasets
from toktui.engine.datasets import Dataset, Need, OnDisk
from toktui.engine.download.job import DownloadJob
from toktui.engine.download.verify import STORY_WINDOW
from toktui.engine.errors import ToktuiError
from toktui.engine.jobs import AnyJob
from toktui.engine.network import is_offline
from toktui.engine.units import format_bytes, plural

_SHARD_CHARS = 250_000_000
_SMALLEST_PREFIX = 1_000_000


def ensure(
    job: AnyJob,
    dataset: Dataset,
    need: Need,
    *,
    offline: bool = False,
    watch: Callable[[DownloadJob], object] | None = None,
) -> OnDisk:
    """The dataset's files, fetched first if they are absent. `watch` is handed that download.

    Shards that are on disk are the user's choice of how much to use, and are never added to.
    """
    size = need.text_bytes(dataset.document_bytes)
    on_disk = dataset.on_disk()
    if on_disk.training and (is_offline(offline) or not _has_too_few_stories(on_disk, size)):
        _note_shortfall(job, dataset, on_disk, size)
        return on_disk
    if is_offline(offline):
        raise ToktuiError(
            f"{dataset.name} is not in {dataset.folder}, and toktui is offline.",
            f"Fetch it with `toktui download {dataset.name}`.",
        )
    if dataset.layout == "shards":
        download = DownloadJob(dataset.name, _shards_to_fetch(dataset, size) if size else None)
    else:
        least = _SMALLEST_PREFIX if dataset.layout == "stories" else 0
        download = DownloadJob(dataset.name, size=size and max(size, least))
    amount = f"what the limits need of {dataset.name}" if size else dataset.name
    job.note(f"Downloading {amount} to {dataset.folder}.")
    if watch:
        watch(download)
    job.enter("downloading")
    job.run_inside(download)
    return dataset.on_disk()


def _shards_to_fetch(dataset: Dataset, size: int) -> int:
    """The value of `-n`, which counts the held-out shard unless that is a fixed one."""
    count = math.ceil(size / _SHARD_CHARS) + (dataset.held_out_shard is None)
    return min(count, dataset.shards)


def _has_too_few_stories(on_disk: OnDisk, size: int | None) -> bool:
    first = on_disk.training[0]
    return first.name == datasets.STORIES_PREFIX and first.stat().st_size + STORY_WINDOW < (
        size or 0
    )


def _note_shortfall(job: AnyJob, dataset: Dataset, on_disk: OnDisk, size: int | None) -> None:
    command = f"toktui download {dataset.name}"
    first, count = on_disk.training[0], len(on_disk.training)
    if dataset.layout == "shards" and size and count * _SHARD_CHARS < size:
        job.note(
            f"The {plural(count, 'training shard')} on disk may end before the limit is reached. "
            f"`{command} -n {_shards_to_fetch(dataset, size)}` fetches enough."
        )
    elif first.name == datasets.STORIES_PREFIX and (
        not size or _has_too_few_stories(on_disk, size)
    ):
        have = format_bytes(first.stat().st_size)
        job.note(f"Only the first {have} of the stories are on disk. `{command}` fetches them all.")
    elif dataset.layout == "glob":
        job.note(f"Using the {plural(count, 'file')} of {dataset.name} on disk.")
