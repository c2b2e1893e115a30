"""Lists and reads objects behind s3:// and gs://, through pyarrow's file systems."""

import glob
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache, lru_cache, partial
from typing import Any, TypeVar

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.globs import before_wildcards, glob_regex, has_wildcards
from toktui.engine.sources.corpus import SourceFile

Value = TypeVar("Value")

_SEPARATE_CLOUDS = "cn-", "us-gov-", "us-iso", "eu-iso", "eusc-"
_REMEDIES = {
    "s3": "Check the address, the keys and, for a server other than Amazon's, AWS_ENDPOINT_URL.",
    "gs": "Check the address and your application default credentials.",
}


def is_remote(path: str) -> bool:
    return path.startswith(("s3://", "gs://"))


class RemoteObject(io.RawIOBase):
    """An object in S3 or GCS as a seekable file. `check` can cancel the wait for a request."""

    def __init__(self, file: SourceFile, check: Callable[[], None]) -> None:
        self._file, self._size, self._check = file, file.size or 0, check
        self._position = 0

    def read(self, length: int = -1, /) -> bytes:
        left = max(self._size - self._position, 0)
        length = left if length < 0 else min(length, left)
        data = _cancellable(partial(self._fetch, length), self._check) if length else b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def seekable(self) -> bool:
        return True

    def readable(self) -> bool:
        return True

    def _fetch(self, length: int) -> bytes:
        with _explained(self._file.path):
            return bytes(_handle(self._file).read_at(length, self._position))


@lru_cache(maxsize=32)
def _handle(file: SourceFile) -> Any:
    """Open a remote object, and cache it: opening is a request, which for gs:// holds the GIL."""
    system, path = _locate(file.path)
    return system.open_input_file(path)


def list_objects(url: str, check: Callable[[], None]) -> list[SourceFile]:
    return _cancellable(partial(_list_objects, url), check)


def _cancellable(request: Callable[[], Value], check: Callable[[], None]) -> Value:
    from toktui.engine.base.network import in_background, wait_for

    return wait_for(in_background(request), check)


def _list_objects(url: str) -> list[SourceFile]:
    """The objects that `url` names as a file, a folder or a glob, sorted by their paths."""
    from pyarrow.fs import FileSelector, FileType

    with _explained(url):
        system, path = _locate(url.rstrip("/"))
        # As on a disk, a name that exists wins over what its brackets would match.
        is_literal = "[" in path and system.get_file_info(path).type != FileType.NotFound
        root = path if is_literal else before_wildcards(path)
        info = system.get_file_info(root)
        is_folder = info.type == FileType.Directory
        found = system.get_file_info(FileSelector(root, recursive=True)) if is_folder else [info]
    regex = glob_regex(glob.escape(path) if is_literal else path)
    is_glob = has_wildcards(path) and not is_literal
    takes_all = not path.rpartition("/")[2].strip("*")
    files = []
    for info in sorted(found, key=lambda info: info.path.split("/")):
        if info.type == FileType.File and (match := regex.fullmatch(info.path)):
            name, in_folder = f"{url[:2]}://{info.path}", takes_all or bool(match["inside"])
            matched = is_glob and not match["inside"]
            files.append(
                SourceFile(name, info.size, info.mtime_ns or 0, in_folder, matched=matched)
            )
    return files


@contextmanager
def _explained(url: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (OSError, ImportError, pyarrow.ArrowException) as error:
        cause = f"Cannot read {url}: {str(error).strip().rstrip('.')}."
        raise ToktuiError(cause, _REMEDIES[url[:2]]) from error


def _locate(url: str) -> tuple[Any, str]:
    scheme, _, path = url.partition("://")
    bucket = path.partition("/")[0]
    if not bucket or has_wildcards(bucket):
        raise ToktuiError(f"{url} names no bucket.", "Write it as s3://BUCKET/PATH.")
    if scheme == "gs":
        return _gcs(os.environ.get("STORAGE_EMULATOR_HOST")), path
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return _s3(bucket, endpoint, region), path


@cache
def _s3(bucket: str, endpoint: str | None, region: str | None) -> Any:
    from pyarrow import fs

    return fs.S3FileSystem(region=_region_of(bucket, endpoint, region), endpoint_override=endpoint)


def _region_of(bucket: str, endpoint: str | None, usual: str | None) -> str:
    """The AWS region of a bucket, which may differ from `usual`, the user's AWS_REGION."""
    from pyarrow import fs

    # Asking Amazon would tell it the name of a bucket on another server, or in a separate cloud.
    if endpoint or (usual and usual.startswith(_SEPARATE_CLOUDS)):
        return usual or "us-east-1"
    try:
        return str(fs.resolve_s3_region(bucket))
    except OSError:
        if not usual:
            raise
        return usual  # a private network may reach only its own region


@cache
def _gcs(emulator: str | None) -> Any:
    from pyarrow import fs

    patience = {"retry_time_limit": timedelta(seconds=30)}  # the default is 15 minutes
    if not emulator:
        return fs.GcsFileSystem(**patience)
    scheme, _, host = emulator.rpartition("://")
    return fs.GcsFileSystem(
        anonymous=True, scheme=scheme or "http", endpoint_override=host, **patience
    )
