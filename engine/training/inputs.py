"""The recipe's sources, found and grouped as they will be counted."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toktui.engine import datasets
from toktui.engine.errors import UsageError
from toktui.engine.jobs import AnyJob
from toktui.engine.keywords import default_source
from toktui.engine.recipe import Recipe
from toktui.engine.runs import LATEST, find_run
from toktui.engine.sources import Corpus, Limits, ReadOptions, SourceFile, resolve, spooled

if TYPE_CHECKING:
    from toktui.engine.scale.saved import SavedCounts


@dataclass(frozen=True)
class Input:
    """Text that is counted together: one source of a mixture, or else all of them."""

    corpus: Corpus
    share: float
    limits: Limits

    @property
    def name(self) -> str:
        return self.corpus.name

    def saved_counts(self, pattern: str, job: AnyJob) -> "SavedCounts | None":
        if not self.corpus.counts:
            return None
        from toktui.engine.scale.saved import SavedCounts

        saved = SavedCounts(self.corpus.counts, pattern, job, self.limits)
        saved.warn_if_counted_from(self.corpus)
        return saved


def settle(recipe: Recipe, job: AnyJob) -> Recipe:
    """Check the reading options, and pin down what would mean something else tomorrow."""
    read_options(recipe)
    if recipe.extend == LATEST and not Path(LATEST).exists():
        recipe = replace(recipe, extend=find_run(LATEST).reference)
    if recipe.sources:
        return recipe
    source = default_source()
    what = "this Python's standard library" if source == "sample" else "which is downloaded"
    job.note(f"No source was given, so this reads {source}, {what}.")
    return replace(recipe, sources=(source,))


def read_options(recipe: Recipe) -> ReadOptions:
    chosen: dict[str, Any] = {
        "input_format": recipe.input_format,
        "text_column": recipe.text_column,
    }
    return ReadOptions(
        text_separator=recipe.text_separator,
        on_error=recipe.on_error,
        **{name: value for name, value in chosen.items() if value is not None},
    )


def limits(recipe: Recipe, share: float = 1.0) -> Limits:
    """A source's part of the limits."""
    if share == 1:
        return Limits(
            max_chars=recipe.max_chars,
            doc_cap=recipe.doc_cap,
            max_docs=recipe.max_docs,
            sample_mb=recipe.sample_mb,
        )
    return Limits(
        max_chars=math.ceil(recipe.max_chars * share),
        doc_cap=recipe.doc_cap,
        max_docs=math.ceil(round(recipe.max_docs * share, 6)),
        sample_mb=math.ceil(recipe.sample_bytes * share) / 1e6,
    )


def find_inputs(
    recipe: Recipe, job: AnyJob, *, offline: bool, apart: bool, watch: Callable[[AnyJob], None]
) -> list[Input]:
    """Resolve the sources, which may download. A mixture's stay `apart` in any case."""
    groups = [(name,) for name in recipe.sources] if apart or recipe.mix else [recipe.sources]
    # An alphabet comes from all the text, so a sample is no reason to fetch less of it.
    fetched = replace(recipe, sample_mb=0) if recipe.alphabet == "chars" else recipe
    inputs = []
    for names, share in zip(groups, recipe.shares or [1.0] * len(groups), strict=True):
        corpus = resolve(
            names,
            read_options(recipe),
            job,
            validation=[recipe.validation] if recipe.validation else [],
            limits=limits(fetched, share),
            offline=offline,
            watch=watch,
        )
        inputs.append(Input(corpus, share, limits(recipe, share)))
    return inputs


def may_download(recipe: Recipe) -> bool:
    return any(source in datasets.DATASETS or source.startswith("hf:") for source in recipe.sources)


def require_text(inputs: Sequence[Input], purpose: str) -> None:
    for file in (file for each in inputs for file in each.corpus.counts):
        cause = f"{purpose} needs text, and {file.name} holds only word counts."
        raise UsageError(cause, "Give the text that was counted.", "sources")


def with_counted_pattern(recipe: Recipe, corpora: Sequence[Corpus]) -> Recipe:
    """Counts files bring their pattern, unless the recipe has one of its own."""
    files = [file for corpus in corpora for file in corpus.counts]
    if not files or recipe.pattern or recipe.extend or recipe.preset == "nanochat":
        return recipe
    from toktui.engine.scale.saved import counted_pattern

    return replace(recipe, pattern=counted_pattern(files[0]))


@contextmanager
def rereadable(inputs: Sequence[Input], job: AnyJob) -> Iterator[list[Input]]:
    """The same inputs, with any pipe copied to a file that can be read twice."""
    with ExitStack() as copies:
        yield [
            replace(each, corpus=copies.enter_context(spooled(each.corpus, job))) for each in inputs
        ]


def everything(recipe: Recipe, inputs: Sequence[Input]) -> Corpus | Sequence[str]:
    """All that the sources hold, as `encode` reads them. Only a pipe cannot be found again."""
    if not any(source == "-" or Path(source).is_fifo() for source in recipe.sources):
        return recipe.sources
    files: list[SourceFile] = []
    for corpus in (each.corpus for each in inputs):
        files += corpus.files
        files += corpus.held_out.files if corpus.held_out and not recipe.validation else ()
    return Corpus(files=tuple(files), options=read_options(recipe), names=recipe.sources)


def located(recipe: Recipe) -> Recipe:
    """The recipe with absolute paths, so that it means the same in any folder."""
    return replace(
        recipe,
        sources=tuple(map(location, recipe.sources)),
        validation=recipe.validation and location(recipe.validation),
        extend=recipe.extend and location(recipe.extend),
    )


def location(source: str) -> str:
    path = Path(source).expanduser()
    is_glob = any(mark in source for mark in "*?[") and not source.startswith("hf:")
    local = source != "-" and "://" not in source and (is_glob or path.exists())
    return str(path.absolute()) if local else source
