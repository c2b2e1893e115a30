"""For the Train screen: how good a run is, and a sentence on which to show its merges.

Both functions are slow, so call them on a thread.
"""

from collections.abc import Sequence
from contextlib import suppress

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.evaluation import EvaluateRequest, evaluate
from toktui.engine.evaluation.headline import advice_on_unseen_text, headline
from toktui.engine.recipe.reading import ReadOptions
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import Run
from toktui.engine.sources import preview
from toktui.engine.training.replay import choose_sentence

_ANY_SENTENCE = "The tokenizer learns which letters belong together."


def verdict(run: Run, baselines: Sequence[str], context: Context) -> list[str]:
    """Evaluate a run against the baselines, and return the first sentence of the summary.

    If the run has no held-out text, the advice about that follows.
    """
    request = EvaluateRequest(
        tokenizers=[Loaded.from_run(run)], against=baselines, skip_missing=True
    )
    found = evaluate(request, context)
    first, *others = headline(found, found.subjects[0].name) or [""]
    advice = advice_on_unseen_text(found.subjects[0])
    return [first, *(sentence for sentence in others if sentence == advice)]


def sentence_of(source: str, reading: ReadOptions, context: Context) -> str:
    """A sentence from the source, or a built-in one if that cannot be read just now."""
    with suppress(ToktuiError):
        if sentence := choose_sentence(preview([source], reading, context).documents):
            return sentence
    context.check()
    return _ANY_SENTENCE
