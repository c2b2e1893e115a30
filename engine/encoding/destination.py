"""The files that `--out tokens.npy` stands for, and how finished files get those names."""

import errno
import os
import re
import shutil
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.files import check_not_input, check_writable, user_path, write_file
from toktui.engine.encoding.index import IndexKind, index_paths
from toktui.engine.encoding.manifest import Encoded, dump_manifest, read_manifest

SUFFIXES = (".npy", ".bin", ".ds")

_MANIFEST_SUFFIX = ".json"
_HELD_OUT_MARK = ".val"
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

    @property
    def held_out(self) -> "Destination":
        """Where the ids of held-out text go.

        A trainer reads every shard or .ds file in a folder, and may search its subfolders too. So
        those go into a sibling of that folder: `data.val/train.ds` for `data/train.ds`.
        """
        if not (self.sharded or self.index == "datatrove"):
            return replace(self, out=self._held_out_file)
        if self._held_out_in_sibling is None:
            cause = f"Held-out ids go beside the folder of {self.out}, which is the root."
            raise UsageError(cause, f"Write into a folder, as in ids/{self.out.name}.", "out")
        return replace(self, out=self._held_out_in_sibling)

    @property
    def _held_out_file(self) -> Path:
        return self.out.with_stem(self.out.stem + _HELD_OUT_MARK)

    @property
    def _held_out_in_sibling(self) -> Path | None:
        folder = self.out.parent
        if folder.name in ("", ".."):
            folder = folder.resolve()
        if not folder.name:
            return None
        return folder.with_name(folder.name + _HELD_OUT_MARK) / self.out.name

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
        self.withdraw(keep=moves)
        self.out.parent.mkdir(parents=True, exist_ok=True)
        for final, path in moves.items():
            if path.exists() or not final.exists():
                _move(path, final)
        write_file(self.manifest, dump_manifest(encoded), force=True)

    def withdraw(self, keep: Container[Path]) -> None:
        """Remove the manifest of an earlier run, and those of its files that are not in `keep`."""
        for path in self._listed():
            if path not in keep:
                path.unlink(missing_ok=True)
        self.manifest.unlink(missing_ok=True)

    def _listed(self) -> list[Path]:
        """What an earlier run wrote for this `out`, by its manifests. Nothing else is removed.

        Its held-out ids are included, since a new run may put that text among the training ids.
        """
        if (earlier := _read_if_sound(self.manifest)) is None:
            return []
        paths = _intact_files(earlier)
        for out in filter(None, [self._held_out_file, self._held_out_in_sibling]):
            held_out = _read_if_sound(manifest_path(out))
            if held_out and held_out.inputs_sha256 == earlier.inputs_sha256:
                paths += [*_intact_files(held_out), held_out.manifest]
        return paths


def _read_if_sound(manifest: Path) -> Encoded | None:
    try:
        return read_manifest(manifest)
    except ToktuiError:
        return None


def _intact_files(encoded: Encoded) -> list[Path]:
    """The files of a manifest that are named after it and still have the size that it gives."""
    return [
        path
        for shard in encoded.files
        if encoded.manifest in (manifest_path(shard.path), manifest_of_shard(shard.path))
        and encoded.is_as_written(shard)
        for path in encoded.paths(shard)
    ]


def _move(staged: Path, final: Path) -> None:
    try:
        staged.replace(final)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        shutil.move(staged, final)  # the sibling folder is on another file system


def check_output(out: Path, *, force: bool = False, held_out: bool = False) -> None:
    """Fail now, before other work, if a corpus could not be encoded to the one file `out`.

    With `held_out`, check the files of its held-out text instead.
    """
    (_single(out).held_out if held_out else _single(out)).check(force=force)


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
