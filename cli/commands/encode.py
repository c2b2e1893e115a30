"""`toktui encode`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.options import option
from toktui.cli.output import Printer
from toktui.engine import encoding
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_bytes, format_count, format_duration, listed, plural
from toktui.engine.encoding import (
    Delimiter,
    DelimiterPair,
    Encoded,
    EncodeDetail,
    EncodeOptions,
    EncodeRequest,
    TokenCount,
    count_tokens,
)
from toktui.engine.recipe.options import build
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loaded import LoadOptions


@with_flags(LoadOptions, EncodeOptions, Limits, ReadOptions, Resources)
def encode(
    tokenizer: options.TokenizerArgument,
    sources: options.SourcesArgument,
    out: Annotated[
        Path | None,
        option(
            "--out",
            help="A .npy or .bin file, a .ds for nanotron, or with --chat a .parquet.",
            metavar="FILE",
        ),
    ] = None,
    count: Annotated[
        bool, option("--count", help="Write nothing, and only count the tokens.")
    ] = False,
    resume: options.Resume = False,
    force: options.Force = False,
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Turn a corpus into one flat run of token ids, with a manifest beside it.

      toktui encode latest corpus/ --out tokens.npy
      toktui encode gpt2 corpus/ --out train.bin --index megatron
      toktui encode gpt2 corpus/ --out train.bin --holdout 1%
      toktui encode gpt2 corpus/ --count
      toktui encode latest chats.jsonl --chat --out sft.parquet

    The files get their names only when all of them are complete.
    """
    request = EncodeRequest(
        tokenizer=tokenizer,
        sources=sources,
        out=out,
        options=build(EncodeOptions, flags),
        reading=build(ReadOptions, flags),
        limits=build(Limits, flags),
        resources=build(Resources, flags),
        pattern=flags["pattern"],
        force=force,
        resume=resume and not count,
    )
    output, job = Printer(json), request.resources.job
    if count:
        counted = output.follow(job(partial(count_tokens, request), "Counting tokens"), describe)
        output.result(counted, lambda: _show_count(output, counted))
    else:
        encoded = output.follow(job(partial(encoding.encode, request), "Encoding"), describe)
        output.result(encoded, lambda: show_encoded(output, encoded))


def describe(progress: Progress) -> str:
    detail = progress.detail(EncodeDetail)
    if not (detail and detail.tokens):
        return ""
    return f"{format_count(detail.tokens)} tokens, {plural(detail.documents, 'document')}"


def show_encoded(output: Printer, encoded: Encoded) -> None:
    if encoded.chat:
        _show_chat(output, encoded)
        return
    header = {"npy": "", "bin": ", no header", "llmc": ", llm.c header"}[encoded.container]
    output.summary(
        f"Encoded {plural(encoded.documents, 'document')} in {format_duration(encoded.seconds)}",
        [
            ("Text", _text(encoded)),
            ("Tokens", f"{encoded.tokens:,} as {encoded.dtype}{header}"),
            ("Delimiter", _delimiter(encoded.delimiter)),
            *_files(encoded),
            ("Index", _index(encoded)),
            ("Manifest", str(encoded.manifest)),
            ("Held out", _held_out(encoded.held_out)),
        ],
    )


def _show_chat(output: Printer, result: Encoded | TokenCount) -> None:
    from toktui.cli.chat_view import chat_rows, show_example

    assert result.chat
    verb, tokens, files = "Counted", f"{result.tokens:,}", []
    if isinstance(result, Encoded):
        verb, files = "Encoded", _files(result)
        if result.container != "parquet":
            tokens += f" as {result.dtype}"
            files.append(("Beside it", _index(result)))
        files.append(("Manifest", str(result.manifest)))
    output.summary(
        f"{verb} {plural(result.documents, 'conversation')} in {format_duration(result.seconds)}",
        [
            ("Tokens", tokens),
            *chat_rows(result.chat, result.tokens),
            *files,
            ("Held out", _held_out(result.held_out)),
        ],
    )
    show_example(result.chat)


def _show_count(output: Printer, counted: TokenCount) -> None:
    if counted.chat:
        _show_chat(output, counted)
        return
    output.summary(
        f"Counted {plural(counted.tokens, 'token')} in {format_duration(counted.seconds)}",
        [
            ("Text", _text(counted)),
            ("Documents", f"{counted.documents:,}"),
            (
                "Delimiter",
                _delimiter(counted.delimiter) + (", counted" if counted.delimiter else ""),
            ),
            ("Held out", _held_out(counted.held_out)),
        ],
    )


def _text(result: Encoded | TokenCount) -> str:
    density = f", {result.text_bytes / result.tokens:.2f} bytes per token" if result.tokens else ""
    return format_bytes(result.text_bytes) + density


def _held_out(result: Encoded | TokenCount | None) -> str:
    if result is None:
        return "nothing"
    unit = "conversation" if result.chat else "document"
    amount = f"{plural(result.documents, unit)}, {plural(result.tokens, 'token')}"
    if result.chat and (dropped := result.chat.too_long + result.chat.skipped):
        amount += f" ({dropped:,} more dropped)"
    if isinstance(result, TokenCount):
        return amount
    first, last = result.files[0].path, result.files[-1].path
    return f"{amount}, in {first}" + ("" if first == last else f" to {last.name}")


def _index(encoded: Encoded) -> str:
    beside = [path.name for path in encoded.paths(encoded.files[0])[1:]]
    names = listed(beside) if beside else ""
    more = ", and so for each shard" if len(encoded.files) > 1 else ""
    return names and f"{names}{more}"


def _delimiter(delimiter: Delimiter | None) -> str:
    if delimiter is None:
        return "none"
    if isinstance(delimiter, DelimiterPair):
        start, end = f"{delimiter.token} (id {delimiter.id})", delimiter.end_token
        return f"{start} before each document, {end} (id {delimiter.end_id}) after it"
    in_place = delimiter.position == "separator"
    place = "where the text has it" if in_place else f"{delimiter.position} each document"
    return f"{delimiter.token} (id {delimiter.id}) {place}"


def _files(encoded: Encoded) -> list[tuple[str, str]]:
    first, last = encoded.files[0], encoded.files[-1]
    if first is last:
        return [("File", str(first.path))]
    rest = "" if last.tokens == first.tokens else f"; the last has the remaining {last.tokens:,}"
    size = (
        f"about {format_count(first.tokens)} tokens"
        if encoded.index or encoded.chat
        else plural(first.tokens, "token")
    )
    return [
        ("Shards", f"{len(encoded.files):,} of {size}{rest}"),
        ("Files", f"{first.path} to {last.path.name}"),
    ]
