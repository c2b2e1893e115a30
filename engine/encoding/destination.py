"""The names that go with `--out tokens.npy`, and the move from hidden to finished."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toktui.engine.base.errors import UsageError
from toktui.engine.base.files import check_writable, write_file
from toktui.engine.encoding.manifest import Encoded, dump_manifest

_MANIFEST_SUFFIX = ".json"
_SHARD_NUMBER = r"_\d{6,}"


@dataclass(frozen=True)
class Destination:
    out: Path
    sharded: bool = False

    def __post_init__(self) -> None:
        with suppress(RuntimeError):  # no such user; and no shell expands `--out=~/ids.npy`
            object.__setattr__(self, "out", self.out.expanduser())
        if self.out.suffix.lower() not in (".npy", ".bin"):
            cause = f"{self.out} ends in neither .npy nor .bin."
            raise UsageError(cause, "Name the output like tokens.npy or train.bin.", "out")

    @property
    def manifest(self) -> Path:
        return manifest_path(self.out)

    @property
    def workspace(self) -> Path:
        """Where the files grow. Its name is fixed, so that a later run can find it."""
        return self.out.with_name(f".{self.out.name}.partial")

    def file(self, number: int) -> Path:
        return self.out.with_stem(f"{self.out.stem}_{number:06}") if self.sharded else self.out

    def existing(self) -> list[Path]:
        """What an earlier run left under these names, the manifest first."""
        found = [path for path in (self.manifest, self.out) if path.exists()]
        if (self.sharded or self.manifest in found) and self.out.parent.is_dir():
            shard = re.escape(self.out.stem) + _SHARD_NUMBER + re.escape(self.out.suffix)
            found += sorted(p for p in self.out.parent.iterdir() if re.fullmatch(shard, p.name))
        return found

    def check(self, *, force: bool) -> None:
        check_writable(self.out, force=force)
        for path in self.existing():
            check_writable(path, force=force)

    def publish(self, staged: Sequence[Path], encoded: Encoded) -> None:
        """Give the files their names. The manifest comes last, and so vouches for them all.

        A publishing that was cut short can be repeated.
        """
        current = {shard.path for shard in encoded.files}
        for path in self.existing():
            if path not in current:
                path.unlink()
        for path, shard in zip(staged, encoded.files, strict=True):
            if path.exists() or not shard.path.exists():
                path.replace(shard.path)
        write_file(self.manifest, dump_manifest(encoded), force=True)


def check_output(out: Path, *, force: bool = False) -> None:
    """Fail now, before other work, if a corpus could not be encoded to the one file `out`."""
    Destination(out).check(force=force)


def manifest_path(out: Path) -> Path:
    return out.with_name(out.name + _MANIFEST_SUFFIX)


def manifest_of_shard(shard: Path) -> Path:
    return manifest_path(
        shard.with_name(re.sub(_SHARD_NUMBER + "$", "", shard.stem) + shard.suffix)
    )
