"""`toktui download`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from toktui.cli import options
from toktui.cli.options import count_option, option
from toktui.cli.output import Output
from toktui.engine.base import shell
from toktui.engine.base.units import format_bytes, format_duration, plural
from toktui.engine.hub.datasets import OnDisk
from toktui.engine.hub.download import DEFAULT_WORKERS, Download, DownloadJob, DownloadProgress

Name = Annotated[
    str,
    typer.Argument(
        metavar="DATASET", help="fineweb-edu, climbmix, tinystories or hf:OWNER/NAME/GLOB."
    ),
]
Shards = Annotated[
    int | None,
    count_option(
        "-n",
        "--shards",
        help="How many files to fetch; for tinystories, how many times 100 MB. "
        "Default: 8, and all of tinystories.",
    ),
]
Workers = Annotated[int, count_option("-w", "--workers", help="How many files to fetch at once.")]
To = Annotated[
    Path | None,
    option("--to", help="The folder for the files. Default: where train looks.", metavar="DIR"),
]


def download(
    dataset: Name,
    shards: Shards = None,
    workers: Workers = DEFAULT_WORKERS,
    to: To = None,
    offline: options.Offline = False,
    json: options.Json = False,
) -> None:
    """Fetch a dataset from the Hugging Face hub, and verify it.

    Run it again to resume: sound files are kept, and damaged ones are fetched anew.
    """
    out = Output(json)
    job = DownloadJob(dataset, shards, workers, to, offline)
    result = out.follow(job, _describe, fields=_file_counts)
    on_disk = job.dataset.on_disk(result.folder)
    if job.dataset.layout == "shards" and not on_disk.held_out:
        out.note("One shard leaves nothing to hold out. With -n 2, the second is held out.")
    held_out = [path.name for path in on_disk.held_out]
    record = {
        "dataset": result.dataset,
        "folder": result.folder,
        "files": [
            {"name": file.name, "bytes": file.done, "fetched": file.state == "done"}
            for file in result.files
        ],
        "held_out": held_out,
        "bytes": result.size,
        "received": result.received,
        "seconds": result.seconds,
    }
    out.result(record, lambda: _show(out, result, ", ".join(held_out), _train_words(job, on_disk)))


def _file_counts(progress: DownloadProgress) -> dict[str, Any]:
    complete = sum(file.is_complete for file in progress.files)
    return {"files_done": complete, "files_total": len(progress.files)}


def _describe(progress: DownloadProgress) -> str:
    if not progress.files:
        return ""
    complete = sum(file.is_complete for file in progress.files)
    retries = [f"retrying {f.name}: {f.detail}" for f in progress.files if f.state == "retrying"]
    return ", ".join([f"{complete:,} of {plural(len(progress.files), 'file')}", *retries[:1]])


def _train_words(job: DownloadJob, on_disk: OnDisk) -> list[str]:
    """The arguments with which `train` reads what was fetched."""
    if job.folder == job.dataset.folder:
        return [job.dataset.name]
    if job.dataset.layout == "stories":
        return [str(on_disk.training[0]), "--validation", str(on_disk.held_out[0])]
    return [str(job.folder)]


def _show(out: Output, result: Download, held_out: str, train_words: list[str]) -> None:
    fetched = sum(file.state == "done" for file in result.files)
    kept = len(result.files) - fetched
    speed = f"{format_bytes(result.received / max(result.seconds, 0.001))}/s"
    traffic = f"{format_bytes(result.received)} in {format_duration(result.seconds)} at {speed}"
    amount = f"{plural(len(result.files), 'file')}, {format_bytes(result.size)}"
    out.summary(
        f"{result.dataset} is ready: {amount}",
        [
            ("Fetched", f"{plural(fetched, 'file')}, {traffic}" if fetched else ""),
            ("Kept", f"{plural(kept, 'file')} already there, and sound" if kept else ""),
            ("Held out", held_out),
            ("Folder", str(result.folder)),
            ("Next", shell.command_line(["toktui", "train", *train_words])),
        ],
    )
