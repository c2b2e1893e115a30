"""The download of one dataset."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from toktui.engine.base.errors import ToktuiError, UsageError, explain_os_error
from toktui.engine.base.files import check_writable
from toktui.engine.base.jobs import Job
from toktui.engine.base.units import format_bytes
from toktui.engine.hub import datasets
from toktui.engine.hub.datasets import Dataset
from toktui.engine.hub.download.plan import plan
from toktui.engine.hub.download.results import Download, DownloadProgress
from toktui.engine.hub.download.transfer import Transfer

DEFAULT_WORKERS = 4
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
        self.folder = to.expanduser() if to else self.dataset.folder
        self._shards = shards
        self._size = size
        self._workers = workers
        self._transfers: list[Transfer] = []
        self._has_failed = False

    def snapshot(self) -> DownloadProgress:
        files = tuple(transfer.progress for transfer in self._transfers)
        return DownloadProgress(
            phase=self.phase,
            phase_seconds=self.phase_seconds,
            done=sum(file.done for file in files),
            total=sum(file.total or 0 for file in files) or None,
            files=files,
        )

    def _work(self) -> Download:
        if self.context.offline:
            raise ToktuiError(
                f"Cannot download {self.dataset.name}: toktui is offline.",
                "Leave out --offline, and unset TOKTUI_OFFLINE.",
            )
        if self.folder.is_file():
            raise ToktuiError(f"{self.folder} is a file.", "Give the path of a folder.")
        check_writable(self.folder / _LOCK_NAME, force=True)
        self.context.enter("listing")
        self._check_room_for_shards()
        targets = plan(
            self.dataset, self.folder, self.context, shards=self._shards, size=self._size
        )
        with self._locked():
            transfers = [Transfer(target, self.folder, self.context) for target in targets]
            self._check_room(sum(transfer.space_needed() for transfer in transfers))
            self._transfers = transfers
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
        with ThreadPoolExecutor(self._workers, thread_name_prefix="toktui-download") as pool:
            outcomes = [pool.submit(self._run_unless_failed, each) for each in self._transfers]
        for outcome in outcomes:
            outcome.result()
        mark.unlink(missing_ok=True)

    def _run_unless_failed(self, transfer: Transfer) -> None:
        """After a failure, files under way are finished and no more are begun."""
        if self._has_failed:
            return
        try:
            self.context.check()
            transfer.run()
        except BaseException:
            self._has_failed = True
            raise

    def _check_room_for_shards(self) -> None:
        """Refuse thousands of shards that cannot fit before asking the hub about each."""
        missing = min(self._shards or 0, self.dataset.shards)
        missing -= len(self.dataset.on_disk(self.folder).files) if missing else 0
        if missing > 100:
            self._check_room(missing * datasets.SHARD_BYTES * 9 // 10)

    def _check_room(self, needed: int) -> None:
        folder = self.folder.absolute()
        free = shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free
        if needed > free:
            raise ToktuiError(
                f"The download needs about {format_bytes(needed)}, and the disk of {self.folder} "
                f"has {format_bytes(free)} free.",
                "Fetch fewer files with -n, or choose another disk with --to.",
            )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """One download at a time writes to a folder. The system frees a killed one's lock."""
        from filelock import FileLock

        lock = FileLock(self.folder / _LOCK_NAME)

        def acquire() -> bool:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                lock.acquire(timeout=0.1)
            except TimeoutError:
                return False
            except OSError as error:
                raise explain_os_error(error, "write", self.folder) from error
            return True

        if not acquire():
            self.context.note(f"Waiting for another download to {self.folder}.")
            self.context.enter("waiting")
            while not acquire():
                self.context.check()
        try:
            yield
        finally:
            lock.release()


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
