"""Finds the files in a source folder that are not text: toktui's outputs and datasets' metadata."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from toktui.engine.hub import model_files
from toktui.engine.sources.corpus import COUNTS_MAGIC, SourceFile

OWN_HEAD = re.compile(
    # toktui's records, by their first field
    rb'\{\s*"format_version": \d+,\s*"(?:specials|pattern|created|tokenizer_sha256)":'
    rb'|\{"version":"1\.0","truncation":|\{"vocab":\{"0":'  # tokenizer.json, tokenizer_bpe.json
    rb"|AA== 0\nAQ== 1\n|IQ== 0\nIg== 1\n"  # tiktoken's ranks
    rb"|# A recipe for toktui\."
)
"""How the text files that toktui writes begin, whatever they are called."""

_HEAD_BYTES = 400
_OUTPUT_HEAD = re.compile(
    re.escape(COUNTS_MAGIC) + rb'|\x93NUMPY|GGUF.\0\0\0|\x80[\x02-\x05].*tiktoken|\{.*"old_ids":',
    re.DOTALL,
)
"""How counts files, arrays of ids and some other outputs of toktui begin.

A user may mean such a file as an input, so it is left out only if the command overwrites it.
"""
_OWN_NAME = re.compile(
    r"toktui\.json|new_tokens\.json|tokenizer\.pkl|token_bytes\.(?:pt|npy)"
    r"|(?:bpe_vocab|tkn_bpe_preload)_\d+\.json"
)
_MANIFESTS = ".npy.json", ".bin.json", ".ds.json", ".parquet.json"
_LIKELY = (
    *_MANIFESTS,
    *(model_files.TOKENIZER, model_files.MERGES),
    *("run.json", "seen.bin", "tokenizer_bpe.json", ".tiktoken", ".smtkn", ".toml"),
)
_BESIDE_TOKENIZER_JSON = (
    *model_files.BESIDE_TOKENIZER,
    *(model_files.GENERATION_CONFIG, model_files.WEIGHTS, model_files.WEIGHTS_INDEX),
)


def own_outputs(files: Sequence[SourceFile], replaced: Iterable[str]) -> set[str]:
    """The paths of those local files that toktui wrote, which are not to be read as text.

    `replaced` has the paths of the files that the command will overwrite.

    To save time, only files with a likely name are opened. The reader catches others by `OWN_HEAD`.
    """
    found = {path for path in replaced if _OUTPUT_HEAD.match(_head(path))}
    for path in {*replaced, *(file.path for file in files if file.path.endswith(_LIKELY))}:
        if companions := _with_companions(path):
            folder = path.removesuffix(Path(path).name)
            found.update(folder + name for name in companions)
    named = (file.path for file in files if file.path.endswith((".json", ".pkl", ".pt", ".npy")))
    found.update(path for path in named if _OWN_NAME.fullmatch(os.path.basename(path)))  # noqa: PTH119
    return found


def _with_companions(path: str) -> list[str]:
    """If toktui wrote this file, its name and those of the files written with it. Else empty."""
    name, head = Path(path).name, _head(path)
    if name == model_files.MERGES and head.startswith(b"#version: 0.2\n"):
        return [name, model_files.VOCAB]
    if not OWN_HEAD.match(head):
        return []
    if name.endswith(_MANIFESTS):
        return [name, *_listed_ids(path)]
    return [name, *_BESIDE_TOKENIZER_JSON] if name == model_files.TOKENIZER else [name]


def _listed_ids(manifest: str) -> list[str]:
    """The names of the files of token ids that a manifest lists, and of their indexes and masks."""
    try:
        shards = json.loads(Path(manifest).read_bytes())["files"]
        beside = (each.get(key, ()) for each in shards for key in ("index_files", "mask_files"))
        return [*(str(each["name"]) for each in shards), *map(str, chain(*beside))]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _head(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""  # the reader will say what is wrong with it


def dataset_notes(paths: Sequence[str]) -> set[str]:
    """The paths of the metadata and caches in folders that `datasets`' `save_to_disk` wrote."""
    folders = {os.path.split(path)[0] for path in paths if path.endswith("dataset_info.json")}
    if not folders:
        return set()
    split = {path: os.path.split(path) for path in paths}
    # `Dataset.map` leaves its results there too, as cache-*.arrow.
    rows = {
        path
        for path, (folder, name) in split.items()
        if folder in folders and name.endswith(".arrow") and not name.startswith("cache-")
    }
    folders = {split[path][0] for path in rows}
    return {
        path
        for path, (folder, name) in split.items()
        if (folder in folders and path not in rows) or (rows and name == "dataset_dict.json")
    }
