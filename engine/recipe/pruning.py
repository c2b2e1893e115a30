"""The options of `toktui prune`: the text that decides which tokens stay, and how many do."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from toktui.engine.base import shell
from toktui.engine.base.errors import UsageError
from toktui.engine.recipe.keywords import Source, implied_options, source_names
from toktui.engine.recipe.kinds import COUNT, TEXT
from toktui.engine.recipe.options import flag_words, option, options_of, read_options
from toktui.engine.recipe.resources import Resources
from toktui.engine.recipe.selection import TextSelection
from toktui.engine.tokenizer.patterns import resolve_pattern

TEXT_OPTIONS = tuple(options_of(TextSelection))


@dataclass(frozen=True, kw_only=True)
class PruningRecipe(TextSelection):
    """The options of a pruning. The size is checked later, against the tokenizer to prune."""

    vocab_size: int = option(
        0, COUNT, "Recipe", "Vocabulary", "How many ids to keep, specials included. Required.",
        aliases=("-v",),
    )  # fmt: skip
    pattern: str | None = option(
        None, TEXT, "Recipe", "Pattern", "The split of a tokenizer whose file stores none."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pattern is not None:
            resolve_pattern(self.pattern)


def make_pruning_recipe(sources: Source | Iterable[Source], **given: Any) -> PruningRecipe:
    """Build a pruning recipe. Each option is a Python value, or text as a user would type it.

    The options of `Resources`, such as `threads`, are accepted and ignored.
    """
    for name in sorted(given.keys() - options_of(PruningRecipe, Resources).keys()):
        remedy = f"Choose from {', '.join(options_of(PruningRecipe))}."
        raise UsageError(f"Pruning has no option {name!r}.", remedy, name)
    if given.get("vocab_size") is None:
        raise UsageError("Pruning needs a size.", "Give --vocab-size.", "vocab_size")
    names = source_names(sources)
    return PruningRecipe(sources=names, **_defaults(names) | read_options(PruningRecipe, given))


def prune_words(base: str, recipe: PruningRecipe) -> list[str]:
    """The command that prunes `base` by this recipe."""
    flags = flag_words(recipe, PruningRecipe(**_defaults(recipe.sources)))
    return ["toktui", "prune", *map(shell.as_argument, (base, *recipe.sources)), *flags]


def _defaults(sources: tuple[str, ...]) -> dict[str, Any]:
    """The reading options of the preset that these sources imply, as training would use."""
    implied = implied_options(sources)
    return {name: implied[name] for name in TEXT_OPTIONS if name in implied}
