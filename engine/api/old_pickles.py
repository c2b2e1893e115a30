"""Opens the tokenizers that toktui 0.1.0 pickled. `engine/__init__.py` leads their pickles here.

A pickle holds each object's attributes as they were then. Every object is made again through
today's constructor, so the fields that have been added since get their defaults.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from toktui.engine.api.hf_tokenizer import HuggingFaceTokenizer
from toktui.engine.api.rust_tokenizer import RustBPETokenizer
from toktui.engine.base.context import Notice
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import Run, SourceReport
from toktui.engine.tokenizer.library import Engine
from toktui.engine.tokenizer.vocabulary import Vocabulary

State = dict[str, Any]
Tokenizer = TypeVar("Tokenizer")


def _stand_in(real: type, rebuild: Callable[[State], object] | None = None) -> type:
    """A class whose objects turn into `real` ones as soon as pickle hands them their state."""

    def set_state(self: object, state: State) -> None:
        vars(self).update(vars(rebuild(state) if rebuild else real(**state)))
        object.__setattr__(self, "__class__", real)  # plain assignment fails on a frozen dataclass

    return type(real.__name__, (real,), {"__setstate__": set_state})


def _rust_tokenizer(state: State) -> RustBPETokenizer:
    tokenizer = RustBPETokenizer(state.pop("vocabulary"))
    tokenizer._loaded = state.pop("_loaded")
    return _with_public_attributes(tokenizer, state)


def _hf_tokenizer(state: State) -> HuggingFaceTokenizer:
    return _with_public_attributes(HuggingFaceTokenizer(state["_engine"]), state)


def _with_public_attributes(tokenizer: Tokenizer, state: State) -> Tokenizer:
    """`bos_token_id`, and any that the user has set."""
    for name, value in state.items():
        if not name.startswith("_"):
            setattr(tokenizer, name, value)
    return tokenizer


def _run(state: State) -> Run:
    vocabulary = state.pop("vocabulary", None)
    return Run(**state) if vocabulary is None else Run(**state).holding(vocabulary)


CLASSES = {
    "RustBPETokenizer": _stand_in(RustBPETokenizer, _rust_tokenizer),
    "HuggingFaceTokenizer": _stand_in(HuggingFaceTokenizer, _hf_tokenizer),
    "Engine": Engine,  # it was pickled as a call with its JSON
    "Vocabulary": _stand_in(Vocabulary),
    "Loaded": _stand_in(Loaded),
    "Run": _stand_in(Run, _run),
    "SourceReport": _stand_in(SourceReport),
    "Recipe": _stand_in(Recipe, Recipe.from_record),
    "Notice": _stand_in(Notice),
}
