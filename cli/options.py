"""Flags that several commands share, as types for their parameters."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

import typer

from toktui.engine.base.errors import UsageError
from toktui.engine.base.units import parse_count, parse_megabytes, parse_size

Value = TypeVar("Value")

READING, LIMITS, RESOURCES = "Reading", "Limits", "Resources"


def parser(parse: Callable[[str], Value]) -> Callable[[str], Value]:
    """Adapt one of the engine's parsers, so that its errors name the flag."""

    def convert(text: str) -> Value:
        try:
            return parse(text)
        except UsageError as error:
            raise typer.BadParameter(str(error)) from error

    return convert


def option(*names: str, help: str, metavar: str = "", panel: str = "", **more: Any) -> Any:
    """A `typer.Option`, listed in the help under the heading `panel`."""
    return typer.Option(
        *names, help=help, metavar=metavar or None, rich_help_panel=panel or None, **more
    )


def count_option(*names: str, help: str, panel: str = "") -> Any:
    """A flag that takes a number such as `50_000`, `1e9` or `500M`."""
    return option(*names, help=help, metavar="N", panel=panel, parser=parser(parse_count))


def given(**flags: Any) -> dict[str, Any]:
    """The flags that were passed, so that the engine's defaults fill in the rest."""
    return {name: value for name, value in flags.items() if value is not None}


TokenizerArgument = Annotated[
    str,
    typer.Argument(
        metavar="TOKENIZER",
        help="A run's name, latest, a path, gpt2, gpt4, o200k or hf:OWNER/NAME.",
    ),
]
SourcesArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE", help="Files, folders, globs, datasets, or - for standard input."
    ),
]

RankPattern = Annotated[
    str | None,
    option(
        "--pattern",
        help="The split pattern of a TOKENIZER whose file stores none.",
        metavar="NAME",
    ),
]
Json = Annotated[bool, option("--json", help="Write JSON Lines to standard output.")]
Force = Annotated[bool, option("--force", help="Replace output that exists already.")]

Threads = Annotated[
    int, count_option("--threads", help="Threads to use; 0 is every core.", panel=RESOURCES)
]
MaxMemory = Annotated[
    int | None,
    option(
        "--max-memory",
        help="Stop with advice rather than use more, as 8GB. Default: most of what is free.",
        metavar="SIZE",
        panel=RESOURCES,
        parser=parser(parse_size),
    ),
]
Offline = Annotated[bool, option("--offline", help="Never use the network.", panel=RESOURCES)]

InputFormat = Annotated[
    str | None,
    option(
        "--input-format",
        help="text, parquet, jsonl, json, csv or tsv. Default: by name and first bytes.",
        metavar="KIND",
        panel=READING,
    ),
]
TextColumn = Annotated[
    str | None,
    option(
        "--text-column",
        help="The column with the text. Default: text, or the only string column.",
        metavar="NAME",
        panel=READING,
    ),
]
TextSeparator = Annotated[
    str | None,
    option(
        "--text-separator",
        help="What divides documents in plain text; empty for nothing. Default: <|endoftext|>.",
        metavar="TEXT",
        panel=READING,
    ),
]
OnError = Annotated[
    Literal["replace", "skip", "fail"] | None,
    option(
        "--on-error",
        help="What to do with invalid text: replace (the default), skip or fail.",
        metavar="ACTION",
        panel=READING,
    ),
]

MaxChars = Annotated[
    int | None,
    count_option(
        "--max-chars", "--max_chars", help="Stop after N characters; 0 is no limit.", panel=LIMITS
    ),
]
DocCap = Annotated[
    int | None,
    count_option(
        "--doc-cap", "--doc_cap", help="Crop each document to N characters.", panel=LIMITS
    ),
]
MaxDocs = Annotated[
    int | None, count_option("--max-docs", help="Stop after N documents.", panel=LIMITS)
]
SampleMb = Annotated[
    float | None,
    option(
        "--sample-mb",
        help="Read only the first MB million bytes.",
        metavar="MB",
        panel=LIMITS,
        parser=parser(parse_megabytes),
    ),
]
