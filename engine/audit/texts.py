"""The text to audit: the sources that were named, or else the run's own."""

from collections.abc import Sequence
from dataclasses import replace

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, UsageError
from toktui.engine.recipe.options import changed_options
from toktui.engine.runs.loaded import Loaded
from toktui.engine.sources import Corpus, Limits, ReadOptions, is_own_stream, resolve

_MOST_SOURCES = 32
"""More sources than this are audited as one corpus: a shell has expanded a glob."""
_GIVE_DATA = "Name the text with --data."


def named_texts(
    sources: Sequence[str], reading: ReadOptions, limits: Limits, context: Context
) -> list[Corpus]:
    """Resolve the sources of --data. Each is read whole, with nothing held out."""
    return _with_text(
        [
            resolve(group, reading, context, hold_out=False, limits=limits)
            for group in _groups(sources)
        ],
        context,
    )


def own_texts(loaded: Loaded, reading: ReadOptions, context: Context) -> list[Corpus]:
    """Resolve the run's sources, whole: a model reads all of them, whatever its tokenizer saw."""
    if loaded.run is None or not (sources := loaded.run.recipe.sources):
        raise UsageError(f"{loaded.label} has no sources of its own to audit.", _GIVE_DATA, "data")
    cause = f"{loaded.label} was trained from a pipe or standard input, or from Python's values."
    piped = ToktuiError(cause, _GIVE_DATA)
    if any(map(is_own_stream, sources)):
        raise piped
    reading = replace(loaded.run.recipe.reading, **changed_options(reading))
    try:
        corpora = [
            resolve(group, reading, context, hold_out=False, download=False)
            for group in _groups(sources)
        ]
    except Cancelled:
        raise
    except ToktuiError as error:
        raise ToktuiError(
            f"Cannot read {loaded.label}'s text. {error.cause}", _GIVE_DATA
        ) from error
    if not all(corpus.rereadable for corpus in corpora):
        raise piped
    return _with_text(corpora, context)


def _groups(sources: Sequence[str]) -> list[Sequence[str]]:
    distinct = list(dict.fromkeys(sources))
    return [[source] for source in distinct] if len(distinct) <= _MOST_SOURCES else [distinct]


def _with_text(corpora: list[Corpus], context: Context) -> list[Corpus]:
    counts = [file for corpus in corpora for file in corpus.counts]
    corpora = [replace(corpus, counts=()) for corpus in corpora if corpus.files]
    if counts:
        cause = f"{counts[0].name} holds word counts, and an audit needs documents."
        if not corpora:
            raise ToktuiError(cause, "Name the text that was counted with --data.")
        context.warn(f"{cause} Tokens that come only from counts will look unused.")
    return corpora
