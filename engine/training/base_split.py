"""How a training splits text into words when `--extend` or `--like` names a base tokenizer.

It keeps the base's split, which only `--join-marks` may change.
"""

from itertools import takewhile

from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_MARKED_WORD = "कि"  # a letter and a vowel sign


def with_recipes_split(base: Vocabulary, recipe: Recipe) -> Vocabulary:
    """Apply `--join-marks` to the base. Raises for other options that would change its split."""
    name, keeper = recipe.base, "an extension" if recipe.extend else "--like"
    if recipe.superword_from and base.model.alphabet != "bytes":
        cause = f"works on bytes only, and {name} is made of characters."
        raise invalid("superword_from", cause, "Leave it out.")
    is_for_counting = recipe.like is not None and base.stages.steps == ()
    if recipe.pattern is not None and recipe.regex != base.pattern and not is_for_counting:
        raise invalid(
            "pattern", f"differs from that of {name}, which {keeper} keeps.", "Leave it out."
        )
    if recipe.digits and recipe.pattern is None:
        raise invalid("digits", f"would change the split of {name}, which {keeper} keeps.")
    if recipe.normalize not in (None, base.stages.normalization):
        raise invalid("normalize", f"would change the ids of {name}, which {keeper} keeps.")
    if not recipe.join_marks:
        return base
    if (joined := with_marks_joined(base)) is None:
        raise invalid("join_marks", f"cannot change the split of {name}.", "Leave it out.")
    return joined


def cuts_at_marks(vocabulary: Vocabulary) -> bool:
    """Whether the split cuts words at combining marks."""
    try:
        return len(vocabulary.splitter.split(_MARKED_WORD)) > 1
    except _core.TextError:  # a regex for a tokenizer of characters need not match all text
        return False


def with_marks_joined(vocabulary: Vocabulary) -> Vocabulary | None:
    """The tokenizer with combining marks kept inside words, or None if that cannot be done.

    Its regexes must match letters by their Unicode category, L. A tokenizer that adds a space
    before the text cannot be changed, as a `tokenizer.json` has that only with GPT-2's own split.
    """
    if not cuts_at_marks(vocabulary):
        return vocabulary
    stages = vocabulary.stages
    if stages.prefix_space != "never":
        return None
    if stages.steps is None:
        joined = vocabulary.with_stages(pattern=_core.joining_marks(stages.pattern))
    else:
        on_text = takewhile(lambda step: step.kind != "bytes", stages.steps)
        changed = [step._replace(regex=_core.joining_marks(step.regex)) for step in on_text]
        joined = vocabulary.with_stages(steps=(*changed, *stages.steps[len(changed) :]))
    return None if cuts_at_marks(joined) else joined
