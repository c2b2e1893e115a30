"""Whether a training from a recipe file repeats the run that the file was exported from."""

from collections.abc import Iterator

from toktui.engine.base.context import Context, Notice
from toktui.engine.recipe.origin import source_key
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.sources.files.fingerprints import content_fingerprint, files_of
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core


def about_sources(recipe: Recipe, context: Context) -> Iterator[Notice]:
    """Warn of each source that differs from its fingerprint. Any download must be done by now."""
    if (origin := recipe.origin) is None:
        return
    for source in recipe.sources:
        if not (expected := origin.sources.get(source_key(source))):
            continue
        corpus = files_of(source, recipe, context)
        if content_fingerprint(corpus, context.check) != expected:
            text = (
                f"{source} differs from the source that {origin.file} was made with. "
                "Get that text or, if the change is meant, export the recipe again."
            )
            yield Notice("warning", text)


def about_result(recipe: Recipe, vocabulary: Vocabulary) -> Iterator[Notice]:
    """Say whether the tokenizer is the one that the recipe's file was exported from.

    `recipe` is as the user gave it. If they changed it, a difference is only a note.
    """
    if (origin := recipe.origin) is None or not origin.result:
        return
    # The import is late, because most trainings have no recipe file.
    from toktui.engine.runs.recipe_file import options_fingerprint, result_fingerprint

    recorded = f"the tokenizer that {origin.file} was made from"
    if result_fingerprint(vocabulary) == origin.result:
        yield Notice("note", f"This is the same as {recorded}.")
    elif options_fingerprint(recipe, origin.sources) != origin.options:
        yield Notice("note", f"The recipe was changed, so this is not {recorded}.")
    else:
        suspects = {
            "the sources": True,
            "the base": recipe.base,
            "the files that its options name": recipe.option_files,
            f"toktui's version, which was {origin.toktui}": origin.toktui != _core.__version__,
        }
        named = ", and ".join(name for name, is_suspect in suspects.items() if is_suspect)
        yield Notice("warning", f"This is not {recorded}, though the options are. Check {named}.")
