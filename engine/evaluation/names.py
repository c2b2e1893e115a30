"""Short labels for tokenizers, for use in tables and sentences."""

from collections import Counter
from collections.abc import Mapping
from pathlib import PurePath

from toktui.engine.base.display import visible

_LONGEST_LABEL = 20
_USUAL_STEMS = ("tokenizer", "toktui", "vocab")


def short_labels(runs: Mapping[str, str | None]) -> dict[str, str]:
    """Map each tokenizer's name or path to a short label. Labels that clash keep the full name.

    `runs` maps each name or path to the name of its training run, or None. A run's name is
    preferred, since it says more than `latest` does.
    """
    short = {name: _shorten(visible(run or name)) for name, run in runs.items()}
    uses = Counter(short.values())
    return {name: label if uses[label] == 1 else visible(name) for name, label in short.items()}


def _shorten(label: str) -> str:
    """Shorten a long path or address to its last part, or to the folder of a `tokenizer.json`."""
    if len(label) > _LONGEST_LABEL:
        path = PurePath(label)
        label = (path.parent if path.stem in _USUAL_STEMS else path).name or label
    return label if len(label) <= _LONGEST_LABEL else f"…{label[1 - _LONGEST_LABEL :]}"
