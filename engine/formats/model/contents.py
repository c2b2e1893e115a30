"""Decides which files of the original model an export rewrites, copies or leaves out.

The decision needs only the files' names and sizes, the index of the weights, and `modules.json`. So
a model on the hub gives the same export as a local copy, and nothing is downloaded only to be left
out.

A module is a subfolder that is loaded with the model: a layer of sentence-transformers, such as
pooling, or a processor's second tokenizer.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.model.origin import NoModelError, OriginalModel
from toktui.engine.formats.parsing import DamagedError, read_bytes, read_json
from toktui.engine.hub import model_files as names

_LARGEST_TEXT_BYTES = 10_000_000
_MOST_FILES_IN_A_FOLDER = 100
_MOST_NAMES_SHOWN = 8

_HIDDEN = "hidden"
_CODE = "code"
_TRAINING = "training state"
_WEIGHTS = "weights that transformers does not load"
_TOKENIZER = "files of the old tokenizer"
_LINK = "links that lead out of the folder"
_OTHER = "neither settings nor short text"

# Why a file is left out, by its name. The first match counts.
_LEFT_OUT = {
    _CODE: r".*\.(py[cio]?|ipynb|sh|bat|ps1|js|so|dll|dylib|exe|c|cc|cpp|cuh?|h|rs)",
    _TRAINING: r"(trainer_state|training_args|optimizer|scheduler|scaler|rng_state)\w*\.\w+"
    r"|(all|train|eval)_results\.json|events\.out\..*",
    _WEIGHTS: r".*\.(safetensors|bin|pt|pth|ckpt|gguf|h5|msgpack|onnx|onnx_data|ot|tflite|mlmodel"
    r"|npz|pkl|index\.json)|params\.json",
    _TOKENIZER: r"tokenizer.*|(vocab|merges)\.\w+|.*\.(model|tiktoken|spm|bpe)"
    rf"|{names.SPECIAL_TOKENS}|{names.ADDED_TOKENS}|{names.TEKKEN}"
    r"|(toktui|run|new_tokens|id_map)\.json",
}
_TEXT = re.compile(r".*\.(json|jinja2?|txt|md|rst|ya?ml|toml|cfg|ini)", re.IGNORECASE)
_LEGAL = re.compile(
    r"(.*[-_])?(licen[cs]e|notice|copying|readme|authors|policy)\b.*", re.IGNORECASE
)
_TRAINING_FOLDER = re.compile(r"checkpoint-\d+|global_step\d+|runs|wandb|logs")

# What transformers or sentence-transformers would read in a folder, other than a module's files.
_READ_BY_LOADERS = (
    *(name for vocabulary in names.VOCABULARIES for name in vocabulary),
    *names.BESIDE_TOKENIZER,
    *(names.NAMED_TEMPLATES, names.PROCESSOR_TEMPLATE, names.GENERATION_CONFIG, names.MODULES),
    *(names.WEIGHTS, names.WEIGHTS_INDEX, "model-*-of-*.safetensors", "*processor_config.json"),
    *("tokenizer.model", "sentence_bert_config.json", "config_sentence_transformers.json"),
)


@dataclass(frozen=True)
class Contents:
    """The original model's files by their relative paths, sorted by what the export does.

    `tokenizer.json`, `tokenizer_config.json` and the index of the weights are in no list, because
    the export always writes them anew.
    """

    weights: list[str]
    """The model's own weights, which are rewritten."""
    copied: list[str]
    """Settings, text, and the files of the model's modules."""
    left: dict[str, list[str]]
    """For each reason to leave something out, the files and folders to which it applies."""

    def describe_left(self) -> str:
        groups = []
        for reason, paths in self.left.items():
            more = len(paths) - _MOST_NAMES_SHOWN
            shown = ", ".join(paths[:_MOST_NAMES_SHOWN]) + f" and {more:,} more" * (more > 0)
            groups.append(f"{shown} ({reason})")
        return "; ".join(groups)


def sort_files(model: OriginalModel) -> Contents:
    """Decide which files are rewritten, copied and left out. Raises if one cannot be carried."""
    if names.ADAPTER_CONFIG in model.sizes:
        raise ToktuiError(
            f"{model.name} has an {names.ADAPTER_CONFIG}, and toktui cannot adapt an adapter.",
            "Merge it into the weights first, with PEFT's merge_and_unload and save_pretrained.",
        )
    weights, modules = weight_files(model), _module_folders(model)
    rewritten = {*weights, names.TOKENIZER, names.TOKENIZER_CONFIG}
    if weights != [names.WEIGHTS]:
        rewritten.add(names.WEIGHTS_INDEX)
    by_folder = defaultdict(list)
    for path in sorted(model.sizes.keys() - rewritten):
        by_folder[path.partition("/")[0] if "/" in path else ""].append(path)

    copied: list[str] = []
    left: dict[str, list[str]] = defaultdict(list)
    for folder, paths in by_folder.items():
        reasons = {path: _why_left(model, path, in_module=folder in modules) for path in paths}
        if folder in modules:
            _check_module_is_whole(model, reasons)
        elif folder and (reason := _why_folder_left(folder, reasons.values())):
            reasons = {f"{folder}/": reason}
        for path, reason in reasons.items():
            (left[reason] if reason else copied).append(path)
    return Contents(weights, copied, dict(left))


def weight_files(model: OriginalModel) -> list[str]:
    """The files from which transformers would load the weights."""
    if names.WEIGHTS in model.sizes:
        return [names.WEIGHTS]
    if names.WEIGHTS_INDEX in model.sizes:
        index = model.path(names.WEIGHTS_INDEX)
        by_tensor = read_json(index).get("weight_map")
        files = list(by_tensor.values()) if isinstance(by_tensor, dict) else []
        if not files or not all(isinstance(n, str) and Path(n).name == n for n in files):
            raise DamagedError(index, '"weight_map" does not name files in its folder')
        return sorted(set(files))
    if other := [n for n in sorted(model.sizes) if "/" not in n and _kind(n) == _WEIGHTS]:
        raise ToktuiError(
            f"{model.name} has {other[0]}, and toktui reads weights only from {names.WEIGHTS}.",
            "Load the model in transformers and call save_pretrained, which writes that.",
        )
    if model.hub:
        raise model.hub.absence(f"file {names.WEIGHTS}", "Give a model that has weights.")
    raise NoModelError(f"{model.name} has no {names.WEIGHTS}.")


def earlier_model_files(folder: Path) -> Iterator[Path]:
    """An earlier model's files in `folder`, which would be loaded along with a new export."""
    if (adapter := folder / names.ADAPTER_CONFIG).exists():
        cause = f"{adapter} would make transformers load an earlier model's adapter."
        raise ToktuiError(cause, "Move the adapter away, or choose another folder.")
    for pattern in _READ_BY_LOADERS:
        yield from (file for file in folder.glob(pattern) if not file.is_dir())
    if (folder / names.MODULES).is_file():
        for module in _listed_modules(folder / names.MODULES):
            files = (folder / module / name for name in (names.CONFIG, names.WEIGHTS))
            yield from (file for file in files if file.is_file() and not file.parent.is_symlink())


def _module_folders(model: OriginalModel) -> set[str]:
    """The folders of sentence-transformers' modules, and of a processor's further tokenizers."""
    folders = {path.partition("/")[0] for path in model.sizes if "/" in path}
    listed = _listed_modules(model.path(names.MODULES)) if names.MODULES in model.sizes else []
    return {folder for folder in folders if folder in listed or folder.endswith("_tokenizer")}


def _listed_modules(path: Path) -> list[str]:
    try:
        paths = [PurePosixPath(module["path"]) for module in json.loads(read_bytes(path))]
    except (ValueError, LookupError, TypeError) as error:
        raise DamagedError(path, "it is not a list of modules with their paths") from error
    if any(each.is_absolute() or ".." in each.parts or "\\" in str(each) for each in paths):
        raise DamagedError(path, "it names a module outside its folder")
    return [each.parts[0] for each in paths if each.parts]


def _kind(file_name: str) -> str | None:
    return next((why for why, like in _LEFT_OUT.items() if re.fullmatch(like, file_name)), None)


def _why_left(model: OriginalModel, path: str, *, in_module: bool) -> str | None:
    """The reason for leaving a file out, or None if it is copied."""
    file, size = PurePosixPath(path), model.sizes[path]
    if any(part.startswith(".") for part in file.parts):
        return _HIDDEN
    if path.endswith("/") or _leads_outside(model, path):
        return _LINK
    if size is None:
        return _OTHER
    kind, is_legal = _kind(file.name), _LEGAL.fullmatch(file.name)
    if in_module and (kind == _TOKENIZER or ".safetensors" in file.name):
        return None
    if kind and not (is_legal and kind == _TOKENIZER):  # LICENSE.model is a licence
        return kind
    return None if (is_legal or _TEXT.fullmatch(path)) and size <= _LARGEST_TEXT_BYTES else _OTHER


def _leads_outside(model: OriginalModel, path: str) -> bool:
    """Whether the file is a link to something that is not the model's.

    Such a link in a cloned repository could put any file of this machine into a shared export.
    Links into the folder where `config.json` really is, or into the hub's cache, are the model's.
    """
    file, folder = model.folder / path, model.folder.resolve()
    if model.hub or not file.is_symlink():
        return False
    home = (folder / names.CONFIG).resolve().parent
    cache = folder.parents[2] if folder.parent.name == "snapshots" else folder
    return not any(file.resolve().is_relative_to(each) for each in (folder, home, cache))


def _why_folder_left(folder: str, reasons: Collection[str | None]) -> str | None:
    """The reason for leaving a whole folder out, or None. `reasons` has one for each of its files.

    A folder such as `onnx/` or `checkpoint-500/` has settings that fit only the old ids.
    """
    if _TRAINING_FOLDER.fullmatch(folder):
        return _TRAINING
    for reason in (_TRAINING, _WEIGHTS, _TOKENIZER):
        if reason in reasons:
            return reason
    if all(reasons):
        return next(iter(reasons))
    return _OTHER if len(reasons) > _MOST_FILES_IN_A_FOLDER else None


def _check_module_is_whole(model: OriginalModel, reasons: dict[str, str | None]) -> None:
    safe = {PurePosixPath(path).parent for path in reasons if path.endswith(".safetensors")}
    for path, reason in reasons.items():
        if reason == _WEIGHTS and PurePosixPath(path).parent not in safe:
            raise ToktuiError(
                f"{model.name} needs {path}, and toktui copies weights only in safetensors.",
                "Load the model in its library and save it again, which writes those.",
            )
        if reason == _LINK:
            cause = f"{model.name} needs {path}, which is a link that leads out of its folder."
            raise ToktuiError(cause, "Replace the link with a copy.")
