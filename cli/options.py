"""Arguments and flags that only the command line has, as types for commands' parameters."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from toktui.engine.base.errors import UsageError
from toktui.engine.base.units import parse_count

Value = TypeVar("Value")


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

OptionalSources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SOURCE...]",
        help="Files, folders, globs, datasets, or - for standard input. "
        "Default: the downloaded dataset, else sample.",
    ),
]
Json = Annotated[bool, option("--json", help="Write JSON Lines to standard output.")]
RecipeFile = Annotated[
    str | None,
    option(
        "--recipe",
        help="Take the sources and options from a TOML file. Flags override it.",
        metavar="FILE",
    ),
]
Force = Annotated[bool, option("--force", help="Replace output that exists already.")]
