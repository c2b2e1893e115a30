"""Builds the recipe, the training options, of `train` and `tune` from flags or a TOML file."""

from typing import Any

from toktui.cli.output import Printer
from toktui.engine.hub.datasets import default_source
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.recipe.recipe import Recipe


def choose_recipe(
    sources: list[str] | None, file: str | None, flags: dict[str, Any], output: Printer
) -> Recipe:
    if file is not None:
        from toktui.engine.runs.recipe_file import read_recipe

        return read_recipe(file, sources or (), **flags)
    if not sources:
        sources = [default_source()]
        what = "this Python's standard library" if sources == ["sample"] else "which is downloaded"
        output.note(f"No source was given, so this reads {sources[0]}, {what}.")
    return make_recipe(sources, **flags)
