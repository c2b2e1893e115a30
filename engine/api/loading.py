"""`toktui.load`, and nanochat's two functions for the tokenizer in its folder."""

import os
from typing import Any

from toktui.engine.api.interface import warn
from toktui.engine.api.rust_tokenizer import RustBPETokenizer
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats import nanochat, npy
from toktui.engine.runs import folders
from toktui.engine.runs.loading import load_tokenizer

StrPath = str | os.PathLike[str]


def load(
    tokenizer: StrPath = folders.LATEST, *, pattern: str | None = None, offline: bool = False
) -> RustBPETokenizer:
    """Load a run, a file or folder, `gpt2`, `gpt4`, `o200k` or `hf:OWNER/NAME`.

    `pattern` is for rank files, which store none.
    """
    return RustBPETokenizer.from_loaded(
        load_tokenizer(tokenizer, Context(offline=offline), pattern=pattern)
    )


def get_tokenizer() -> RustBPETokenizer:
    """The tokenizer in nanochat's folder, or with a warning the latest run."""
    folder = nanochat.default_folder()
    if (folder / nanochat.PICKLE_NAME).exists():
        return RustBPETokenizer.from_directory(folder)
    export = "`toktui export --format nanochat`"
    if (latest := folders.find_run_path(folders.LATEST)) is None:
        cause = f"There is no tokenizer in {folder}, and no run."
        raise ToktuiError(cause, f"Run `toktui train`, then {export}.")
    warn(f"There is no tokenizer in {folder}. Using the run {latest.name}; {export} puts it there.")
    return load(latest)


def get_token_bytes(device: Any = "cpu") -> Any:
    """Each id's length in bytes for `get_tokenizer()`, as an int32 tensor. Specials hold 0."""
    try:
        import torch
    except ImportError as error:
        remedy = "Install it, or use `toktui export --format npy`."
        raise ToktuiError("get_token_bytes needs torch.", remedy) from error
    folder = nanochat.default_folder()
    if all((folder / name).exists() for name in nanochat.FORMAT.file_names):
        return torch.load(folder / nanochat.LENGTHS_NAME, map_location=device, weights_only=True)
    lengths = npy.token_lengths(get_tokenizer().vocabulary)
    return torch.tensor(lengths, dtype=torch.int32, device=device)
