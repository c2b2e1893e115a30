"""Finds the files of a training's sources, and groups them into the inputs that are counted.

The recipe is the training's sources and options. A mixture gives each source a share of the text.
"""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toktui.engine.base.context import Context
from toktui.engine.base.errors import UsageError
from toktui.engine.base.files import user_path
from toktui.engine.hub import HUB_PREFIX, datasets
from toktui.engine.passes.reading import files_read
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.selection import Selection, TextSelection
from toktui.engine.runs.folders import find_run
from toktui.engine.runs.paths import LATEST
from toktui.engine.sources import Corpus, Limits, check_readable, corpus_of_values, resolve, spooled
from toktui.engine.tokenizer import chatml
from toktui.engine.tokenizer.patterns import REGEX_PREFIX, name_pattern
from toktui.engine.tokenizer.stages import Stages
from toktui.engine.tokenizer.vocabulary import Vocabulary

if TYPE_CHECKING:
    from toktui.engine.counting.saved import SavedCounts


@dataclass(frozen=True)
class Input:
    """Text that is counted together: one source of a mixture, or else all of them."""

    corpus: Corpus
    share: float
    limits: Limits
    word_cap: int = 0

    @property
    def name(self) -> str:
        return self.corpus.name

    def saved_counts(self, split: Vocabulary, context: Context) -> "SavedCounts | None":
        if not self.corpus.counts:
            return None
        from toktui.engine.counting.saved import SavedCounts

        saved = SavedCounts(self.corpus.counts, split, context, self.limits, self.word_cap)
        saved.warn_if_counted_from(self.corpus)
        return saved


def pin_latest(recipe: Recipe) -> Recipe:
    """Replace `latest` in `--extend` or `--like` by the run that it stands for now."""
    if recipe.base != LATEST or Path(LATEST).exists():
        return recipe
    run = find_run(LATEST).reference
    return replace(recipe, extend=recipe.extend and run, like=recipe.like and run)


def _limits(recipe: TextSelection, share: float) -> Limits:
    """The limits of a source that has this share of the mixture."""
    if share == 1:
        return recipe.limits
    return Limits(
        max_chars=math.ceil(recipe.max_chars * share),
        doc_cap=recipe.doc_cap,
        max_docs=math.ceil(round(recipe.max_docs * share, 6)),
        sample_mb=math.ceil(recipe.max_bytes * share) / 1e6,
    )


def find_inputs(
    recipe: TextSelection,
    context: Context,
    *,
    apart: bool = False,
    outputs: Sequence[Path] = (),
    texts: object = None,
) -> list[Input]:
    """Find the sources' files, downloading if need be, and group them into inputs.

    `apart` makes each source an input of its own, as --mix does. `outputs` are the files that the
    command will write. `texts` are Python values to read in place of the sources.
    """
    word_cap = recipe.word_cap if isinstance(recipe, Recipe) else 0
    if texts is not None:
        return [Input(_corpus_of_texts(texts, recipe, context), 1.0, recipe.limits, word_cap)]
    groups = (
        [(name,) for name in recipe.sources] if apart or recipe.is_mixture else [recipe.sources]
    )
    # A character alphabet is taken from all the text, so all is fetched even with --sample-mb.
    needs_alphabet = isinstance(recipe, Recipe) and recipe.alphabet == "chars"
    fetched = replace(recipe, sample_mb=0) if needs_alphabet else recipe
    inputs = []
    for names, share in zip(groups, recipe.shares or [1.0] * len(groups), strict=True):
        corpus = resolve(
            names,
            recipe.reading,
            context,
            validation=recipe.validation,
            holdout=recipe.holdout,
            outputs=outputs,
            limits=_limits(fetched, share),
        )
        inputs.append(Input(corpus, share, _limits(recipe, share), word_cap))
    if isinstance(recipe, Recipe) and recipe.min_frequency > 1 and len(recipe.sources) > 1:
        _refuse_overlap(inputs)
    return inputs


def _refuse_overlap(inputs: Sequence[Input]) -> None:
    """Refuse a file that is in two of the sources.

    Reading it twice would lift all its words over --min-frequency, even a secret that occurs once.
    """
    found = set()
    for file in (file for each in inputs for file in each.corpus.files):
        place = os.path.abspath(file.path), file.start  # noqa: PTH100  (Path keeps "..")
        if place in found:
            cause = f"{file.name} is in two of the sources, so its words would count twice."
            remedy = "Give each file once. To give some text more weight, use --mix."
            raise UsageError(cause, remedy, "sources")
        found.add(place)


def with_shares(inputs: Sequence[Input], recipe: TextSelection) -> list[Input]:
    """Give each input its share from this recipe, and that share of the recipe's limits."""
    pairs = zip(inputs, recipe.shares, strict=True)
    return [replace(each, share=share, limits=_limits(recipe, share)) for each, share in pairs]


def _corpus_of_texts(texts: object, recipe: TextSelection, context: Context) -> Corpus:
    corpus = corpus_of_values(texts, recipe.reading, holdout=recipe.holdout)
    if not recipe.validation:
        return corpus
    held_out = resolve(recipe.validation, recipe.reading, context, hold_out=False)
    return replace(corpus, held_out=held_out)


def may_download(recipe: Recipe) -> bool:
    return any(
        source in datasets.DATASETS or source.startswith(HUB_PREFIX) for source in recipe.sources
    )


def files_of(inputs: Sequence[Input]) -> list[str]:
    """The paths of the inputs' files, which no output may replace."""
    return [path for each in inputs for path in files_read(each.corpus)]


def require_text(inputs: Sequence[Input], purpose: str) -> None:
    for file in (file for each in inputs for file in each.corpus.counts):
        cause = f"{purpose} needs text, and {file.name} holds only word counts."
        raise UsageError(cause, "Give the text that was counted.", "sources")


def check_validation(recipe: TextSelection, inputs: Sequence[Input], context: Context) -> None:
    """Check that --validation can be read, so that a fault shows before the work and not after."""
    if recipe.validation and (held_out := inputs[0].corpus.held_out):
        check_readable(held_out, context)


def split_of(recipe: Recipe) -> Vocabulary:
    """A tokenizer with no tokens, which normalises and splits text as the recipe says."""
    return Vocabulary(Stages(pattern=recipe.regex, normalization=recipe.normalize))


def with_counted_pattern(recipe: Recipe, corpora: Sequence[Corpus]) -> Recipe:
    """Take the pattern, normaliser and word cap from counts files, where the recipe has none."""
    files = [file for corpus in corpora for file in corpus.counts]
    if not files:
        return recipe
    from toktui.engine.counting.counts_file import open_counts

    header = open_counts(files[0]).header
    recipe = replace(recipe, word_cap=recipe.word_cap or header.word_cap)
    if recipe.base:
        return recipe
    recipe = replace(recipe, normalize=recipe.normalize or header.normalization)
    if recipe.pattern or recipe.preset == "nanochat":
        return recipe
    name, digits = name_pattern(header.pattern) or (REGEX_PREFIX + header.pattern, None)
    return replace(recipe, pattern=name, digits=recipe.digits or digits)


@contextmanager
def with_pipes_copied(inputs: Sequence[Input], context: Context) -> Iterator[list[Input]]:
    """The same inputs, with any pipe copied to a file that can be read twice."""
    with ExitStack() as copies:
        yield [
            replace(each, corpus=copies.enter_context(spooled(each.corpus, context)))
            for each in inputs
        ]


def as_one_corpus(inputs: Sequence[Input]) -> Corpus:
    """The text of all the inputs as one corpus, with the same text held out."""
    corpora = [each.corpus for each in inputs]
    whole = Corpus(
        files=tuple(file for corpus in corpora for file in corpus.files),
        options=corpora[0].options,
        names=tuple(name for corpus in corpora for name in corpus.names),
    )
    if share := corpora[0].holdout:
        return whole.with_holdout(share)
    # The sources of a mixture each list the same --validation files.
    files = dict.fromkeys(file for each in corpora if each.held_out for file in each.held_out.files)
    held_out = Corpus(files=tuple(files), options=whole.options)
    return replace(whole, held_out=held_out if files else None)


def with_absolute_paths(recipe: Selection) -> Selection:
    """The recipe with absolute paths, so that it means the same in any folder."""
    paths: dict[str, Any] = {
        "sources": tuple(map(absolute_source, recipe.sources)),
        "validation": tuple(map(absolute_source, recipe.validation)),
    }
    if isinstance(recipe, Recipe):
        paths["balance"] = recipe.balance and absolute_source(recipe.balance)
        paths["searched_on"] = tuple(dict.fromkeys(map(absolute_source, recipe.searched_on)))
        paths["extend"] = recipe.extend and absolute_source(recipe.extend)
        paths["like"] = recipe.like and absolute_source(recipe.like)
        if recipe.chat_template and recipe.chat_template != chatml.NAME:
            paths["chat_template"] = absolute_source(recipe.chat_template)
    return replace(recipe, **paths)


def absolute_source(source: str) -> str:
    """A local path or glob, made absolute. Any other source is returned as it is."""
    path = user_path(source)
    is_glob = any(mark in source for mark in "*?[") and not source.startswith(HUB_PREFIX)
    local = source != "-" and "://" not in source and (is_glob or path.exists())
    return str(path.absolute()) if local else source
