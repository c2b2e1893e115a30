"""Exports a run's recipe, which is the sources and options of its training, as a TOML file.

The file includes fingerprints (hashes) of the sources, the options and the tokenizer. With them, a
later training from the file can tell whether it gave the same tokenizer.
"""

from dataclasses import replace
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.units import listed
from toktui.engine.formats.base import Format, Verification
from toktui.engine.recipe.origin import Origin, source_key
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.recipe_file import (
    options_fingerprint,
    parse_recipe,
    result_fingerprint,
    write_recipe,
)
from toktui.engine.runs.run import Run
from toktui.engine.sources import Corpus
from toktui.engine.sources.corpus import is_own_stream
from toktui.engine.sources.files import fingerprints
from toktui.rustbpe import _core

FORMAT = Format(
    name="recipe",
    readers="toktui train --recipe",
    holds="sources and options, for git",
    default_name="recipe.toml",
    verify=lambda files, vocabulary, texts: Verification(False, "It holds no tokens to try."),
    usage=lambda path, vocabulary: f"import toktui\ntok = toktui.train(recipe={str(path)!r})",
)
"""The `recipe` format. It needs the run, so the exporter calls `obstacle` and `write` below."""


def obstacle(loaded: Loaded) -> str | None:
    """Why this tokenizer has no recipe to export, or None."""
    if loaded.run is None:
        return "it holds the sources and options of a run, and this tokenizer is not a run"
    return None if loaded.run.training_recipe else "it holds a training, and this run was pruned"


def write(
    loaded: Loaded, path: Path, staged: Path, vocab_size: int | None, context: Context
) -> Verification:
    """Write the run's recipe to `staged`, from where it will be moved to `path`.

    `vocab_size`, if given, is the size that the export cuts the tokenizer to.
    """
    run = loaded.run
    assert run
    assert run.training_recipe
    recipe = run.training_recipe
    if vocab_size is not None:
        recipe = replace(recipe, vocab_size=vocab_size, add=0)
    sources = _source_fingerprints(run, recipe, context)
    origin = Origin(
        file=path,
        sources=sources,
        toktui=_core.__version__,
        options=options_fingerprint(recipe, sources),
        result=result_fingerprint(loaded.vocabulary),
    )
    text = write_recipe(recipe, origin)
    staged.write_bytes(text.encode())
    again = parse_recipe(text, path.parent.resolve() / path.name, (), {})
    if not again.origin or options_fingerprint(again, again.origin.sources) != origin.options:
        cause = f"The recipe of {run.name} does not read back as it is."
        raise ToktuiError(cause, "Use the command that `toktui runs --json` gives.")
    return Verification(True, "Read back, it has the run's options. It was not trained again.")


def _source_fingerprints(run: Run, recipe: Recipe, context: Context) -> dict[str, str]:
    """Fingerprint the sources that are still as the run read them, and warn of the others."""
    corpora = {name: found for name in recipe.sources if (found := _find(name, recipe, context))}
    is_whole = corpora.keys() == set(recipe.sources)
    if fingerprints.times_fingerprint(corpora.values()) != run.source_times:
        began = run.created.timestamp() - run.total_seconds
        older = {k: v for k, v in corpora.items() if fingerprints.last_modified(v) <= began}
        # The files have changed, yet no source is newer or missing. So a file was removed or
        # swapped, and since that could be in any source, none is fingerprinted.
        is_unexplained = run.source_times and is_whole and older == corpora
        corpora = {} if is_unexplained else older
    if lacking := [name for name in recipe.sources if name not in corpora]:
        context.warn(
            f"The recipe has no fingerprint of {listed(lacking)}, which is not at hand or may "
            "have changed since the run. Train again from files, and export that run."
        )
    digest = fingerprints.content_fingerprint
    return {source_key(name): digest(corpus, context.check) for name, corpus in corpora.items()}


def _find(source: str, recipe: Recipe, context: Context) -> Corpus | None:
    """The files of a source, or None if they are missing or cannot be read a second time."""
    if is_own_stream(source):
        return None
    try:
        found = fingerprints.files_of(source, recipe, context)
    except Cancelled:
        raise
    except ToktuiError:
        return None
    return found if found.rereadable else None
