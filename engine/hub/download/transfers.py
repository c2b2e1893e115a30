"""Fetching several files into one folder at the same time."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path

from toktui.engine.base.context import POLL_SECONDS, Context
from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.base.locks import try_lock
from toktui.engine.base.units import format_bytes
from toktui.engine.hub.download.results import DownloadDetail
from toktui.engine.hub.download.transfer import Transfer

DEFAULT_WORKERS = 4

_RETRY_SECONDS = 0.1


@contextmanager
def exclusive_download(folder: Path, lock_file: Path, context: Context) -> Iterator[None]:
    """Wait until no other download writes to `folder`. The system frees a killed process's lock."""
    is_waiting = False
    while True:
        with ExitStack() as held:
            try:
                lock_file.parent.mkdir(parents=True, exist_ok=True)
                is_ours = held.enter_context(try_lock(lock_file))
            except OSError as error:
                raise explain_os_error(error, "write", lock_file.parent) from error
            if is_ours:
                yield
                return
        if not is_waiting:
            context.note(f"Waiting for another download to {folder}.")
            context.enter("waiting")
            is_waiting = True
        context.sleep(_RETRY_SECONDS)


def check_disk_space(transfers: Sequence[Transfer], folder: Path, remedy: str) -> None:
    needed = sum(transfer.space_needed() for transfer in transfers)
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise ToktuiError(
            f"The download needs about {format_bytes(needed)}, and the disk of {folder} "
            f"has {format_bytes(free)} free.",
            remedy,
        )


def run_transfers(
    transfers: Sequence[Transfer], context: Context, workers: int = DEFAULT_WORKERS
) -> None:
    """Run the transfers in parallel. If one fails, those under way finish and no more start."""
    failed = threading.Event()

    def run(transfer: Transfer) -> None:
        if failed.is_set():
            return
        try:
            context.check()
            transfer.run()
        except BaseException:
            failed.set()
            raise

    context.enter("downloading")
    _report(transfers, context)
    with ThreadPoolExecutor(workers, thread_name_prefix="toktui-download") as pool:
        try:
            outcomes = [pool.submit(run, transfer) for transfer in transfers]
            while wait(outcomes, POLL_SECONDS).not_done:
                _report(transfers, context)
        except KeyboardInterrupt:  # outside a job, nothing else would stop the workers
            context.stop.set()
            raise
    _report(transfers, context)
    for outcome in outcomes:
        outcome.result()


def _report(transfers: Sequence[Transfer], context: Context) -> None:
    files = tuple(transfer.progress for transfer in transfers)
    done = sum(file.done for file in files)
    received = sum(file.received for file in files)
    context.describe(DownloadDetail.of(files))
    context.report(done, sum(file.total or 0 for file in files) or None, earlier=done - received)
