"""A command's flags, made from the options that the engine declares."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, TypeVar

from toktui.cli.options import option
from toktui.engine.recipe.keywords import OPTIONS
from toktui.engine.recipe.kinds import SWITCH
from toktui.engine.recipe.options import Option, options_of

Command = TypeVar("Command", bound=Callable[..., None])


def with_flags(*chosen: type | str, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """A decorator that adds flags to a command, which takes them as `**flags`.

    Each argument is a dataclass of options, or the name of one training option.

    The command gets each flag's text as it was typed, or None if the flag was not given.
    `recipe.options.build` parses those texts.
    """
    declared: dict[str, Option] = {}
    for each in chosen:
        declared |= {each: OPTIONS[each]} if isinstance(each, str) else options_of(each)
    annotations = {name: _flag(each) for name, each in declared.items() if name not in without}

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
            for name, flag in annotations.items()
        ]
        vars(command)["__signature__"] = signature.replace(parameters=[*own, *added])
        command.__annotations__.update(annotations)
        return command

    return decorate


def _flag(declared: Option) -> Any:
    flag = option(
        f"{declared.flag}/{declared.no_flag}" if declared.negatable else declared.flag,
        *declared.aliases,
        help=_help(declared),
        metavar=declared.metavar,
        panel=declared.group,
    )
    if declared.kind is SWITCH:
        return Annotated[bool | None, flag]
    return Annotated[list[str] | None if declared.kind.repeatable else str | None, flag]


def _help(declared: Option) -> str:
    default = declared.unset or declared.default
    sentences = [
        declared.help,
        f"One of {', '.join(declared.choices)}." if declared.choices else "",
        "Repeatable." if declared.kind.repeatable else "",
        f"Default: {default}." if default else "",
    ]
    return " ".join(filter(None, sentences))
