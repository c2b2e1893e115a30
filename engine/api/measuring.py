"""`toktui.evaluate`."""

from collections.abc import Iterable
from typing import Any

from toktui.engine.api.arguments import Sources, Tokenizer, as_sources, as_tokenizers
from toktui.engine.api.following import follow
from toktui.engine.evaluation import DEFAULT_BASELINES, Evaluation, EvaluationJob
from toktui.engine.recipe.options import build, read_options, refuse_unknown
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.runs.folders import LATEST


def evaluate(
    tokenizers: Tokenizer | Iterable[Tokenizer] = LATEST,
    *,
    against: Tokenizer | Iterable[Tokenizer] = DEFAULT_BASELINES,
    data: Sources = (),
    file: Sources = (),
    sample_mb: float | str | None = None,
    pattern: str | None = None,
    offline: bool = False,
    progress: bool | None = None,
    **reading: Any,
) -> Evaluation:
    """Compare one tokenizer or several with baselines, as `toktui eval` does."""
    refuse_unknown(reading, ReadOptions)
    job = EvaluationJob(
        as_tokenizers(tokenizers),
        as_tokenizers(against),
        as_sources(file, "file"),
        as_sources(data, "data"),
        offline,
        reading=build(ReadOptions, reading),
        pattern=pattern,
        **read_options(Limits, {"sample_mb": sample_mb}),
    )
    return follow(job, progress)
