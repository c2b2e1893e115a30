"""`toktui.encode_corpus`."""

from functools import partial
from typing import Any, Literal, overload

from toktui.engine.api.arguments import Sources, Tokenizer, as_tokenizer, required_sources
from toktui.engine.api.following import follow
from toktui.engine.base.errors import UsageError
from toktui.engine.base.files import StrPath, user_path
from toktui.engine.encoding import (
    Encoded,
    EncodeOptions,
    EncodeRequest,
    TokenCount,
    count_tokens,
    encode,
)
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
    progress: bool | None = None,
    **options: Any,
) -> Encoded | TokenCount:
    """Write a corpus's token ids to `out`, or only `count` them, as `toktui encode` does."""
    refuse_unknown(options, EncodeOptions, ReadOptions, Limits, Resources)
    request = EncodeRequest(
        tokenizer=as_tokenizer(tokenizer),
        sources=required_sources(sources),
        out=None if out is None else user_path(out),
        options=build(EncodeOptions, options),
        reading=build(ReadOptions, options),
        limits=build(Limits, options),
        resources=build(Resources, options),
        pattern=pattern,
        force=force,
        resume=resume and not count,
    )
    if count:
        return follow(request.resources.job(partial(count_tokens, request)), progress)
    if out is None:
        raise UsageError("There is nowhere to write the ids.", "Give out=, or count=True.", "out")
    return follow(request.resources.job(partial(encode, request)), progress)
