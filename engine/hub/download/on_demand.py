"""Fetching a dataset when an operation needs it, and only as much as the operation will read."""

import math
from dataclasses import replace

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.shell import command_line
from toktui.engine.base.units import format_bytes, plural
from toktui.engine.hub import client, datasets
from toktui.engine.hub.datasets import Dataset, OnDisk
from toktui.engine.hub.download.dataset import DownloadRequest, fetch_dataset
from toktui.engine.hub.download.verify import STORY_WINDOW
from toktui.engine.recipe.presets import PRESETS
from toktui.engine.recipe.reading import Limits

_SHARD_CHARS = 250_000_000
_SMALLEST_PREFIX = 1_000_000
_PRESET_CEILING = PRESETS["nanochat"].options["max_chars"]


def ensure(context: Context, dataset: Dataset, limits: Limits) -> OnDisk:
    """Return the dataset's files, after downloading more if `limits` ask for more text."""
    size = dataset.bytes_to_read(limits)
    on_disk = dataset.on_disk()
    should_fetch = _should_fetch(dataset, on_disk, limits)
    why_offline = client.offline_reason(context) if should_fetch else None
    if why_offline and not on_disk.training:
        raise ToktuiError(
            f"{dataset.name} is not in {dataset.folder}, and {why_offline}.",
            f"Fetch it with `{_download_command(dataset)}`.",
        )
    if why_offline or not should_fetch:
        _tell_shortfall(context, dataset, on_disk, size)
        return on_disk
    amount = f"what the limits need of {dataset.name}" if size else dataset.name
    context.note(f"Downloading {amount} to {dataset.folder}.")
    context.enter("downloading")
    try:
        fetch_dataset(_request_for(dataset, size), context)
    except ToktuiError as error:
        if isinstance(error, Cancelled) or not on_disk.training:
            raise
        context.warn(f"Reading only what is on disk of {dataset.name}. {error.cause}")
    return dataset.on_disk()


def _should_fetch(dataset: Dataset, on_disk: OnDisk, limits: Limits) -> bool:
    if not on_disk.training or dataset.unfinished_mark().exists():
        return True
    if dataset.nanochat_folder and limits.max_chars == _PRESET_CEILING:
        # The preset set this limit, not the user, who may have chosen to download fewer shards.
        limits = replace(limits, max_chars=0)
    return _falls_short(dataset, on_disk, dataset.bytes_to_read(limits))


def _falls_short(dataset: Dataset, on_disk: OnDisk, size: int | None) -> bool:
    """Whether the files on disk may end before `size` bytes of text."""
    if size is None:
        return False
    if dataset.layout == "shards":
        return len(on_disk.training) * _SHARD_CHARS < size and len(on_disk.files) < dataset.shards
    if dataset.layout == "glob":
        return on_disk.size < size
    first = on_disk.training[0]
    return first.name == datasets.STORIES_PREFIX and first.stat().st_size + STORY_WINDOW < size


def _request_for(dataset: Dataset, size: int | None) -> DownloadRequest:
    if dataset.layout == "shards":
        return DownloadRequest(dataset.name, size and _shards_to_fetch(dataset, size))
    least = _SMALLEST_PREFIX if dataset.layout == "stories" else 0
    return DownloadRequest(dataset.name, text_bytes=size and max(size, least))


def _shards_to_fetch(dataset: Dataset, size: int) -> int:
    """How many shards to request for `size` bytes of text.

    One more is added if the dataset holds out its last downloaded shard rather than a fixed one.
    """
    count = math.ceil(size / _SHARD_CHARS) + (dataset.held_out_shard is None)
    return min(count, dataset.shards)


def _download_command(dataset: Dataset) -> str:
    return command_line(["toktui", "download", dataset.name])


def _tell_shortfall(context: Context, dataset: Dataset, on_disk: OnDisk, size: int | None) -> None:
    command = _download_command(dataset)
    first, count = on_disk.training[0], len(on_disk.training)
    is_short = _falls_short(dataset, on_disk, size)
    if dataset.unfinished_mark().exists():
        context.warn(f"The download of {dataset.name} is unfinished. `{command}` resumes it.")
    elif dataset.layout == "shards" and size and is_short:
        context.warn(
            f"The {plural(count, 'training shard')} on disk may end before the limit is reached. "
            f"`{command} -n {_shards_to_fetch(dataset, size)}` fetches enough."
        )
    elif first.name == datasets.STORIES_PREFIX and (is_short or not size):
        have = format_bytes(first.stat().st_size)
        context.warn(
            f"Only the first {have} of the stories are on disk. `{command}` fetches them all."
        )
    elif dataset.layout == "glob":
        context.note(f"Using the {plural(count, 'file')} of {dataset.name} on disk.")
