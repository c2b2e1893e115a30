"""Train, measure and export BPE tokenizers.

Each name is imported when it is first used, so that importing the package costs nothing.
"""

TYPE_CHECKING = False  # type checkers take it as true, and `typing` is not imported
if TYPE_CHECKING:
    from toktui.engine.api.constants import SPECIAL_TOKENS, SPLIT_PATTERN
    from toktui.engine.api.corpus import encode_corpus
    from toktui.engine.api.hf_tokenizer import HuggingFaceTokenizer
    from toktui.engine.api.loading import get_token_bytes, get_tokenizer, load
    from toktui.engine.api.measuring import audit, compare, evaluate
    from toktui.engine.api.pickles import restore_tokenizer
    from toktui.engine.api.pruning import prune
    from toktui.engine.api.rust_tokenizer import RustBPETokenizer
    from toktui.engine.api.training import train, tune
    from toktui.engine.base.errors import ToktuiError
    from toktui.rustbpe._core import __version__ as __version__

__all__ = [
    "SPECIAL_TOKENS",
    "SPLIT_PATTERN",
    "HuggingFaceTokenizer",
    "RustBPETokenizer",
    "ToktuiError",
    "audit",
    "compare",
    "encode_corpus",
    "evaluate",
    "get_token_bytes",
    "get_tokenizer",
    "load",
    "prune",
    "restore_tokenizer",
    "train",
    "tune",
]

_MODULES = {
    "SPECIAL_TOKENS": "engine.api.constants",
    "SPLIT_PATTERN": "engine.api.constants",
    "HuggingFaceTokenizer": "engine.api.hf_tokenizer",
    "RustBPETokenizer": "engine.api.rust_tokenizer",
    "ToktuiError": "engine.base.errors",
    "__version__": "rustbpe._core",
    "audit": "engine.api.measuring",
    "compare": "engine.api.measuring",
    "encode_corpus": "engine.api.corpus",
    "evaluate": "engine.api.measuring",
    "get_token_bytes": "engine.api.loading",
    "get_tokenizer": "engine.api.loading",
    "load": "engine.api.loading",
    "prune": "engine.api.pruning",
    "restore_tokenizer": "engine.api.pickles",
    "train": "engine.api.training",
    "tune": "engine.api.training",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
