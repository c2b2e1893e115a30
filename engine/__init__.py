"""Everything that toktui does, as values and jobs that any front end can drive. Internal."""

import sys
from importlib import import_module
from types import ModuleType


def forward_old_names(module_name: str, *class_names: str, exists: bool = False) -> None:
    """Let the pickles of earlier releases find classes that have left a module of the engine.

    `api.old_pickles` supplies them, and is imported only when a pickle asks for one.
    """

    def find(name: str) -> object:
        if name not in class_names:
            raise AttributeError(f"module {path!r} has no attribute {name!r}")
        return import_module(f"{__name__}.api.old_pickles").class_named(name)

    path = f"{__name__}.{module_name}"
    module = import_module(path) if exists else sys.modules.setdefault(path, ModuleType(path))
    vars(module)["__getattr__"] = find


# The first release's names. The second's are in `api/interface.py`, which its pickles import.
forward_old_names("tokenizer", "RustBPETokenizer", exists=True)
forward_old_names("runs", "Run", "SourceReport", exists=True)
forward_old_names("recipe", "Recipe", exists=True)
forward_old_names("hf_tokenizer", "HuggingFaceTokenizer")
forward_old_names("formats.hf_engine", "Engine")
forward_old_names("vocabulary", "Vocabulary")
forward_old_names("loading", "Loaded")
forward_old_names("jobs", "Notice")
