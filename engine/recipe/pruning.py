"""The part of a recipe that applies to pruning: which text, how much of it, and the size."""

from collections.abc import Iterable
from typing import Any

from toktui.engine.base import shell
from toktui.engine.base.errors import UsageError
from toktui.engine.recipe.keywords import OPTIONS, Source, changed_options, make_recipe
from toktui.engine.recipe.options import options_of
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.recipe.recipe import BYTE_COUNT, Recipe
from toktui.engine.recipe.resources import Resources

TEXT_OPTIONS = ("mix", "validation", "holdout", *options_of(ReadOptions, Limits))
OPTION_NAMES = ("vocab_size", "pattern", *TEXT_OPTIONS)
"""`pattern` is for a TOKENIZER whose file stores none."""


def make_pruning_recipe(sources: Source | Iterable[Source], **given: Any) -> Recipe:
    """Like `make_recipe`, but an option of training alone is refused."""
    for name in sorted(given.keys() - {*OPTION_NAMES, *options_of(Resources)}):
        remedy = f"Choose from {', '.join(OPTION_NAMES)}."
        raise UsageError(f"Pruning has no option {name!r}.", remedy, name)
    if given.get("vocab_size") is None:
        raise UsageError("Pruning needs a size.", "Give --vocab-size.", "vocab_size")
    # Only a tokenizer of characters can be so small. The job checks the size against the real one.
    alphabet = "chars" if OPTIONS["vocab_size"].read(given["vocab_size"]) < BYTE_COUNT else None
    return make_recipe(sources, no_specials=True, alphabet=alphabet, **given)


def for_pruning(recipe: Recipe) -> Recipe:
    """The recipe without the options of training."""
    return make_pruning_recipe(recipe.sources, **{n: getattr(recipe, n) for n in OPTION_NAMES})


def prune_words(base: str, recipe: Recipe) -> list[str]:
    """The command that prunes `base` by this recipe."""
    changed = changed_options(for_pruning(recipe))
    values = {"vocab_size": recipe.vocab_size} | {
        n: changed[n] for n in changed if n in OPTION_NAMES
    }
    flags = (word for name, value in values.items() for word in OPTIONS[name].words(value))
    return ["toktui", "prune", *map(shell.as_argument, (base, *recipe.sources)), *flags]
