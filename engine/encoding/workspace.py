"""The hidden folder in which the files grow, and the checkpoint that lets a run go on."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.files import write_file
from toktui.engine.encoding.manifest import dump_record, reading_record
from toktui.engine.encoding.parts import PartResult
from toktui.engine.sources import Finding, ReadReport

START_AGAIN = "Pass --force, without --resume, to start again."

_CHECKPOINT = "checkpoint.json"
_LOCK = "lock"


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """How far a run has come. All that it speaks of is on the disk."""

    inputs: dict[str, str]
    """A digest of each thing that decides the output, by the name that users know it by."""
    parts: int
    parts_done: int = 0
    tokens: int = 0
    digests: tuple[str, ...] = ()
    result: PartResult = field(default_factory=PartResult)


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def has_checkpoint(self) -> bool:
        return (self.folder / _CHECKPOINT).exists()

    @contextmanager
    def held(self, out: Path) -> Iterator[None]:
        """Keep other runs out. On leaving, the folder stays only if it has a checkpoint."""
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / _LOCK)
        try:
            lock.acquire(blocking=False)
        except TimeoutError:
            raise ToktuiError(f"Another toktui is writing {out}.", "Wait for it.") from None
        except NotImplementedError:
            pass  # a network file system without locks
        try:
            yield
        finally:
            finished = not self.has_checkpoint
            if finished:
                self.clear()
            lock.release()
            if finished:
                shutil.rmtree(self.folder, ignore_errors=True)

    def clear(self) -> None:
        (self.folder / _CHECKPOINT).unlink(missing_ok=True)  # first, so that it never lies
        for path in self.folder.iterdir():
            if path.name != _LOCK:
                path.unlink()

    def save(self, checkpoint: Checkpoint) -> None:
        write_file(self.folder / _CHECKPOINT, dump_record(asdict(checkpoint)), force=True)

    def load(self) -> Checkpoint:
        with reading_record(self.folder / _CHECKPOINT, START_AGAIN) as record:
            result = record["result"]
            findings = tuple(Finding(*each) for each in result["findings"])
            return Checkpoint(
                inputs=dict(record["inputs"]),
                parts=int(record["parts"]),
                parts_done=int(record["parts_done"]),
                tokens=int(record["tokens"]),
                digests=tuple(record["digests"]),
                result=PartResult(ReadReport(**result["read"]), result["dropped"], findings),
            )
