"""The progress and the result of a download."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

FileState = Literal["waiting", "checking", "fetching", "retrying", "done", "present", "failed"]


@dataclass(frozen=True)
class FileProgress:
    """The state of one file. "present" means that an intact copy was on disk already."""

    name: str
    state: FileState = "waiting"
    done: int = 0
    total: int | None = None
    received: int = 0
    """The bytes that came over the network in this job."""
    detail: str = ""
    """Why the transfer is being retried, or why it failed."""

    @property
    def is_complete(self) -> bool:
        return self.state in ("done", "present")


@dataclass(frozen=True)
class DownloadDetail:
    """The progress of each file in a running download, for the CLI and the app to show."""

    files: tuple[FileProgress, ...]
    files_done: int
    files_total: int

    @classmethod
    def of(cls, files: tuple[FileProgress, ...]) -> Self:
        return cls(files, sum(file.is_complete for file in files), len(files))


@dataclass(frozen=True, kw_only=True)
class Download:
    dataset: str
    folder: Path
    files: tuple[FileProgress, ...]
    seconds: float

    @property
    def size(self) -> int:
        return sum(file.done for file in self.files)

    @property
    def received(self) -> int:
        return sum(file.received for file in self.files)
