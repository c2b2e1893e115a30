"""The download of one dataset."""

from dataclasses import replace
from pathlib import Path

from toktui.engine.base.errors import ToktuiError, UsageError, explain_os_error
from toktui.engine.base.files import check_writable, user_path
from toktui.engine.base.jobs import Job
from toktui.engine.hub import client, datasets
from toktui.engine.hub.datasets import Dataset
from toktui.engine.hub.download.plan import plan
from toktui.engine.hub.download.results import Download, DownloadProgress
from toktui.engine.hub.download.transfers import DEFAULT_WORKERS, Transfers

_MOST_WORKERS = 64
_LOCK_NAME = ".toktui.lock"


class DownloadJob(Job[Download]):
    """Fetches `shards` files, or else enough for `size` bytes, or else a sensible few."""

    title = "Downloading"

    def __init__(
        self,
        name: str,
        shards: int | None = None,
        workers: int = DEFAULT_WORKERS,
        to: Path | None = None,
        offline: bool = False,
        *,
        size: int | None = None,
    ) -> None:
        super().__init__(offline=offline)
        self.dataset = _downloadable(name)
        if shards is not None and shards < 1:
            raise UsageError("The number of shards must be at least 1.", field="shards")
        if not 1 <= workers <= _MOST_WORKERS:
            cause = f"The number of workers must be from 1 to {_MOST_WORKERS}."
            raise UsageError(cause, field="workers")
        self.folder = user_path(to) if to else self.dataset.folder
        self._shards = shards
        self._size = size
        self._workers = workers
        self._transfers = Transfers(
            self.folder,
            self.context,
            lock=self.folder / _LOCK_NAME,
            is_users=self.folder != self.dataset.folder,
        )

    def snapshot(self) -> DownloadProgress:
        return replace(self._transfers.progress(self.phase), phase_seconds=self.phase_seconds)

    def _work(self) -> Download:
        if reason := client.offline_reason(self.context):
            raise ToktuiError(
                f"Cannot download {self.dataset.name}: {reason}.",
                "Leave out --offline, and unset TOKTUI_OFFLINE and HF_HUB_OFFLINE.",
            )
        if self.folder.is_file():
            raise ToktuiError(f"{self.folder} is a file.", "Give the path of a folder.")
        check_writable(self.folder / _LOCK_NAME, force=True)
        self.context.enter("listing")
        targets = plan(
            self.dataset, self.folder, self.context, shards=self._shards, size=self._size
        )
        with self._transfers.locked():
            remedy = "Fetch fewer files with -n, or choose another disk with --to."
            self._transfers.prepare(targets, remedy)
            self.context.enter("downloading")
            self._transfer_all()
        files = self.snapshot().files
        return Download(
            dataset=self.dataset.name, folder=self.folder, files=files, seconds=self.seconds
        )

    def _transfer_all(self) -> None:
        mark = self.dataset.unfinished_mark(self.folder)
        try:
            mark.touch()
        except OSError as error:
            raise explain_os_error(error, "write", self.folder) from error
        self._transfers.run(self._workers)
        mark.unlink(missing_ok=True)


def _downloadable(name: str) -> Dataset:
    dataset = datasets.find(name)
    if dataset is None:
        names = ", ".join(each.name for each in datasets.DATASETS.values() if each.downloadable)
        remedy = f"Choose from {names} and hf:OWNER/NAME/GLOB."
        raise UsageError(f"There is no dataset named {name!r}.", remedy, field="dataset")
    if not dataset.downloadable:
        remedy = f"Use it as it is: toktui train {name}"
        raise UsageError(f"{name} needs no download.", remedy, field="dataset")
    return dataset
