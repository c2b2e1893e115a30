"""Converts the arguments of the Python API to the values that the engine's jobs take."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from toktui.engine.api.hf_tokenizer import HuggingFaceTokenizer
from toktui.engine.api.interface import warn
from toktui.engine.api.rust_tokenizer import RustBPETokenizer, loaded_of
from toktui.engine.base.errors import UsageError
from toktui.engine.base.files import StrPath
from toktui.engine.hub.datasets import default_source
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.recipe.kinds import NAMES
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.recipe_file import read_recipe
from toktui.engine.sources.corpus import STDIN

Sources = StrPath | Iterable[StrPath]
Tokenizer = StrPath | RustBPETokenizer | HuggingFaceTokenizer


def as_tokenizer(given: Tokenizer) -> str | Loaded:
    """Convert a tokenizer argument to a `Loaded`, or to a string if it is a name or a path.

    A name or a path is loaded later, inside the job, so that the loading can be cancelled.
    """
    if isinstance(given, RustBPETokenizer):
        return loaded_of(given)
    if isinstance(given, HuggingFaceTokenizer):
        with tempfile.TemporaryDirectory(prefix="toktui-") as folder:
            given.save(folder)
            return replace(load_tokenizer(folder), label="the tokenizer", path=None)
    if not isinstance(given, str | os.PathLike):
        remedy = "Give a name, a path, or what toktui.load or toktui.train returned."
        raise UsageError(f"{given!r:.60} is not a tokenizer.", remedy, "tokenizer")
    return os.fspath(given)


def as_tokenizers(given: Tokenizer | Iterable[Tokenizer]) -> list[str | Loaded]:
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    many: Any = given if is_many else [given]
    return [as_tokenizer(each) for each in many]


def as_sources(given: Sources, keyword: str = "sources") -> tuple[str, ...]:
    try:
        sources: tuple[str, ...] = NAMES.read(given)
    except TypeError:
        raise UsageError(f"{given!r:.60} is not a source.", "Give paths.", keyword) from None
    for source in sources:
        if "\n" in source and not os.path.exists(source):  # noqa: PTH110  (Path.exists can raise)
            remedy = "To train on strings, give them as texts=, or use train_from_iterator."
            raise UsageError(f"{source!r:.60} is text, not a path.", remedy, keyword)
    return sources


def required_sources(given: Sources) -> tuple[str, ...]:
    if not (sources := as_sources(given)):  # a glob that matched nothing must not mean the default
        raise UsageError("The list of sources is empty.", "Give at least one.", "sources")
    return sources


def recipe_and_base(
    sources: Sources | None, texts: object, options: Mapping[str, Any], file: StrPath | None
) -> tuple[Recipe, Loaded | None]:
    """Return the recipe, and the tokenizer of `extend` or `like` if it was given as an object."""
    keyword = "extend" if options.get("like") is None else "like"
    chosen = None if options.get(keyword) is None else as_tokenizer(options[keyword])
    base = chosen if isinstance(chosen, Loaded) else None
    named = {**options, keyword: base.reference if base else chosen}
    if file is not None:
        given = () if sources is None and texts is None else _sources_to_read(sources, texts)
        return read_recipe(file, given, **named), base
    return make_recipe(_sources_to_read(sources, texts), **named), base


def _sources_to_read(sources: Sources | None, texts: object) -> tuple[str, ...]:
    if texts is not None and sources is not None:
        raise UsageError("Both sources and texts were given.", "Give one of them.", "texts")
    if texts is not None:
        # The recipe records `texts` as standard input, since neither can be read a second time.
        return (STDIN,)
    if sources is not None:
        return required_sources(sources)
    warn(f"No source was given, so this reads {(source := default_source())}.")
    return (source,)
