"""Downloads one dataset.

Each file is kept as soon as it is verified, even if a later one fails. A second download to the
same folder waits for the first.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError, explain_os_error
from toktui.engine.base.files import user_path
from toktui.engine.base.outputs import Output, check_outputs
from toktui.engine.hub import client, datasets
from toktui.engine.hub.datasets import Dataset
from toktui.engine.hub.download.plan import plan
from toktui.engine.hub.download.results import Download, DownloadDetail
from toktui.engine.hub.download.transfer import Transfer
from toktui.engine.hub.download.transfers import (
    DEFAULT_WORKERS,
    check_disk_space,
    exclusive_download,
    run_transfers,
)
from toktui.engine.recipe.kinds import COUNT, NAME
from toktui.engine.recipe.options import option

_MOST_WORKERS = 64
_LOCK_NAME = ".toktui.lock"


@dataclass(frozen=True)
class DownloadRequest:
    name: str
    shards: int | None = option(
        None, COUNT, "Options", "Shards",
        "How many files to fetch; for tinystories, how many times 100 MB.",
        unset=f"{datasets.DEFAULT_SHARDS}, and all of tinystories", aliases=("-n",),
    )  # fmt: skip
    workers: int = option(
        DEFAULT_WORKERS, COUNT, "Options", "Workers", "How many files to fetch at once.",
        aliases=("-w",),
    )  # fmt: skip
    to: str | None = option(
        None, NAME, "Options", "Folder", "The folder for the files.",
        metavar="DIR", unset="where train looks",
    )  # fmt: skip
    text_bytes: int | None = None
    """In place of `shards`: fetch enough files to hold this much text."""

    def __post_init__(self) -> None:
        if not self.dataset.downloadable:
            remedy = f"Use it as it is: toktui train {self.name}"
            raise UsageError(f"{self.name} needs no download.", remedy, field="dataset")
        if self.shards is not None and self.shards < 1:
            raise UsageError("The number of shards must be at least 1.", field="shards")
        if not 1 <= self.workers <= _MOST_WORKERS:
            cause = f"The number of workers must be from 1 to {_MOST_WORKERS}."
            raise UsageError(cause, field="workers")

    @cached_property
    def dataset(self) -> Dataset:
        if found := datasets.find(self.name):
            return found
        names = ", ".join(each.name for each in datasets.DATASETS.values() if each.downloadable)
        remedy = f"Choose from {names} and hf:OWNER/NAME/GLOB."
        raise UsageError(f"There is no dataset named {self.name!r}.", remedy, field="dataset")

    @property
    def folder(self) -> Path:
        return user_path(self.to) if self.to else self.dataset.folder


def download(request: DownloadRequest, context: Context) -> Download:
    """Download a dataset's files, and return what was fetched.

    Progress is reported in the phases "listing", "waiting" (only if another download is writing to
    the folder) and "downloading".
    """
    context.describe(DownloadDetail.of(()))
    context.enter("listing")
    return fetch_dataset(request, context)


def fetch_dataset(request: DownloadRequest, context: Context) -> Download:
    """Download a dataset as a step of another operation, without showing a "listing" phase."""
    dataset, folder = request.dataset, request.folder
    if reason := client.offline_reason(context):
        raise ToktuiError(
            f"Cannot download {dataset.name}: {reason}.",
            "Leave out --offline, and unset TOKTUI_OFFLINE and HF_HUB_OFFLINE.",
        )
    lock = folder / _LOCK_NAME
    check_outputs([Output(folder, files=(lock,), is_folder=True, force=True)])
    targets = plan(dataset, folder, context, shards=request.shards, size=request.text_bytes)
    with exclusive_download(folder, lock, context):
        is_users = folder != dataset.folder
        transfers = [Transfer(target, folder, context, is_users=is_users) for target in targets]
        remedy = "Fetch fewer files with -n, or choose another disk with --to."
        check_disk_space(transfers, folder, remedy)
        unfinished = dataset.unfinished_mark(folder)
        try:
            unfinished.touch()
        except OSError as error:
            raise explain_os_error(error, "write", folder) from error
        run_transfers(transfers, context, request.workers)
        unfinished.unlink(missing_ok=True)
    files = tuple(transfer.progress for transfer in transfers)
    return Download(dataset=dataset.name, folder=folder, files=files, seconds=context.seconds)
