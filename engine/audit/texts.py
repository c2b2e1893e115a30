"""Finds the text to audit: the sources given with --data, or else those of the training run."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from toktui.engine.audit.request import AuditRequest
from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, UsageError
from toktui.engine.base.units import plural
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.options import changed_options
from toktui.engine.recipe.selection import TextSelection
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import Run
from toktui.engine.sources import Corpus, Limits, is_own_stream, resolve

_MOST_SOURCES = 32
"""More sources than this are audited as one corpus, unless they have shares."""
_GIVE_DATA = "Name the text with --data."


@dataclass(frozen=True)
class AuditedText:
    """What an audit reads, and how."""

    corpora: tuple[Corpus, ...]
    shares: tuple[float, ...]
    """Each corpus's weight in a mixture. Empty if each counts by its size."""
    is_own: bool
    """Whether these are the run's own sources."""
    limits: Limits
    threads: int


def find_text(request: AuditRequest, loaded: Loaded, context: Context) -> AuditedText:
    """Find the files of the sources to audit.

    The training run's limits and held-out text are ignored, because a model is trained on all of
    the text, even if its tokenizer saw only a part.
    """
    if request.data:
        find = partial(
            resolve, options=request.reading, context=context, hold_out=False, limits=request.limits
        )
        found = _resolve(request.data, request.mix, find)
    else:
        found = _own_sources(request, loaded, context)
    counts = [file for corpus, _ in found for file in corpus.counts]
    found = [(replace(corpus, counts=()), share) for corpus, share in found if corpus.files]
    if counts:
        cause = f"{counts[0].name} holds word counts, and an audit needs documents."
        if not found:
            raise ToktuiError(cause, "Name the text that was counted with --data.")
        context.warn(f"{cause} Tokens that come only from counts will look unused.")
    return AuditedText(
        corpora=tuple(corpus for corpus, _ in found),
        shares=tuple(share for _, share in found if share),
        is_own=not request.data,
        limits=request.limits,
        threads=request.resources.threads,
    )


def shares_of(run: Run) -> tuple[float, ...]:
    """The weight of each source in a training run's mixture. Empty if it had no mixture."""
    recipe = run.training_recipe
    if recipe and recipe.is_mixture and len(run.sources) == len(recipe.sources):
        return tuple(source.share for source in run.sources)
    return run.recipe.mix


def require_rereadable(recipe: TextSelection, text: AuditedText, context: Context) -> None:
    """Raise unless a run's text and the audited text can be read again without a download."""
    sources = (*recipe.sources, *recipe.validation)
    if not recipe.sources or any(map(is_own_stream, sources)):
        raise ToktuiError("The run was trained from a pipe or from Python's values.")
    own = resolve(sources, recipe.reading, context.muted(), hold_out=False, download=False)
    if not all(corpus.rereadable for corpus in (own, *text.corpora)):
        raise ToktuiError("Text from a pipe cannot be read again.")


def _own_sources(
    request: AuditRequest, loaded: Loaded, context: Context
) -> list[tuple[Corpus, float]]:
    if loaded.run is None or not (sources := loaded.run.recipe.sources):
        raise UsageError(f"{loaded.label} has no sources of its own to audit.", _GIVE_DATA, "data")
    cause = f"{loaded.label} was trained from a pipe or standard input, or from Python's values."
    piped = ToktuiError(cause, _GIVE_DATA)
    if any(map(is_own_stream, sources)):
        raise piped
    _check_mix(request.mix, sources)
    reading = replace(loaded.run.recipe.reading, **changed_options(request.reading))
    find = partial(resolve, options=reading, context=context, hold_out=False, download=False)
    try:
        found = _resolve(sources, request.mix or shares_of(loaded.run), find)
    except Cancelled:
        raise
    except ToktuiError as error:
        raise ToktuiError(
            f"Cannot read {loaded.label}'s text. {error.cause}", _GIVE_DATA
        ) from error
    if not all(corpus.rereadable for corpus, _ in found):
        raise piped
    return found


def _resolve(
    sources: Sequence[str], mix: Sequence[float], find: Callable[[Sequence[str]], Corpus]
) -> list[tuple[Corpus, float]]:
    """Return each distinct source's corpus and its weight in the mix, or 0 if there is no mix."""
    _check_mix(mix, sources)
    shares: dict[str, float] = defaultdict(float)
    for source, share in zip(sources, mix or [0.0] * len(sources), strict=True):
        shares[source] += share
    if len(shares) > _MOST_SOURCES and not mix:  # a shell has expanded a glob
        return [(find(list(shares)), 0.0)]
    return [(find([source]), share) for source, share in shares.items()]


def _check_mix(mix: Sequence[float], sources: Sequence[str]) -> None:
    if mix and len(mix) != len(sources):
        cause = f"has {plural(len(mix), 'share')} for {plural(len(sources), 'source')}."
        raise invalid("mix", cause, "Give one share for each source, as in 60,30,10.")
