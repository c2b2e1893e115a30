"""Arguments and flags that only the command line has, as types for commands' parameters."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(*names: str, help: str, metavar: str = "", panel: str = "") -> Any:
    """A `typer.Option`, listed in the help under the heading `panel`."""
    return typer.Option(*names, help=help, metavar=metavar or None, rich_help_panel=panel or None)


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
RunName = Annotated[str | None, option("--name", help="The run's name.", metavar="NAME")]
RunFolder = Annotated[
    Path | None, option("--out", "-o", help="Save the run in this folder.", metavar="DIR")
]
Resume = Annotated[
    bool, option("--resume", help="Go on from the last checkpoint of a stopped run.")
]
Force = Annotated[bool, option("--force", help="Replace output that exists already.")]
