"""One figure for each run in a list: bytes per token on its own held-out text."""

from toktui.engine.base.context import Context
from toktui.engine.evaluation.texts import RunTexts
from toktui.engine.runs.run import Run
from toktui.engine.sources import ReadOptions
from toktui.rustbpe import _core

_CACHE_BYTES = 8 << 20

_TextKey = tuple[tuple[str, ...], tuple[str, ...], float, ReadOptions]


class HeldOutScorer:
    """Scores on the text of `eval`'s held-out rows. Neighbouring runs often share that text."""

    def __init__(self) -> None:
        self._last: tuple[_TextKey, _core.Batch] | None = None

    def bytes_per_token(self, run: Run, context: Context) -> float | None:
        """None if the run has no held-out text, or cannot encode all of it."""
        batch = self._text_of(run, context)
        if not batch.text_bytes:
            return None
        encoder = _core.CorpusEncoder(run.vocabulary.encoder, cache_bytes=_CACHE_BYTES)
        try:
            return batch.text_bytes / max(sum(encoder.histogram(batch, context.stop)), 1)
        except _core.TextError:
            return None

    def _text_of(self, run: Run, context: Context) -> _core.Batch:
        recipe = run.recipe
        key = (recipe.sources, recipe.validation, recipe.holdout, recipe.reading)
        if self._last is None or self._last[0] != key:
            texts = RunTexts(run, context.muted()).read()
            held_out = [text.content for text in texts if text.kind == "held-out"]
            self._last = key, _core.Batch.from_strings(held_out)
        return self._last[1]
