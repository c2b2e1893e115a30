"""Train, measure and export BPE tokenizers.

Each name is imported when it is first used, so that importing the package costs nothing.
"""

TYPE_CHECKING = False  # type checkers take it as true, and `typing` is not imported
if TYPE_CHECKING:
    from toktui.engine.api.constants import SPECIAL_TOKENS, SPLIT_PATTERN
    from toktui.engine.api.functions import get_token_bytes, get_tokenizer, load, train
    from toktui.engine.api.hf_tokenizer import HuggingFaceTokenizer
    from toktui.engine.api.rust_tokenizer import RustBPETokenizer
    from toktui.engine.base.errors import ToktuiError
    from toktui.rustbpe._core import __version__ as __version__

__all__ = [
    "SPECIAL_TOKENS",
    "SPLIT_PATTERN",
    "HuggingFaceTokenizer",
    "RustBPETokenizer",
    "ToktuiError",
    "get_token_bytes",
    "get_tokenizer",
    "load",
    "train",
]

_MODULES = {
    "SPECIAL_TOKENS": "engine.api.constants",
    "SPLIT_PATTERN": "engine.api.constants",
    "HuggingFaceTokenizer": "engine.api.hf_tokenizer",
    "RustBPETokenizer": "engine.api.rust_tokenizer",
    "ToktuiError": "engine.base.errors",
    "__version__": "rustbpe._core",
    "get_token_bytes": "engine.api.functions",
    "get_tokenizer": "engine.api.functions",
    "load": "engine.api.functions",
    "train": "engine.api.functions",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
