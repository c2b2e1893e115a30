"""`toktui.load`, and `get_tokenizer` and `get_token_bytes`, which read nanochat's folder."""

from typing import Any

from toktui.engine.api.rust_tokenizer import RustBPETokenizer
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.files import StrPath
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.paths import LATEST


def load(
    tokenizer: StrPath = LATEST, *, pattern: str | None = None, offline: bool = False
) -> RustBPETokenizer:
    """Load a tokenizer from a saved run, a path, `gpt2`, `gpt4`, `o200k` or `hf:OWNER/NAME`.

    `pattern` is the split regex, for a file that stores none, such as tiktoken's rank file.
    """
    return RustBPETokenizer.from_loaded(
        load_tokenizer(tokenizer, Context(offline=offline), pattern=pattern)
    )


def get_tokenizer() -> RustBPETokenizer:
    """Load the tokenizer in nanochat's folder.

    There is no fallback to another tokenizer, because nanochat's model was trained on these ids.
    """
    from toktui.engine.formats import nanochat

    folder = nanochat.default_folder()
    if not (folder / nanochat.PICKLE_NAME).exists():
        raise ToktuiError(
            f"There is no tokenizer in {folder}.",
            "Put one there with `toktui export RUN --format nanochat`, or set NANOCHAT_BASE_DIR. "
            "`toktui runs` lists the runs, and `toktui train` makes one.",
        )
    return RustBPETokenizer.from_directory(folder)


def get_token_bytes(device: Any = "cpu") -> Any:
    """An int32 tensor of each token's length in bytes, for the tokenizer in nanochat's folder.

    A special token has the length 0.
    """
    from toktui.engine.formats import nanochat, npy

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
