"""Finds the training options in which each of the compared runs differs from most others."""

from collections import Counter
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from toktui.engine.base.display import visible
from toktui.engine.recipe.keywords import OPTIONS
from toktui.engine.recipe.kinds import SWITCH
from toktui.engine.recipe.options import options_of
from toktui.engine.runs.run import RunSummary

_NOTHING = object()
_NOT_FLAGS = {"sources": (), "pruned_from": None}
_PATHS = ("sources", "pruned_from", "extend", "like", "validation")


def differences(runs: Mapping[str, RunSummary]) -> dict[str, dict[str, Any]]:
    """For each run, the options whose values it does not share with most of the runs."""
    recipes = {name: _options(run) for name, run in runs.items()}
    common: dict[str, Any] = {}
    for option in {option for recipe in recipes.values() for option in recipe}:
        values = Counter(recipe[option] for recipe in recipes.values() if option in recipe)
        [(value, count)] = values.most_common(1)
        common[option] = value if 2 * count > values.total() else _NOTHING
    return {
        name: {option: value for option, value in recipe.items() if value != common[option]}
        for name, recipe in recipes.items()
    }


def describe(differs_by: Mapping[str, Any]) -> str:
    """Describe a run's differing options in a few words, for a table's cell.

    The vocabulary size is left out, since it has a column of its own.
    """
    shown = (item for item in differs_by.items() if item[0] != "vocab_size")
    # The sources come last, because they are long and a run's name often tells them.
    ordered = sorted(shown, key=lambda item: item[0] == "sources")
    return visible("; ".join(filter(None, (_words(option, value) for option, value in ordered))))


def _options(run: RunSummary) -> dict[str, Any]:
    owner: type = type(run.recipe)
    declared = {name: getattr(run.recipe, name) for name in options_of(owner)}
    return {
        "sources": run.recipe.sources,
        "pruned_from": run.pruning.base if run.pruning else None,
        **declared,
    }


def _words(name: str, value: Any) -> str:
    """Describe an option's value in a few words. A default value gives an empty string."""
    if value == (_NOT_FLAGS[name] if name in _NOT_FLAGS else OPTIONS[name].default) or not value:
        return ""
    label = name.replace("_", "-")
    if name in _PATHS:
        paths = [value] if isinstance(value, str) else value
        names = " + ".join(PurePath(path).name or path for path in paths)
        return names if name == "sources" else f"{label} {names}"
    option = OPTIONS[name]
    if option.kind is SWITCH:
        return label
    return " ".join([label, *option.words(value)[1::2]])
