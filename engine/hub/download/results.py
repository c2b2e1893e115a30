"""What a download says of itself, while it runs and when it ends."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from toktui.engine.base.progress import Progress

FileState = Literal["waiting", "checking", "fetching", "retrying", "done", "present", "failed"]


@dataclass(frozen=True)
class FileProgress:
    """One file. "present" means that it was there already, and sound."""

    name: str
    state: FileState = "waiting"
    done: int = 0
    total: int | None = None
    received: int = 0
    """The bytes that came over the network in this job."""
    detail: str = ""
    """Why it is retrying, or why it failed."""

    @property
    def is_complete(self) -> bool:
        return self.state in ("done", "present")


@dataclass(frozen=True, kw_only=True)
class DownloadProgress(Progress):
    """The phases are "listing", "waiting" (for another download) and "downloading"."""

    files: tuple[FileProgress, ...] = ()

    @property
    def rate(self) -> float | None:
        """The network's speed, which leaves out what was on disk already."""
        received = sum(file.received for file in self.files)
        return received / self.phase_seconds if received and self.phase_seconds else None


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
