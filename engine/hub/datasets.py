"""The datasets that toktui knows by name: where each is downloaded from, and its files on disk.

A shard is one file of a dataset. Held-out files are kept out of training, to measure on.
"""

import math
import os
import re
import zlib
from pathlib import Path
from typing import Literal, NamedTuple

from toktui.engine.base.errors import UsageError
from toktui.engine.base.files import home, nanochat_base
from toktui.engine.base.globs import glob_regex
from toktui.engine.hub import HUB_PREFIX
from toktui.engine.recipe.reading import Limits

DEFAULT_SHARDS = 8
SHARD_BYTES = 100_000_000
"""The approximate size of a shard. TinyStories is one file, so this much counts as a shard."""

STORIES_TRAINING = "TinyStories-train.txt"
STORIES_HELD_OUT = "TinyStories-valid.txt"
STORIES_PREFIX = "TinyStories-train.prefix.txt"
STORIES_SEPARATOR = b"<|endoftext|>"

SHARD_NAME = re.compile(r"shard_\d{5}\.parquet")
_HUB_NAME = re.compile(r"hf:(\w[\w.-]*/\w[\w.-]*)/(.+)", re.ASCII)


class OnDisk(NamedTuple):
    """The fully downloaded files of a dataset, in reading order."""

    training: tuple[Path, ...] = ()
    held_out: tuple[Path, ...] = ()

    @property
    def files(self) -> tuple[Path, ...]:
        return self.training + self.held_out

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.files)


class Dataset(NamedTuple):
    name: str
    description: str
    layout: Literal["shards", "stories", "glob", "built-in"]
    repo: str = ""
    shards: int = 0
    """The number of shards in the whole dataset, or 0 if that is unknown."""
    size: int = 0
    """The approximate size of the whole dataset in bytes, or 0 if that is unknown."""
    document_bytes: int = 5000
    """A typical document's length."""
    held_out_shard: int | None = None
    """The index of the shard that is held out. If None, the last shard on disk is held out."""
    nanochat_folder: str = ""
    glob: str = ""

    @property
    def downloadable(self) -> bool:
        return self.layout != "built-in"

    @property
    def folder(self) -> Path:
        """The dataset's local folder. This is nanochat's folder if nanochat has the shards."""
        own = home() / "datasets" / (f"hf/{self.repo}" if self.layout == "glob" else self.name)
        if not self.nanochat_folder:
            return own
        shared = nanochat_base() / self.nanochat_folder
        if _shards_in(shared):
            return shared
        return shared if os.environ.get("NANOCHAT_BASE_DIR") and not _shards_in(own) else own

    def on_disk(self, folder: Path | None = None) -> OnDisk:
        """List the fully downloaded files. The built-in dataset `sample` has none."""
        folder = folder or self.folder
        match self.layout:
            case "shards":
                return self._split_shards(_shards_in(folder))
            case "stories":
                training = _existing(folder / STORIES_TRAINING, folder / STORIES_PREFIX)
                return OnDisk(training[:1], _existing(folder / STORIES_HELD_OUT))
            case "glob":
                names = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
                return OnDisk(_existing(*(names[n] for n in sorted(names) if self.matches(n))))
            case "built-in":
                return OnDisk()

    def unfinished_mark(self, folder: Path | None = None) -> Path:
        """The path of an empty file that marks a download as begun but not finished."""
        # The file's name includes the dataset's, because globs of one repository share a folder.
        return (
            folder or self.folder
        ) / f".toktui.{zlib.crc32(os.fsencode(self.name)):08x}.unfinished"

    def bytes_to_read(self, limits: Limits) -> int | None:
        """A high estimate of how many bytes must be read to reach `limits`. None if none is set."""
        # Estimate the fraction of text that --doc-cap keeps, taking document lengths as
        # exponential.
        kept = 1 - math.exp(-limits.doc_cap / self.document_bytes) if limits.doc_cap else 1.0
        of_documents = limits.max_docs * self.document_bytes
        sizes = (limits.max_chars / kept, limits.max_bytes / kept, of_documents)
        return min((math.ceil(size * 1.15) for size in sizes if size), default=None)

    def matches(self, path: str) -> bool:
        """Whether a file's path matches the dataset's glob. As on the hub, `*` crosses folders."""
        if any(part.startswith(".") for part in path.split("/")):
            return False
        return glob_regex(self.glob, star_crosses_folders=True).fullmatch(path) is not None

    def _split_shards(self, shards: tuple[Path, ...]) -> OnDisk:
        if self.held_out_shard is not None:
            fixed = shard_name(self.held_out_shard)
            held_out = tuple(path for path in shards if path.name == fixed)
        else:
            held_out = shards[-1:] if len(shards) > 1 else ()
        return OnDisk(tuple(path for path in shards if path not in held_out), held_out)


DATASETS = {
    dataset.name: dataset
    for dataset in (
        Dataset(
            name="fineweb-edu",
            description="Educational web pages; nanochat's first corpus",
            layout="shards",
            repo="karpathy/fineweb-edu-100b-shuffle",
            shards=1823,
            size=1823 * SHARD_BYTES,
            nanochat_folder="base_data",
        ),
        Dataset(
            name="climbmix",
            description="NVIDIA's mixture of web text, code and maths; nanochat's corpus today",
            layout="shards",
            repo="karpathy/climbmix-400b-shuffle",
            shards=6543,
            size=6543 * SHARD_BYTES,
            held_out_shard=6542,
            nanochat_folder="base_data_climbmix",
        ),
        Dataset(
            name="tinystories",
            description="Short stories in a small child's words",
            layout="stories",
            repo="roneneldan/TinyStories",
            shards=20,
            size=1_943_728_838,
            document_bytes=1000,
        ),
        Dataset(
            name="sample",
            description="This Python's standard library; needs no download",
            layout="built-in",
        ),
    )
}


def find(name: str) -> Dataset | None:
    """The dataset of this name, or None if it is not a dataset's name."""
    if not name.startswith(HUB_PREFIX):
        return DATASETS.get(name)
    match = _HUB_NAME.fullmatch(name)
    if match is None:
        raise UsageError(
            f"{name} does not name files on the Hugging Face hub.",
            "Write hf:OWNER/NAME/GLOB, as in 'hf:wikimedia/wikipedia/20231101.ko/*.parquet'.",
            field="dataset",
        )
    repo, glob = match.groups()
    return Dataset(name=name, description=f"{glob} of {repo}", layout="glob", repo=repo, glob=glob)


def downloaded() -> Dataset | None:
    """The named dataset to train on when none is asked for: the one fetched most recently."""
    ages = {
        dataset: max(path.stat().st_mtime for path in files)
        for dataset in DATASETS.values()
        if (files := dataset.on_disk().training)
    }
    return max(ages, key=ages.__getitem__, default=None)


def default_source() -> str:
    """What is read when no source is given: the dataset downloaded last, else `sample`."""
    dataset = downloaded()
    return dataset.name if dataset else "sample"


def shard_name(index: int) -> str:
    return f"shard_{index:05d}.parquet"


def _shards_in(folder: Path) -> tuple[Path, ...]:
    return _existing(*sorted(p for p in folder.glob("shard_*") if SHARD_NAME.fullmatch(p.name)))


def _existing(*paths: Path) -> tuple[Path, ...]:
    return tuple(path for path in paths if path.is_file())
