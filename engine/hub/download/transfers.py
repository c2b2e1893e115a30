"""Several files on their way into one folder."""

import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.base.units import format_bytes
from toktui.engine.hub.download.plan import Target
from toktui.engine.hub.download.results import DownloadProgress
from toktui.engine.hub.download.transfer import Transfer

DEFAULT_WORKERS = 4


class Transfers:
    """Within `locked`, call `prepare` and then `run`. Any thread may ask for the progress."""

    def __init__(
        self, folder: Path, context: Context, *, lock: Path, is_users: bool = False
    ) -> None:
        """`is_users`: the user chose the folder, so it may hold files of their own."""
        self._folder = folder
        self._context = context
        self._lock = lock
        self._is_users = is_users
        self._transfers: list[Transfer] = []
        self._began = time.monotonic()
        self._has_failed = False

    def progress(self, phase: str) -> DownloadProgress:
        files = tuple(transfer.progress for transfer in self._transfers)
        return DownloadProgress(
            phase=phase,
            phase_seconds=time.monotonic() - self._began,
            done=sum(file.done for file in files),
            total=sum(file.total or 0 for file in files) or None,
            files=files,
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One download at a time writes to a folder. The system frees a killed one's lock."""
        from filelock import FileLock

        lock = FileLock(self._lock)

        def acquire() -> bool:
            try:
                self._lock.parent.mkdir(parents=True, exist_ok=True)
                lock.acquire(timeout=0.1)
            except TimeoutError:
                return False
            except OSError as error:
                raise explain_os_error(error, "write", self._lock.parent) from error
            return True

        if not acquire():
            self._context.note(f"Waiting for another download to {self._folder}.")
            self._context.enter("waiting")
            while not acquire():
                self._context.check()
        try:
            yield
        finally:
            lock.release()

    def prepare(self, targets: Sequence[Target], remedy_for_full_disk: str) -> None:
        transfers = [
            Transfer(target, self._folder, self._context, is_users=self._is_users)
            for target in targets
        ]
        needed = sum(transfer.space_needed() for transfer in transfers)
        folder = self._folder.absolute()
        free = shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free
        if needed > free:
            raise ToktuiError(
                f"The download needs about {format_bytes(needed)}, and the disk of {self._folder} "
                f"has {format_bytes(free)} free.",
                remedy_for_full_disk,
            )
        self._transfers, self._began = transfers, time.monotonic()

    def run(self, workers: int = DEFAULT_WORKERS) -> None:
        pool = ThreadPoolExecutor(workers, thread_name_prefix="toktui-download")
        try:
            outcomes = [pool.submit(self._run_unless_failed, each) for each in self._transfers]
            pool.shutdown()
        except KeyboardInterrupt:  # outside a job, nothing else would stop the workers
            self._context.stop.set()
            pool.shutdown()
            raise
        for outcome in outcomes:
            outcome.result()

    def _run_unless_failed(self, transfer: Transfer) -> None:
        """After a failure, files under way are finished and no more are begun."""
        if self._has_failed:
            return
        try:
            self._context.check()
            transfer.run()
        except BaseException:
            self._has_failed = True
            raise
