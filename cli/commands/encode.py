"""`toktui encode`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from toktui.cli import options
from toktui.cli.events import plain
from toktui.cli.flags import with_flags
from toktui.cli.options import count_option, option
from toktui.cli.output import Output
from toktui.engine.base.units import format_bytes, format_count, format_duration, plural
from toktui.engine.encoding import Delimiter, Encoded, EncodeJob, EncodeOptions, EncodeProgress
from toktui.engine.recipe.options import build
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.recipe.resources import Resources

_DOCUMENTS = "Documents"


@with_flags(Limits, ReadOptions, Resources, without={"max_memory"})
def encode(
    tokenizer: options.TokenizerArgument,
    sources: options.SourcesArgument,
    out: Annotated[Path, option("--out", help="A .npy or .bin file.", metavar="FILE")],
    dtype: Annotated[
        Literal["uint16", "uint32"] | None,
        option("--dtype", help="uint16 or uint32. Default: the smaller that fits.", metavar="TYPE"),
    ] = None,
    header: Annotated[
        Literal["none", "llmc"],
        option("--header", help="For a .bin: none (nanoGPT) or llmc (llm.c).", metavar="KIND"),
    ] = "none",
    shard_tokens: Annotated[
        int | None,
        count_option("--shard-tokens", help="Split the output into files of N tokens, as 100M."),
    ] = None,
    resume: Annotated[
        bool, option("--resume", help="Go on from the last finished part of a stopped run.")
    ] = False,
    pattern: options.RankPattern = None,
    force: options.Force = False,
    json: options.Json = False,
    delimiter: Annotated[
        str | None,
        option(
            "--delimiter",
            help="The special token that marks documents, or none. Default: the text separator "
            "where it stands, if it is a special token; else bos.",
            metavar="TOKEN",
            panel=_DOCUMENTS,
        ),
    ] = None,
    delimiter_position: Annotated[
        Literal["before", "after"] | None,
        option(
            "--delimiter-position",
            help="before each document (llm.c) or after it (nanoGPT).",
            metavar="SIDE",
            panel=_DOCUMENTS,
        ),
    ] = None,
    **flags: Any,
) -> None:
    """Turn a corpus into one flat run of token ids, with a manifest beside it.

      toktui encode latest corpus/ --out tokens.npy
      toktui encode gpt2 corpus/ --out train.bin --shard-tokens 100M

    The files get their names only when all of them are complete.
    """
    resources = build(Resources, flags)
    job = EncodeJob(
        tokenizer,
        sources,
        out,
        EncodeOptions(
            dtype=dtype,
            header=header,
            shard_tokens=shard_tokens or 0,
            delimiter=delimiter,
            delimiter_position=delimiter_position,
        ),
        reading=build(ReadOptions, flags),
        limits=build(Limits, flags),
        pattern=pattern,
        threads=resources.threads,
        ray=resources.ray,
        offline=resources.offline,
        force=force,
        resume=resume,
    )
    output = Output(json)
    encoded = output.follow(job, describe)
    output.result(encoded_json(encoded), lambda: show_encoded(output, encoded))


def describe(progress: EncodeProgress) -> str:
    if not progress.tokens:
        return ""
    return f"{format_count(progress.tokens)} tokens, {plural(progress.documents, 'document')}"


def encoded_json(encoded: Encoded) -> dict[str, Any]:
    return dict(plain(encoded))


def show_encoded(output: Output, encoded: Encoded) -> None:
    density = f", {encoded.text_bytes / encoded.tokens:.2f} bytes a token" if encoded.tokens else ""
    header = {"npy": "", "bin": ", no header", "llmc": ", llm.c header"}[encoded.container]
    output.summary(
        f"Encoded {plural(encoded.documents, 'document')} in {format_duration(encoded.seconds)}",
        [
            ("Text", f"{format_bytes(encoded.text_bytes)}{density}"),
            ("Tokens", f"{encoded.tokens:,} as {encoded.dtype}{header}"),
            ("Delimiter", _delimiter(encoded.delimiter)),
            *_files(encoded),
            ("Manifest", str(encoded.manifest)),
        ],
    )


def _delimiter(delimiter: Delimiter | None) -> str:
    if delimiter is None:
        return "none"
    in_place = delimiter.position == "separator"
    place = "where the text has it" if in_place else f"{delimiter.position} each document"
    return f"{delimiter.token} (id {delimiter.id}) {place}"


def _files(encoded: Encoded) -> list[tuple[str, str]]:
    first, last = encoded.files[0], encoded.files[-1]
    if first is last:
        return [("File", str(first.path))]
    rest = "" if last.tokens == first.tokens else f"; the last has the remaining {last.tokens:,}"
    return [
        ("Shards", f"{len(encoded.files):,} of {plural(first.tokens, 'token')}{rest}"),
        ("Files", f"{first.path} to {last.path.name}"),
    ]
