"""Everything that toktui does, as values and jobs that any front end can drive. Internal."""

import sys
from importlib import import_module
from types import ModuleType

# A tokenizer that toktui 0.1.0 pickled looks for its classes in these modules.
_PICKLED_CLASSES = {
    "tokenizer": ("RustBPETokenizer",),
    "hf_tokenizer": ("HuggingFaceTokenizer",),
    "formats.hf_engine": ("Engine",),
    "vocabulary": ("Vocabulary",),
    "loading": ("Loaded",),
    "runs": ("Run", "SourceReport"),
    "recipe": ("Recipe",),
    "jobs": ("Notice",),
}
_STILL_PACKAGES = ("tokenizer", "runs", "recipe")


def _forward_old_names(module_name: str) -> None:
    """Let `api.old_pickles` answer for a module. It is imported only when a pickle asks."""

    def find(name: str) -> object:
        if name not in _PICKLED_CLASSES[module_name]:
            raise AttributeError(f"module {path!r} has no attribute {name!r}")
        return import_module(f"{__name__}.api.old_pickles").CLASSES[name]

    path = f"{__name__}.{module_name}"
    module = import_module(path) if module_name in _STILL_PACKAGES else ModuleType(path)
    vars(module)["__getattr__"] = find
    sys.modules[path] = module


for _name in _PICKLED_CLASSES:
    _forward_old_names(_name)
