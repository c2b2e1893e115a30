"""One figure for each run in a list: bytes per token on its own held-out text."""

from toktui.engine.base.context import Context
from toktui.engine.evaluation.texts import RunTexts
from toktui.engine.runs.run import Run
from toktui.engine.runs.scoring import Scorer
from toktui.rustbpe import _core


def held_out_bytes_per_token(run: Run, context: Context) -> float | None:
    """Score the held-out texts that `eval` shows. None if none is unseen, or can be encoded."""
    texts = RunTexts(run, context.muted()).read()
    batch = _core.Batch.from_strings(
        [text.content for text in texts if text.kind == "held-out" and not text.seen_by]
    )
    try:
        score = Scorer(run.vocabulary, context.stop).score(batch)
    except _core.TextError:
        return None
    return score.bytes_per_token if score.text_bytes and not score.unknown else None
