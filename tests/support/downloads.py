"""What the tests of downloading share."""

import time
from functools import partial

import pytest

from toktui.engine.base.errors import Cancelled
from toktui.engine.base.jobs import Job
from toktui.engine.hub.datasets import DATASETS
from toktui.engine.hub.download import DownloadDetail, DownloadRequest, download

FIRST = "shard_00000.parquet"
FINEWEB, STORIES = DATASETS["fineweb-edu"], DATASETS["tinystories"]
LARGE = 4000  # documents, for a shard of several chunks


def download_job(*arguments, **options):
    return Job(partial(download, DownloadRequest(*arguments, **options)))


def files_of(job):
    detail = job.context.progress.detail(DownloadDetail)
    return detail.files if detail else ()


def contents(folder):
    """The files that have their final names."""
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    shown = (name for name, path in paths.items() if path.is_file() and "/." not in f"/{name}")
    return {name: paths[name].read_bytes() for name in shown}


def texts(job):
    return " ".join(notice.text for notice in job.notices)


def offsets(hub, name=FIRST):
    spans = [request.headers.get("range", "bytes=0-") for request in hub.transfers(name)]
    return [int(each.removeprefix("bytes=").partition("-")[0]) for each in spans]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def interrupt(hub, name="fineweb-edu", file=FIRST):
    """Cancel a download that the server has left hanging halfway."""
    hub.faults[file] = ["stall"]
    job = download_job(name, 1).start()
    until(lambda: job.context.progress.done > 100_000)
    job.cancel()
    with pytest.raises(Cancelled):
        job.result()
