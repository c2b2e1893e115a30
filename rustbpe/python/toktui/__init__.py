"""Train, measure and export BPE tokenizers.

Each name is imported when it is first used, so that importing the package costs nothing.
"""

TYPE_CHECKING = False  # type checkers take it as true, and `typing` is not imported
if TYPE_CHECKING:
    from toktui.engine.api import get_token_bytes, get_tokenizer, load, train
    from toktui.engine.errors import ToktuiError
    from toktui.engine.hf_tokenizer import HuggingFaceTokenizer
    from toktui.engine.tokenizer import RustBPETokenizer
    from toktui.rustbpe._core import __version__ as __version__

__all__ = [
    "HuggingFaceTokenizer",
    "RustBPETokenizer",
    "ToktuiError",
    "get_token_bytes",
    "get_tokenizer",
    "load",
    "train",
]

_MODULES = {
    "HuggingFaceTokenizer": "engine.hf_tokenizer",
    "RustBPETokenizer": "engine.tokenizer",
    "ToktuiError": "engine.errors",
    "__version__": "rustbpe._core",
    "get_token_bytes": "engine.api",
    "get_tokenizer": "engine.api",
    "load": "engine.api",
    "train": "engine.api",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
