"""`toktui download`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.output import Printer
from toktui.engine.base import shell
from toktui.engine.base.context import Context
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_bytes, format_duration, plural
from toktui.engine.hub import download as engine
from toktui.engine.hub import ntrex
from toktui.engine.hub.datasets import OnDisk
from toktui.engine.hub.download import Download, DownloadDetail, DownloadRequest
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.keywords import make_resources
from toktui.engine.recipe.options import read_options

Name = Annotated[
    str,
    typer.Argument(
        metavar="DATASET", help="fineweb-edu, climbmix, tinystories, ntrex or hf:OWNER/NAME/GLOB."
    ),
]


@with_flags(DownloadRequest, "offline")
def download(dataset: Name, json: options.Json = False, **flags: Any) -> None:
    """Fetch a dataset from the Hugging Face hub, and verify it.

    Run it again to resume: sound files are kept, and damaged ones are fetched anew.
    """
    out = Printer(json)
    if ntrex.is_named(dataset):
        _download_ntrex(out, dataset, flags)
        return
    request = DownloadRequest(dataset, **read_options(DownloadRequest, flags))
    result = out.follow(make_resources(**flags).job(partial(engine.download, request)), _describe)
    on_disk = request.dataset.on_disk(result.folder)
    if request.dataset.layout == "shards" and not on_disk.held_out:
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
    train_words = _train_words(request, on_disk)
    out.result(record, lambda: _show(out, result, ", ".join(held_out), train_words))


def _download_ntrex(out: Printer, spec: str, flags: dict[str, Any]) -> None:
    for name in read_options(DownloadRequest, flags):
        raise invalid(name, "does not apply to ntrex.", "Choose languages as in ntrex:eng,hin.")

    def fetch(context: Context) -> dict[str, Path]:
        context.enter("downloading")
        return ntrex.fetch(spec, context)

    files = out.follow(make_resources(**flags).job(fetch))
    record = {"dataset": spec, "folder": ntrex.folder(), "languages": files, "credit": ntrex.CREDIT}
    facts = [
        ("Source", ntrex.CREDIT),
        ("Folder", str(ntrex.folder())),
        ("Next", shell.command_line(["toktui", "compare", "--parallel", spec])),
    ]
    headline = f"ntrex is ready: {plural(len(files), 'language')}"
    out.result(record, lambda: out.summary(headline, facts))


def _describe(progress: Progress) -> str:
    detail = progress.detail(DownloadDetail)
    if not detail or not detail.files:
        return ""
    retries = [f"retrying {f.name}: {f.detail}" for f in detail.files if f.state == "retrying"]
    amount = f"{detail.files_done:,} of {plural(detail.files_total, 'file')}"
    return ", ".join([amount, *retries[:1]])


def _train_words(request: DownloadRequest, on_disk: OnDisk) -> list[str]:
    """The arguments with which `train` reads what was fetched."""
    if request.folder == request.dataset.folder:
        return [request.dataset.name]
    if request.dataset.layout == "stories":
        return [str(on_disk.training[0]), "--validation", str(on_disk.held_out[0])]
    return [str(request.folder)]


def _show(out: Printer, result: Download, held_out: str, train_words: list[str]) -> None:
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
