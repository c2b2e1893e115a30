"""Warnings about a training that succeeded, each with the options that would remove its cause."""

import math
from collections.abc import Iterator, Sequence

from toktui.engine.base.context import Notice
from toktui.engine.base.units import format_bytes
from toktui.engine.counting.counts import Counts
from toktui.engine.counting.inputs import Input
from toktui.engine.counting.mixture import Weights
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.training import like
from toktui.engine.training.base_split import cuts_at_marks, with_marks_joined
from toktui.engine.training.forbidding import unmatchable
from toktui.engine.training.marks import rich_in_marks
from toktui.engine.training.merging import Merged
from toktui.engine.training.plan import Plan

_RARE_OCCURRENCES = 3
_NOTABLE_SCALE = 2
_LONG_TOKEN_BYTES = 128


def about_text(plan: Plan, counts: Counts) -> Iterator[Notice]:
    if plan.recipe.like:
        yield from like.notices(plan.start, plan.recipe)
    counts_documents = plan.recipe.like and like.has_no_words(plan.start, plan.recipe)
    cure = _cure_for_marks(plan)
    rows = zip(counts.inputs, counts.counters[0], counts.giant_words, strict=True)
    for source, counter, giant_word in rows:
        if giant_word and not counts_documents:
            size, place = giant_word
            text = (
                f"One word is {format_bytes(size)} long ({place}), and may fill the vocabulary "
                "with long tokens. --doc-cap or --max-token-bytes would prevent that."
            )
            yield Notice("warning", text, {"max_token_bytes": _LONG_TOKEN_BYTES})
        if cure is None:
            continue
        letters = "letters that --word-cap counts" if plan.recipe.word_cap else "letters"
        for name, share in rich_in_marks(source.corpus, counter):
            text = (
                f"{share:.0%} of the {letters} in {name} are combining marks, and the "
                f"pattern cuts words at each one. {cure[0]} keeps those words whole."
            )
            yield Notice("warning", text, cure[1])


def about_merges(plan: Plan, merged: Merged) -> Iterator[Notice]:
    for text in unmatchable(plan.recipe.forbid, merged.vocabulary):
        yield Notice("warning", text)
    if plan.recipe.ascii_tokens is None and not merged.ascii_tokens:
        yield _about_ascii(plan.recipe)
    yield from _about_size(plan, merged.vocabulary.size)
    yield from _about_mixture(merged.counts.inputs, merged.weights, merged.frequencies)


def _about_size(plan: Plan, size: int) -> Iterator[Notice]:
    recipe = plan.recipe
    if size >= recipe.vocab_size:
        return
    remedies, options = ["Give it more text"], {}
    flag = "--vocab-size or --add" if recipe.extend else "--vocab-size"
    if recipe.min_frequency > Recipe.min_frequency:  # any lower would merge pairs seen once
        remedies.append(f"a --min-frequency of {Recipe.min_frequency}")
        options["min_frequency"] = Recipe.min_frequency
    if recipe.max_token_bytes:
        remedies.append("a higher --max-token-bytes")
    text = (
        f"The text is too small for this size. It ran out of pairs to merge: the vocabulary has "
        f"{size:,} tokens, not {recipe.vocab_size:,}. {', '.join(remedies)} or a smaller {flag}."
    )
    yield Notice("warning", text, options or {"vocab_size": size, "add": 0})


def _about_mixture(
    inputs: Sequence[Input], weights: Weights, frequencies: Sequence[int]
) -> Iterator[Notice]:
    for index, (source, scale) in enumerate(zip(inputs, weights.scales, strict=True)):
        enough = math.ceil(frequencies[-1] / scale) if frequencies else 0
        if scale >= _NOTABLE_SCALE and 0 < enough <= _RARE_OCCURRENCES:
            text = (
                f"{source.name} is scaled {scale:,.0f} times, so a string that it has only "
                "a few times can become a token. Add text to it, or lower its share."
            )
            safe_scale = max(frequencies[-1] / (2 * _RARE_OCCURRENCES), 1)
            mix = _with_share(weights.shares, index, weights.shares[index] * safe_scale / scale)
            yield Notice("warning", text, {"mix": mix})


def _with_share(shares: Sequence[float], index: int, share: float) -> list[float]:
    """Percentages in which source `index` has `share`, and the others keep their proportions."""
    growth = (1 - share) / sum(each for i, each in enumerate(shares) if i != index)
    exact = (share if i == index else each * growth for i, each in enumerate(shares))
    return [float(f"{100 * each:.3g}") for each in exact]


def _cure_for_marks(plan: Plan) -> tuple[str, dict[str, object]] | None:
    """The option that keeps combining marks inside words, as a flag and as a recipe's value.

    Returns None if the pattern does not cut at marks, or if no option would help.
    """
    split = plan.splits[0]
    if not cuts_at_marks(split):
        return None
    if not plan.recipe.base or plan.start.stages.steps == ():
        return "--pattern multilingual", {"pattern": "multilingual"}
    return ("--join-marks", {"join_marks": True}) if with_marks_joined(split) else None


def _about_ascii(recipe: Recipe) -> Notice:
    changes_it = recipe.superword_from or any(
        map(str.isascii, (*recipe.token, *recipe.added_token))
    )
    text = (
        "Most of the letters are outside ASCII, so no token was learned that is all ASCII"
        f"{'' if changes_it else ', and ASCII text keeps its ids'}. --ascii-tokens allows them."
    )
    return Notice("note", text)
