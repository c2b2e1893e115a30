"""The names that go with `--out tokens.npy`, and the move from hidden to finished."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.files import check_not_input, check_writable, user_path, write_file
from toktui.engine.encoding.index import IndexKind, index_paths
from toktui.engine.encoding.manifest import Encoded, dump_manifest, read_manifest

SUFFIXES = (".npy", ".bin", ".ds")

_MANIFEST_SUFFIX = ".json"
_SHARD_NUMBER = r"_\d{6,}"


@dataclass(frozen=True)
class Destination:
    out: Path
    sharded: bool = False
    index: IndexKind | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "out", user_path(self.out))  # no shell expands `--out=~/ids.npy`
        if self.out.suffix.lower() not in SUFFIXES:
            cause = f"{self.out} does not end in .npy, .bin or .ds."
            raise UsageError(cause, "Name the output like tokens.npy or train.bin.", "out")
        if self.out.parts[0] in ("s3:", "gs:"):
            raise UsageError("--out must be a local path.", "Upload the files afterwards.", "out")

    @property
    def manifest(self) -> Path:
        return manifest_path(self.out)

    def file(self, number: int) -> Path:
        return self.out.with_stem(f"{self.out.stem}_{number:06}") if self.sharded else self.out

    def at_risk(self) -> list[Path]:
        """The files that publishing may replace or remove, the manifest first."""
        named = [self.file(0), *self.numbered()]
        indexes = [path for ids in named for path in index_paths(self.index, ids)]
        paths = dict.fromkeys([self.manifest, *named, *indexes, *self._listed()])
        return [path for path in paths if path.exists()]

    def numbered(self) -> list[Path]:
        """The files that have the name of a shard, whoever wrote them."""
        if not (self.sharded and self.out.parent.is_dir()):
            return []
        shard = rf"{re.escape(self.out.stem)}_\d{{6}}{re.escape(self.out.suffix)}"
        return sorted(path for path in self.out.parent.iterdir() if re.fullmatch(shard, path.name))

    def check(self, *, force: bool) -> None:
        check_writable(self.file(0), force=force)
        for path in self.at_risk():
            check_writable(path, force=force)

    def check_apart(self, inputs: Iterable[str | os.PathLike[str]]) -> None:
        check_not_input(self.at_risk(), inputs)

    def publish(self, staged: Sequence[Path], encoded: Encoded) -> None:
        """Give the files their names. The manifest comes last, and so vouches for them all.

        A publishing that was cut short can be repeated.
        """
        moves = {
            final: path
            for ids, shard in zip(staged, encoded.files, strict=True)
            for path, final in zip(
                (ids, *index_paths(self.index, ids)), encoded.paths(shard), strict=True
            )
        }
        for path in self._listed():
            if path not in moves:
                path.unlink(missing_ok=True)
        self.manifest.unlink(missing_ok=True)
        for final, path in moves.items():
            if path.exists() or not final.exists():
                path.replace(final)
        write_file(self.manifest, dump_manifest(encoded), force=True)

    def _listed(self) -> list[Path]:
        """What an earlier run wrote for this `out`, by its manifest. Nothing else is removed."""
        try:
            earlier = read_manifest(self.manifest)
        except ToktuiError:
            return []
        return [
            path
            for shard in earlier.files
            if self.manifest in (manifest_path(shard.path), manifest_of_shard(shard.path))
            and earlier.is_as_written(shard)
            for path in earlier.paths(shard)
        ]


def check_output(out: Path, *, force: bool = False) -> None:
    """Fail now, before other work, if a corpus could not be encoded to the one file `out`."""
    _single(out).check(force=force)


def output_files(out: Path) -> list[Path]:
    """All that encoding to the one file `out` would write or remove."""
    single = _single(out)
    return [out, single.manifest, *index_paths(single.index, out), *single.at_risk()]


def _single(out: Path) -> Destination:
    return Destination(out, index="datatrove" if out.suffix.lower() == ".ds" else None)


def manifest_path(out: Path) -> Path:
    return out.with_name(out.name + _MANIFEST_SUFFIX)


def manifest_of_shard(shard: Path) -> Path:
    return manifest_path(
        shard.with_name(re.sub(_SHARD_NUMBER + "$", "", shard.stem) + shard.suffix)
    )
