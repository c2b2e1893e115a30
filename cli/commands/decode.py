"""`toktui decode`."""

import codecs
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.output import Printer
from toktui.engine.base.context import Context
from toktui.engine.base.display import visible
from toktui.engine.base.files import user_path
from toktui.engine.base.outputs import check_standard_output
from toktui.engine.encoding import decode_files
from toktui.engine.runs.loaded import LoadOptions
from toktui.engine.runs.loading import load_tokenizer


@with_flags(LoadOptions, "offline")
def decode(
    tokenizer: options.TokenizerArgument,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="A file of ids; for all shards, their manifest or --out name."
        ),
    ],
    dtype: Annotated[
        Literal["uint16", "uint32"] | None,
        options.option(
            "--dtype",
            help="uint16 or uint32, for a .bin with neither header nor manifest. "
            "Default: the smaller that fits the tokenizer.",
            metavar="TYPE",
        ),
    ] = None,
    **flags: Any,
) -> None:
    """Turn token ids back into text, on standard output.

    Special tokens appear as their text. A file or a pipe gets the exact bytes; a terminal gets
    control characters spelled out.
    """
    output = Printer()
    context = Context(offline=bool(flags["offline"]))
    loaded = load_tokenizer(tokenizer, context, pattern=flags["pattern"], decode_only=True)
    output.notices(loaded.notices)
    check_standard_output(filter(None, [loaded.path]))
    chunks = decode_files(
        loaded.vocabulary, user_path(file), output.warn, dtype, check_reads=check_standard_output
    )
    if sys.stdout.isatty():
        _show(chunks)
        return
    for chunk in chunks:
        rest = memoryview(chunk)
        while rest:  # an unbuffered stream may take only a part
            rest = rest[sys.stdout.buffer.write(rest) :]


def _show(chunks: Iterable[bytes]) -> None:
    for text in codecs.iterdecode(chunks, "utf-8", "surrogateescape"):
        sys.stdout.write("\t".join(visible(part, multiline=True) for part in text.split("\t")))
    sys.stdout.write("\n")
