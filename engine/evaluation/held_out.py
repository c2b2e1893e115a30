"""One figure for each run in a list: bytes per token on its own held-out text."""

from toktui.engine.base.context import Context
from toktui.engine.evaluation.texts import RunTexts
from toktui.engine.runs.run import Run
from toktui.rustbpe import _core

_CACHE_BYTES = 8 << 20


def held_out_bytes_per_token(run: Run, context: Context) -> float | None:
    """On `eval`'s unseen held-out rows. None if there are none, or the run cannot encode them."""
    texts = RunTexts(run, context.muted()).read(training=False)
    batch = _core.Batch.from_strings([text.content for text in texts if not text.seen_by])
    if not batch.text_bytes:
        return None
    encoder = _core.CorpusEncoder(run.vocabulary.encoder, cache_bytes=_CACHE_BYTES)
    try:
        return batch.text_bytes / max(sum(encoder.histogram(batch, context.stop)), 1)
    except _core.TextError:
        return None
