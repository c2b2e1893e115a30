"""`toktui.encode_corpus`."""

from typing import Any, Literal, overload

from toktui.engine.api.arguments import Sources, StrPath, Tokenizer, as_tokenizer, required_sources
from toktui.engine.api.following import follow
from toktui.engine.base.errors import UsageError
from toktui.engine.base.files import user_path
from toktui.engine.encoding import Encoded, EncodeJob, EncodeOptions, TokenCount, TokenCountJob
from toktui.engine.recipe.options import build, refuse_unknown
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.recipe.resources import Resources


@overload
def encode_corpus(
    tokenizer: Tokenizer, sources: Sources, *, count: Literal[True], **options: Any
) -> TokenCount: ...
@overload
def encode_corpus(
    tokenizer: Tokenizer, sources: Sources, out: StrPath, **options: Any
) -> Encoded: ...
def encode_corpus(
    tokenizer: Tokenizer,
    sources: Sources,
    out: StrPath | None = None,
    *,
    count: bool = False,
    resume: bool = False,
    force: bool = False,
    pattern: str | None = None,
    threads: int = 0,
    ray: str | None = None,
    offline: bool = False,
    progress: bool | None = None,
    **options: Any,
) -> Encoded | TokenCount:
    """Write a corpus's token ids to `out`, or only `count` them, as `toktui encode` does."""
    refuse_unknown(options, EncodeOptions, ReadOptions, Limits)
    resources = build(Resources, {"threads": threads, "ray": ray, "offline": offline})
    chosen, names = as_tokenizer(tokenizer), required_sources(sources)
    path, layout = None if out is None else user_path(out), build(EncodeOptions, options)
    keywords: dict[str, Any] = {
        "reading": build(ReadOptions, options),
        "limits": build(Limits, options),
        "pattern": pattern,
        "threads": resources.threads,
        "ray": resources.ray,
        "offline": resources.offline,
    }
    if count:
        return follow(TokenCountJob(chosen, names, path, layout, **keywords), progress)
    if path is None:
        raise UsageError("There is nowhere to write the ids.", "Give out=, or count=True.", "out")
    job = EncodeJob(chosen, names, path, layout, force=force, resume=resume, **keywords)
    return follow(job, progress)
