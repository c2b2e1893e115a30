"""Runs one function as a Typer command, with errors and help in toktui's style."""

import inspect
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import typer
from typer.core import TyperCommand

from toktui.cli.output import Printer
from toktui.cli.terminal import paint, say, wrap
from toktui.engine.base.errors import UsageError

_TERM_WIDTH = 26
_WIDEST_PAGE = 100


def invoke(function: Callable[..., None], arguments: Sequence[str]) -> int:
    name = f"toktui {function.__name__}"
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(cls=_Command, context_settings={"help_option_names": ["--help", "-h"]})(function)
    command = typer.main.get_command(app)
    try:
        with command.make_context(name, list(arguments)) as context:
            command.invoke(context)
    except typer.Exit as request:
        return request.exit_code
    except Exception as error:
        # Click's own error classes live in a different module from one Typer to the next.
        if not hasattr(error, "format_message"):
            raise
        raise UsageError(error.format_message(), f"See `{name} --help`.") from error
    return 0


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Warn if a flag with one value is given twice, since Click silently keeps the last."""
        given, _, in_order = self.make_parser(ctx).parse_args(list(args))
        for flag, times in Counter(in_order).items():
            if times > 1 and not (flag.multiple or getattr(flag, "is_flag", False)):
                Printer(json="json" in given).warn(
                    f"{flag.opts[0]} was given {times} times. Only the last counts: "
                    f"{given[str(flag.name)]}."
                )
        return super().parse_args(ctx, args)

    def get_help(self, ctx: Any) -> str:
        say("\n".join(self._help_lines(ctx)))
        return ""

    def _help_lines(self, context: Any) -> Iterator[str]:
        width = min(shutil.get_terminal_size().columns, _WIDEST_PAGE) - 1
        arguments = [each for each in self.params if each.param_type_name == "argument"]
        usage = " ".join([context.command_path, *map(_usage, arguments), "[OPTIONS]"])
        yield f"{paint('Usage:', 'bold')} {usage}"
        for paragraph in inspect.cleandoc(self.help or "").split("\n\n"):
            yield ""
            lines = paragraph.split("\n") if paragraph[:1] == " " else wrap(paragraph, width - 2)
            yield from (f"  {line}" for line in lines)
        for heading, records in self._sections(context).items():
            yield f"\n{paint(f'{heading}:', 'bold')}"
            for term, meaning in records:
                yield from _definition(term, meaning, width)

    def _sections(self, context: Any) -> dict[str, list[tuple[str, str]]]:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.params:
            if not (record := parameter.get_help_record(context)):
                continue
            term, meaning = record
            if parameter.param_type_name == "argument":
                heading, term = "Arguments", _name(parameter)
                meaning = meaning.removesuffix("[required]")
            else:
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
            sections.setdefault(heading, []).append((term, meaning))
        return sections


def _name(argument: Any) -> str:
    return str(argument.metavar or argument.name).upper().strip("[].")


def _usage(argument: Any) -> str:
    term = _name(argument) + ("..." if argument.nargs == -1 else "")
    return term if argument.required else f"[{term}]"


def _definition(term: str, meaning: str, width: int) -> Iterator[str]:
    margin = " " * (_TERM_WIDTH + 4)
    first, *rest = wrap(meaning, width - len(margin)) or [""]
    if len(term) > _TERM_WIDTH:
        yield f"  {paint(term, 'cyan')}"
        yield margin + first
    else:
        yield f"  {paint(term.ljust(_TERM_WIDTH), 'cyan')}  {first}"
    yield from (margin + line for line in rest)
