"""Builds a recipe from flags, form fields or Python keywords, and turns it back into a command.

A recipe is the sources and options of a training. A preset is a named set of defaults, and some
datasets imply one.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from toktui.engine.base import shell
from toktui.engine.base.errors import UsageError
from toktui.engine.base.files import user_path
from toktui.engine.recipe import options
from toktui.engine.recipe.checks import check_choice, invalid
from toktui.engine.recipe.forbidden import files_among
from toktui.engine.recipe.kinds import NAMES, TEXTS
from toktui.engine.recipe.list_files import read_lines
from toktui.engine.recipe.presets import IMPLIED_PRESETS, IMPLIED_SIZES, PRESETS
from toktui.engine.recipe.recipe import ROLES, Recipe
from toktui.engine.recipe.resources import Resources
from toktui.engine.tokenizer.patterns import REGEX_PREFIX, check_coverage
from toktui.engine.tokenizer.vocabulary import Vocabulary

Source = str | os.PathLike[str]
Value = TypeVar("Value")

OPTIONS = options.options_of(Recipe, Resources)
"""The table of all options of a training."""


def make_recipe(sources: Source | Iterable[Source] = (), **given: Any) -> Recipe:
    """Make a recipe from its preset's defaults and the given options.

    An option is a Python value, text as it is typed (`"500M"`), or None for the default.
    Options of `Resources` are accepted and ignored.
    """
    options.refuse_unknown(given, Recipe, Resources)
    names = source_names(sources)
    values = options.read_options(Recipe, given)
    token_files = values.pop("token_file", ())
    forbid_files = files_among(TEXTS.read(given["forbid"])) if "forbid" in values else ()
    values["list_files"] = (*map(user_path, token_files), *forbid_files)
    if token_files:
        lines = (line for name in token_files for line in _tokens_in(name))
        values["token"] = tuple(dict.fromkeys((*values.get("token", ()), *lines)))
    if values.get("add") and "vocab_size" in values:
        raise invalid("add", "and --vocab-size both give the size.", "Give one of them.")
    preset = values.pop("preset", None) or _implied(IMPLIED_PRESETS, names)
    if preset is not None:
        check_choice("preset", preset, tuple(PRESETS))
    defaults = changed_defaults(names, preset, values.get("extend") or values.get("like"))
    for name in ("token", "added_token"):
        if name in defaults and name in values:
            values[name] = tuple(dict.fromkeys((*defaults[name], *values[name])))
    recipe = _without_roles_of_none(Recipe(sources=names, preset=preset, **defaults | values))
    # Check that the user's regex matches all text. `Recipe` does not check this, because a stored
    # run must open whatever its regex. A character-level tokenizer cannot encode all text anyway.
    if (recipe.pattern or "").startswith(REGEX_PREFIX) and recipe.alphabet == "bytes":
        check_coverage(recipe.regex)
    return recipe


def _tokens_in(name: str) -> list[str]:
    remedy = "Give --token-file a text file with a token on each line."
    if not (tokens := read_lines(name, remedy_if_unreadable=remedy)):
        raise invalid("token_file", f"{name} is empty.", "Write a token on each line.")
    return tokens


def source_names(sources: Source | Iterable[Source]) -> tuple[str, ...]:
    try:
        return tuple(NAMES.read(sources))
    except TypeError:
        raise UsageError(f"{sources!r:.60} is not a source.", "Give paths.", "sources") from None


def implied_options(sources: tuple[str, ...]) -> Mapping[str, Any]:
    """The options of the preset that these sources imply, as fineweb-edu implies nanochat."""
    return PRESETS[_implied(IMPLIED_PRESETS, sources) or "none"].options


def make_resources(**given: Any) -> Resources:
    return options.build(Resources, given)


def changed_options(recipe: Recipe) -> dict[str, Any]:
    """Return the fewest keywords that would make this recipe again from its sources."""
    defaults = changed_defaults(recipe.sources, recipe.preset, recipe.base)
    implied = _implied(IMPLIED_PRESETS, recipe.sources)
    return options.changed_options(recipe, Recipe(preset=implied, **defaults))


def with_options(recipe: Recipe, **given: Any) -> Recipe:
    """Copy a recipe with some options changed. They are read as `make_recipe` reads them."""
    return make_recipe(recipe.sources, **changed_options(recipe) | given)


def command_words(recipe: Recipe, command: str = "train") -> list[str]:
    """The words of the `toktui` command that runs this recipe."""
    words = ["toktui", command, *map(shell.as_argument, recipe.sources)]
    for name, value in changed_options(recipe).items():
        words += OPTIONS[name].words(value)
    return [*words, "--headless"] if command == "train" else words


def command_line(recipe: Recipe, command: str = "train") -> str:
    return shell.command_line(command_words(recipe, command))


def changed_defaults(
    sources: tuple[str, ...], preset: str | None, base: str | None
) -> dict[str, Any]:
    """The defaults that the preset or the sources change, by the option's name.

    `base` is the value of `--extend` or `--like`. With one, the preset's pattern does not apply.
    """
    if preset in (None, "none") and base is None and (size := _implied(IMPLIED_SIZES, sources)):
        return {"vocab_size": size}
    defaults = PRESETS[preset or "none"].options
    return {name: value for name, value in defaults.items() if not (base and name == "pattern")}


def _implied(by_dataset: Mapping[str, Value], sources: tuple[str, ...]) -> Value | None:
    """Look up a default that applies only if every source is a dataset in `by_dataset`.

    A local path with a dataset's name is not that dataset.
    """
    if sources and all(name in by_dataset and not Path(name).exists() for name in sources):
        return by_dataset[sources[0]]
    return None


def _without_roles_of_none(recipe: Recipe) -> Recipe:
    """Unset `--bos`, `--eos` or `--pad` if it is `none`, unless a special token has that name."""
    for role in ROLES:
        text = getattr(recipe, role) or ""
        if text.strip().lower() != "none" or text in recipe.special:
            continue
        recipe = replace(recipe, **dict[str, Any]({role: None}))
        if recipe.base is not None:
            keeper = "an extension" if recipe.extend else "--like"
            cause = f"cannot be none: {keeper} keeps its base's roles."
            raise invalid(role, cause, "Leave it out, or give a token.")
        specials = Vocabulary.plain((), "").with_specials(recipe.named_specials)
        if (found := specials.with_roles(**recipe.roles).find_special(role)) is not None:
            token = recipe.named_specials[found]
            is_presets = token in recipe.preset_specials
            remedy = "Add --no-specials to drop it" if is_presets else "Drop that token"
            cause = f"cannot be none while {token} is a special token, since that has the role."
            raise invalid(role, cause, f"{remedy}, or give another.")
    return recipe
