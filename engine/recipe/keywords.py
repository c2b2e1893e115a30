"""Recipes from flags, form fields or Python keywords, and back to a command line."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from toktui.engine.base import shell
from toktui.engine.base.errors import UsageError
from toktui.engine.recipe import options
from toktui.engine.recipe.checks import check_choice
from toktui.engine.recipe.forbidden import files_among
from toktui.engine.recipe.kinds import NAMES, TEXTS
from toktui.engine.recipe.presets import IMPLIED_PRESETS, PRESETS
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.tokenizer.patterns import REGEX_PREFIX, check_coverage

Source = str | os.PathLike[str]

OPTIONS = options.options_of(Recipe, Resources)
"""The table of all options of a training."""
RESOURCE_FIELDS = tuple(options.options_of(Resources))


def make_recipe(sources: Source | Iterable[Source] = (), **given: Any) -> Recipe:
    """Apply options, as values or as typed (`"500M"`), to their preset. None means not given.

    Resources may be among them, and are passed over.
    """
    options.refuse_unknown(given, Recipe, Resources)
    try:
        names: tuple[str, ...] = NAMES.read(sources)
    except TypeError:
        raise UsageError(f"{sources!r:.60} is not a source.", "Give paths.", "sources") from None
    values = options.read_options(Recipe, given)
    if "forbid" in values:
        values["forbid_files"] = files_among(TEXTS.read(given["forbid"]))
    preset = values.pop("preset", None) or _implied_preset(names)
    if preset is not None:
        check_choice("preset", preset, tuple(PRESETS))
    recipe = Recipe(sources=names, preset=preset, **{**PRESETS[preset or "none"].options, **values})
    # Not in `Recipe`, since a stored run must open whatever its regex. A tokenizer of characters
    # does not claim to encode all text.
    if (recipe.pattern or "").startswith(REGEX_PREFIX) and recipe.alphabet == "bytes":
        check_coverage(recipe.regex)
    return recipe


def make_resources(**given: Any) -> Resources:
    return options.build(Resources, given)


def changed_options(recipe: Recipe) -> dict[str, Any]:
    """The fewest keywords that make this recipe again from its sources."""
    defaults = Recipe(
        preset=_implied_preset(recipe.sources), **PRESETS[recipe.preset or "none"].options
    )
    return options.changed_options(recipe, defaults)


def with_options(recipe: Recipe, **given: Any) -> Recipe:
    """The recipe with these options changed, as values or as typed."""
    return make_recipe(recipe.sources, **changed_options(recipe) | given)


def command_words(recipe: Recipe, command: str = "train") -> list[str]:
    """The headless command that does the same."""
    words = ["toktui", command, *map(shell.as_argument, recipe.sources)]
    for name, value in changed_options(recipe).items():
        words += OPTIONS[name].words(value)
    return [*words, "--headless"] if command == "train" else words


def command_line(recipe: Recipe, command: str = "train") -> str:
    return shell.command_line(command_words(recipe, command))


def _implied_preset(sources: tuple[str, ...]) -> str | None:
    """The preset that all of the sources ask for. A path wins over a dataset's name."""
    if sources and all(name in IMPLIED_PRESETS and not Path(name).exists() for name in sources):
        return IMPLIED_PRESETS[sources[0]]
    return None
