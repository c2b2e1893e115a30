"""Turns users' text, paths and the engine's messages into content that is safe to draw.

None of it is ever parsed as markup.
"""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from textual.content import Content

from toktui.engine.base.context import Notice
from toktui.engine.base.display import visible
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.base.units import format_count
from toktui.engine.hub import HUB_PREFIX
from toktui.engine.recipe.keywords import OPTIONS, with_options
from toktui.engine.recipe.options import changed_options
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.recipe.selection import Selection
from toktui.engine.runs.run import RunSummary
from toktui.tui.option_text import spell

# The control in the app that stands for each of these flags. Other flags are rows of Train's form.
_KEYS_FOR_FLAGS = {
    "--text-column": "“Text column” (t on Data)",
    "--mix": "“Mix” (m on Train)",
    "--model": "“Base model” (m on Export)",
    "--against": "“Models” (b)",
    "--data": "“Add a text” (a on Evaluate, d on Audit)",
}
# Tips that are removed from messages, because the app has no control for their flags.
_COMMAND_LINE_TIPS = re.compile(r" \(see --equal-size\)|: --parallel takes real translations")
_COMMAND_OR_FLAG = re.compile(
    r"`[^`]*`|toktui \w+ .*|(?<!\S)(?:([Pp]ass) )?(--[a-z][a-z-]*)(?=[\s,.;:)]|$)"
)


def line(text: str, style: str = "") -> Content:
    return Content.styled(visible(text), style)


def paragraphs(text: str, style: str = "") -> Content:
    """Text that is safe to draw on several lines. A tab becomes spaces."""
    return Content.styled(visible(text.replace("\r\n", "\n").expandtabs(4), multiline=True), style)


def token(data: bytes, style: str = "") -> Content:
    """A token's bytes as visible text.

    A leading combining mark is put on a dotted circle, or it would join whatever is drawn before
    it.
    """
    text = visible(data, whitespace=True)
    is_mark = text and unicodedata.category(text[0]).startswith("M")
    return Content.styled(f"◌{text}" if is_mark else text, style)


def muted(text: str) -> Content:
    return line(text, "$muted")


def key(name: str) -> Content:
    return Content.styled(name, "bold $primary")


def counted(count: int, noun: str) -> str:
    return f"{format_count(count)} {noun}{'s' * (count != 1)}"


def facts(*pairs: tuple[str, Content | str]) -> Content:
    """Labels and values in two columns."""
    width = max(len(label) for label, _ in pairs) + 2
    return Content("\n").join(
        muted(label.ljust(width)) + (line(value) if isinstance(value, str) else value)
        for label, value in pairs
    )


def next_step(*steps: tuple[str, str]) -> Content:
    """Lay out a line for each step: the key to press, and what that key does."""
    width = max(len(name) for name, _ in steps) + 2
    return Content("\n").join(key(name.ljust(width)) + line(effect) for name, effect in steps)


def notices(found: Iterable[Notice]) -> list[Content]:
    return [
        warning(each.text) if each.level == "warning" else muted(in_app_terms(each.text))
        for each in found
    ]


def with_run_names(found: Iterable[Notice], runs: Iterable[RunSummary]) -> list[Notice]:
    """Replace each run's path in the notices by its name. The engine knows only the path."""
    named = list(found)
    for run in runs:
        path, name = f"{run.path} ", f"{run.name} "
        named = [replace(each, text=each.text.replace(path, name)) for each in named]
    return named


def warning(text: str) -> Content:
    return paragraphs(f"! {in_app_terms(text)}", "$warning")


def in_app_terms(message: str) -> str:
    """Replace each flag in the engine's message by the key or the form's row that does the same."""

    def reworded(match: re.Match[str]) -> str:
        verb, name = match[1], match[2] or ""
        option = OPTIONS.get(name.removeprefix("--").replace("-", "_"))
        term = _KEYS_FOR_FLAGS.get(name) or (option and f"“{option.label}”")
        return {"Pass": "Set ", "pass": "set "}.get(verb, "") + term if term else match[0]

    return _COMMAND_OR_FLAG.sub(reworded, _COMMAND_LINE_TIPS.sub("", message))


def short_path(path: str | os.PathLike[str]) -> str:
    """The path from the working folder or from home, where it lies under one."""
    whole = Path(path)
    if whole != Path.cwd() and whole.is_relative_to(Path.cwd()):
        return str(whole.relative_to(Path.cwd()))
    if whole.is_relative_to(Path.home()):
        return str("~" / whole.relative_to(Path.home()))
    return str(path)


def recipe_of(run: RunSummary) -> Recipe:
    """A trained run's recipe with short paths, to fill the form with."""
    assert run.training_recipe
    return with_short_paths(run.training_recipe)


def with_short_paths(recipe: Selection) -> Selection:
    """Shorten the absolute paths that a run stores, where they lie under the working folder."""
    bases = {name: getattr(recipe, name, None) for name in ("extend", "like")}
    return replace(
        recipe,
        **dict[str, Any]({name: short_source(base) for name, base in bases.items() if base}),
        sources=tuple(map(short_source, recipe.sources)),
        validation=tuple(map(short_source, recipe.validation)),
    )


def short_source(source: str) -> str:
    """A source's path from the working folder, unless that would look like `-`, `~` or `hf:`."""
    relative = source.removeprefix(f"{Path.cwd()}{os.sep}")
    return source if relative == "-" or relative.startswith(("~", HUB_PREFIX)) else relative


def repeat_command(run: RunSummary) -> list[str]:
    return replace(run, recipe=with_short_paths(run.recipe)).command_words()


def describe_remedy(recipe: Recipe, remedy: Mapping[str, Any]) -> str:
    """The options that a warning's suggested fix would change, as in `Pattern multilingual`."""
    try:
        changes = changed_options(with_options(recipe, **remedy), recipe)
    except ToktuiError:  # the remedy is invalid; its error is shown if the user applies it
        return ", ".join(OPTIONS[name].label if name in OPTIONS else name for name in remedy)
    rows = ((OPTIONS[name], value) for name, value in changes.items() if value)
    return ", ".join(f"{option.label} {spell(option, value)}" for option, value in rows)


def explain(error: BaseException) -> str:
    if isinstance(error, ToktuiError):
        return in_app_terms(str(error))
    return f"{type(error).__name__}: {error}. This is a bug in toktui; please report it."


def failure(error: BaseException) -> Content:
    if isinstance(error, Cancelled):
        return line("Cancelled.", "$warning")
    return paragraphs(f"✗ {explain(error)}", "$error")
