"""The recipe's flags, declared once for `train` and `tune`."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from toktui.cli import options
from toktui.cli.options import count_option, option
from toktui.engine.recipe.keywords import RESOURCE_FIELDS, make_recipe, make_resources
from toktui.engine.recipe.recipe import Recipe, Resources
from toktui.engine.tokenizer.patterns import PATTERN_NAMES

Command = TypeVar("Command", bound=Callable[..., None])

_RECIPE, _BEYOND = "Recipe", "Mixing and extending"

OptionalSources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SOURCE...]",
        help="Files, folders, globs, datasets, or - for standard input. "
        "Default: the downloaded dataset, else sample.",
    ),
]


def _text(name: str, metavar: str, help: str, panel: str = _RECIPE) -> Any:
    return Annotated[str | None, option(name, help=help, metavar=metavar, panel=panel)]


def _count(*names: str, help: str, panel: str = _RECIPE) -> Any:
    return Annotated[int | None, count_option(*names, help=help, panel=panel)]


_FLAGS: dict[str, Any] = {
    "preset": _text("--preset", "NAME", "nanochat, tinystories, tkn or none. Flags override it."),
    "vocab_size": _count(
        "--vocab-size", "--vocab_size", "-v", help="All ids, with the specials. Default: 65536."
    ),
    "pattern": _text(
        "--pattern",
        "PATTERN",
        f"How text splits into words: {', '.join(PATTERN_NAMES)} or regex:EXPR. Default: nanochat.",
    ),
    "alphabet": _text("--alphabet", "KIND", "Start from bytes (the default) or chars."),
    "special": Annotated[
        list[str] | None,
        option(
            "--special", help="Add a special token. Repeatable.", metavar="TOKEN", panel=_RECIPE
        ),
    ],
    "no_specials": Annotated[
        bool, option("--no-specials", help="Drop the preset's special tokens.", panel=_RECIPE)
    ],
    "min_frequency": _count("--min-frequency", help="Merge no pair seen fewer than N times."),
    "max_token_bytes": _count("--max-token-bytes", help="Make no token longer than N bytes."),
    "mix": _text("--mix", "SHARES", "Each source's share of the bytes, as 60,30,10.", _BEYOND),
    "extend": _text("--extend", "TOKENIZER", "Keep its ids, and add tokens after them.", _BEYOND),
    "superword_from": _count(
        "--superword-from", help="After N tokens, merge across spaces too.", panel=_BEYOND
    ),
    "max_chars": options.MaxChars,
    "doc_cap": options.DocCap,
    "max_docs": options.MaxDocs,
    "sample_mb": options.SampleMb,
    "input_format": options.InputFormat,
    "text_column": options.TextColumn,
    "text_separator": options.TextSeparator,
    "on_error": options.OnError,
    "validation": _text(
        "--validation", "SOURCE", "Held-out text. Default: a folder's last shard.", options.READING
    ),
    "threads": options.Threads,
    "max_memory": options.MaxMemory,
    "offline": options.Offline,
}
_DEFAULTS = {"no_specials": False, "offline": False, "threads": 0}


def with_recipe_flags(command: Command) -> Command:
    """Show Typer the flags above in place of a command's `**flags`."""
    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    shared = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=annotation
        )
        for name, annotation in _FLAGS.items()
    ]
    last = [each.replace(kind=each.KEYWORD_ONLY) for each in own if each.name in RESOURCE_FIELDS]
    first = [each for each in own if each.name not in RESOURCE_FIELDS]
    vars(command)["__signature__"] = signature.replace(parameters=[*first, *shared, *last])
    command.__annotations__.update(_FLAGS)
    return command


def read_flags(sources: list[str] | None, **flags: Any) -> tuple[Recipe, Resources]:
    resources = {name: flags.pop(name) for name in RESOURCE_FIELDS if name in flags}
    return make_recipe(sources or (), **flags), make_resources(**resources)
