"""Works out the paths of all the files that `encode --out PATH` writes or replaces.

They are the ids (one file, or numbered shards), any index and mask files, and the manifest: a JSON
file that lists them. Held-out text gets a second set of such files.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.files import user_path
from toktui.engine.base.outputs import Output
from toktui.engine.encoding.index import IndexKind
from toktui.engine.encoding.manifest import Encoded, paths_of, read_manifest
from toktui.engine.encoding.options import EncodeOptions

SUFFIXES = (".npy", ".bin", ".ds", ".parquet")

_MANIFEST_SUFFIX = ".json"
_HELD_OUT_MARK = ".val"
_SHARD_NUMBER = r"_\d{6,}"


@dataclass(frozen=True)
class Destination:
    out: Path
    sharded: bool = False
    index: IndexKind | None = None
    masked: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "out", user_path(self.out))  # no shell expands `--out=~/ids.npy`
        if self.out.suffix.lower() not in SUFFIXES:
            cause = f"{self.out} does not end in .npy, .bin or .ds."
            if self.masked:
                cause = f"{self.out} does not end in .parquet, .npy or .bin."
            examples = "sft.parquet or sft.npy" if self.masked else "tokens.npy or train.bin"
            raise UsageError(cause, f"Name the output like {examples}.", "out")

    @property
    def manifest(self) -> Path:
        return manifest_path(self.out)

    @property
    def held_out(self) -> "Destination":
        """Where the ids of held-out text go.

        Usually that is `train.val.bin` for `train.bin`. But a trainer reads every shard or .ds file
        in a folder, and may search its subfolders too. So held-out shards and .ds files go into a
        sibling folder: `data.val/train.ds` for `data/train.ds`.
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

    def sets(self, *, held_out: bool) -> list["Destination"]:
        """The place of the training ids and then, if there are any, that of the held-out ids."""
        return [self, self.held_out] if held_out else [self]

    def output(self, *, held_out: bool) -> Output:
        """Every file that encoding may write, replace or remove, as far as is known beforehand."""
        paths: list[Path] = []
        for each in self.sets(held_out=held_out):
            for ids in (each.file(0), *each.numbered()):
                paths += paths_of(ids, self.index, masked=self.masked)
            paths += [each.manifest, *each.earlier_files()]
        return Output(self.out, files=tuple(dict.fromkeys(paths)))

    def numbered(self) -> list[Path]:
        """The existing files that are named like this output's shards, whoever wrote them."""
        if not (self.sharded and self.out.parent.is_dir()):
            return []
        shard = rf"{re.escape(self.out.stem)}{_SHARD_NUMBER}{re.escape(self.out.suffix)}"
        return sorted(path for path in self.out.parent.iterdir() if re.fullmatch(shard, path.name))

    def earlier_files(self) -> list[Path]:
        """What an earlier run wrote for this `out`, according to its manifests.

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
    """A manifest, or None if it is missing or damaged."""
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


def ids_output(out: Path, *, held_out: bool = False, force: bool = False) -> Output:
    """What encoding to `out` with the default options will write, for checking it early."""
    destination = Destination(out, index=EncodeOptions().index_for(out))
    return destination.output(held_out=held_out)._replace(force=force)


def manifest_path(out: Path) -> Path:
    return out.with_name(out.name + _MANIFEST_SUFFIX)


def manifest_of_shard(shard: Path) -> Path:
    return manifest_path(
        shard.with_name(re.sub(_SHARD_NUMBER + "$", "", shard.stem) + shard.suffix)
    )
