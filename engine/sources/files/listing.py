"""Lists the files behind one local path: a file, a pipe, or everything in a folder."""

import os
import stat
import sysconfig
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.hub.datasets import SHARD_NAME
from toktui.engine.sources.corpus import SourceFile, is_own_stream
from toktui.engine.sources.files.storage import Check

_UNFINISHED = ".parquet.tmp"  # what nanochat's downloader leaves when it is stopped
_BESIDE_PARQUET = "_metadata", "_common_metadata", "_delta_log", "_spark_metadata", "_temporary"
"""What Spark, Dask and Delta Lake write beside a table's rows."""
_NOT_LIBRARY = {"site-packages", "dist-packages", "__pycache__", "test", "tests", "idle_test"}


@dataclass
class Listing:
    """The files of some sources, and the paths that were left out."""

    training: list[SourceFile] = field(default_factory=list)
    held_out: list[SourceFile] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # hidden, unfinished, or not a regular file
    own: list[str] = field(default_factory=list)  # written by toktui

    def extend(self, other: "Listing") -> None:
        self.training += other.training
        self.held_out += other.held_out
        self.skipped += other.skipped
        self.own += other.own


def list_path(path: str, check: Check, *, hold_out: bool) -> Listing:
    try:
        status = Path(path).stat()
        if not stat.S_ISDIR(status.st_mode):
            return Listing([describe(path, status)])
        skipped: list[str] = []
        files = list(_walk(path, {(status.st_dev, status.st_ino)}, skipped, check))
    except OSError as error:
        raise explain_os_error(error, "read", error.filename or path) from error
    return list_folder(path, files, skipped, hold_out=hold_out)


def list_folder(
    folder: str, files: list[SourceFile], skipped: list[str], *, hold_out: bool
) -> Listing:
    """Make the listing of a folder's files, and set its validation shard aside if `hold_out`.

    As in nanochat, that is the last of two or more files named like `shard_00000.parquet`.
    """
    shards = [
        file
        for file in files
        if SHARD_NAME.fullmatch(file.path.removeprefix(folder).lstrip("/" + os.sep))
    ]
    if not hold_out or len(shards) < 2:
        return Listing(files, [], skipped)
    return Listing([file for file in files if file is not shards[-1]], shards[-1:], skipped)


def describe(path: str, status: os.stat_result, *, in_folder: bool = False) -> SourceFile:
    # /dev/stdin counts as a pipe even if a file lies behind it: no other process can open that.
    is_file = stat.S_ISREG(status.st_mode) and not is_own_stream(path)
    return SourceFile(path, status.st_size if is_file else None, status.st_mtime_ns, in_folder)


def is_left_out(name: str) -> bool:
    """Whether a file or folder of this name is skipped when it is found in a folder."""
    return name.startswith(".") or name.endswith(_UNFINISHED) or name in _BESIDE_PARQUET


def _walk(
    folder: str, ancestors: set[tuple[int, int]], skipped: list[str], check: Check
) -> Iterator[SourceFile]:
    with os.scandir(folder) as entries:
        in_order = sorted(entries, key=lambda entry: entry.name)
    for entry in in_order:
        check()
        if is_left_out(entry.name) or (entry.is_symlink() and not Path(entry).exists()):
            skipped.append(entry.path)
        elif entry.is_file():
            yield describe(entry.path, entry.stat(), in_folder=True)
        elif entry.is_dir() and (identity := _identity(entry.path)) not in ancestors:
            yield from _walk(entry.path, ancestors | {identity}, skipped, check)
        else:
            skipped.append(entry.path)


def _identity(path: str) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino


def list_sample(*, hold_out: bool) -> Listing:
    """List the files of the dataset `sample`, which is the running Python's standard library.

    With `hold_out`, a hash of each file's name sets about a tenth of them aside for validation.
    """
    root = Path(sysconfig.get_path("stdlib"))
    listing = Listing()
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(set(folders) - _NOT_LIBRARY)
        here = Path(folder)
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        for path in (here / name for name in sorted(names) if name.endswith(".py")):
            # Its build settings are paths of this machine, which no shared tokenizer should learn.
            if path.name.startswith("_sysconfigdata") or not path.is_file():
                continue
            name = prefix + path.name
            file = replace(describe(str(path), path.stat(), in_folder=True), label=f"sample/{name}")
            is_held_out = hold_out and zlib.crc32(os.fsencode(name)) % 10 == 0
            (listing.held_out if is_held_out else listing.training).append(file)
    if not listing.training:
        cause = f"This Python has no source of its standard library in {root}."
        raise ToktuiError(cause, "Give a file or a folder, or download a dataset.")
    return listing
