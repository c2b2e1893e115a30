"""`toktui.compare`, `toktui.evaluate` and `toktui.audit`."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from toktui.engine import comparing, evaluation
from toktui.engine.api.arguments import Tokenizer, as_sources, as_tokenizer, as_tokenizers
from toktui.engine.api.following import follow
from toktui.engine.audit import Audit, AuditRequest
from toktui.engine.base.errors import UsageError
from toktui.engine.comparing import CompareRequest, Leaderboard
from toktui.engine.evaluation import EvaluateRequest, Evaluation
from toktui.engine.recipe.keywords import make_resources
from toktui.engine.recipe.options import refuse_unknown
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.runs.paths import LATEST
from toktui.engine.workflows import audit as auditing


def compare(
    tokenizers: Tokenizer | Iterable[Tokenizer] | None = None,
    *,
    threads: int = 0,
    offline: bool = False,
    max_memory: int | str | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Leaderboard:
    """Rank tokenizers on the same text. Without `tokenizers`, the recent runs are ranked.

    The keywords are the flags of `toktui compare`.
    """
    refuse_unknown(options, CompareRequest, ReadOptions)
    given = [] if tokenizers is None else as_tokenizers(tokenizers)
    if tokenizers is not None and not given:
        raise UsageError("The list of tokenizers is empty.", "Give at least one.", "tokenizers")
    options |= {"threads": threads, "offline": offline, "max_memory": max_memory}
    request = CompareRequest.of(given, _with_sources(options, "data"))
    return follow(request.resources.job(partial(comparing.compare, request)), progress)


def evaluate(
    tokenizers: Tokenizer | Iterable[Tokenizer] = LATEST,
    *,
    offline: bool = False,
    max_memory: int | str | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Evaluation:
    """Compare one tokenizer or several with baselines. The keywords are `toktui eval`'s flags."""
    refuse_unknown(options, EvaluateRequest, ReadOptions)
    if options.get("against") is not None:
        options["against"] = as_tokenizers(options["against"])
    request = EvaluateRequest.of(as_tokenizers(tokenizers), _with_sources(options, "file", "data"))
    resources = make_resources(offline=offline, max_memory=max_memory)
    return follow(resources.job(partial(evaluation.evaluate, request)), progress)


def audit(
    tokenizer: Tokenizer = LATEST,
    *,
    threads: int = 0,
    offline: bool = False,
    max_memory: int | str | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Audit:
    """Find the tokens that a corpus hardly uses, or uses in only a few documents.

    The keywords are the flags of `toktui audit`. `token` takes the texts or ids of tokens to trace.
    """
    refuse_unknown(options, AuditRequest, ReadOptions, Limits)
    options |= {"threads": threads, "offline": offline, "max_memory": max_memory}
    request = AuditRequest.of(as_tokenizer(tokenizer), _with_sources(options, "data"))
    return follow(request.resources.job(partial(auditing.audit, request)), progress)


def _with_sources(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Check that these keywords hold paths, and not the text itself."""
    return options | {name: as_sources(options[name], name) for name in names if options.get(name)}
