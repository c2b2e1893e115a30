"""`toktui.evaluate` and `toktui.audit`."""

from collections.abc import Iterable
from typing import Any

from toktui.engine.api.arguments import Sources, Tokenizer, as_sources, as_tokenizer, as_tokenizers
from toktui.engine.api.following import follow
from toktui.engine.audit import Audit, AuditJob
from toktui.engine.evaluation import DEFAULT_BASELINES, Evaluation, EvaluationJob
from toktui.engine.recipe.options import build, read_options, refuse_unknown
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.recipe.resources import Resources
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
        skip_missing=against is DEFAULT_BASELINES,
        **read_options(Limits, {"sample_mb": sample_mb}),
    )
    return follow(job, progress)


def audit(
    tokenizer: Tokenizer = LATEST,
    *,
    data: Sources = (),
    token: str | int | Iterable[str | int] = (),
    pattern: str | None = None,
    threads: int = 0,
    offline: bool = False,
    progress: bool | None = None,
    **options: Any,
) -> Audit:
    """Find a vocabulary's suspect tokens, as `toktui audit` does. `token` takes texts or ids."""
    refuse_unknown(options, ReadOptions, Limits)
    job = AuditJob(
        as_tokenizer(tokenizer),
        as_sources(data, "data"),
        list(token) if isinstance(token, Iterable) and not isinstance(token, str) else [token],
        build(Resources, {"threads": threads, "offline": offline}),
        reading=build(ReadOptions, options),
        limits=build(Limits, options),
        pattern=pattern,
    )
    return follow(job, progress)
