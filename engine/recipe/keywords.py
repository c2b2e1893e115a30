"""Recipes from flags, form fields or Python keywords, and back to a command line."""

import os
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from toktui.engine.base.errors import UsageError
from toktui.engine.base.units import parse_count, parse_megabytes, parse_size
from toktui.engine.recipe.checks import check_choice, flag, invalid
from toktui.engine.recipe.presets import IMPLIED_PRESETS, PRESETS
from toktui.engine.recipe.recipe import RECIPE_FIELDS, Recipe, Resources

Value = TypeVar("Value")
Source = str | os.PathLike[str]

RESOURCE_FIELDS = tuple(vars(Resources()))


def make_recipe(sources: Source | Iterable[Source] = (), **options: Any) -> Recipe:
    """Apply options, as values or as typed (`"500M"`), to their preset. None means not given."""
    given = {name: _read(name, value) for name, value in options.items() if value is not None}
    names: tuple[str, ...] = _read("sources", sources)
    preset = given.pop("preset", None) or _implied_preset(names)
    if preset is not None:
        check_choice("preset", preset, tuple(PRESETS))
    return Recipe(sources=names, preset=preset, **{**PRESETS[preset or "none"].options, **given})


def make_resources(
    *,
    threads: int | str | None = None,
    max_memory: int | str | None = None,
    ray: str | None = None,
    offline: bool = False,
) -> Resources:
    return Resources(
        threads=_convert("threads", threads or 0, _count),
        max_memory=_convert("max_memory", max_memory or 0, _size),
        ray=ray,
        offline=offline,
    )


def preset_defaults(preset: str | None) -> Recipe:
    return Recipe(preset=preset, **PRESETS[preset or "none"].options)


def changed_options(recipe: Recipe) -> dict[str, Any]:
    """The fewest keywords that make this recipe again from its sources."""
    defaults = vars(preset_defaults(recipe.preset))
    defaults = {**defaults, "preset": _implied_preset(recipe.sources), "sources": recipe.sources}
    return {name: value for name, value in vars(recipe).items() if value != defaults[name]}


def command_words(recipe: Recipe, command: str = "train") -> list[str]:
    """The headless command that does the same."""
    words = ["toktui", command, *(_as_argument(source) for source in recipe.sources)]
    for name, value in changed_options(recipe).items():
        words += _flag_words(name, value)
    return [*words, "--headless"] if command == "train" else words


def command_line(recipe: Recipe, command: str = "train") -> str:
    return shlex.join(command_words(recipe, command))


def default_source() -> str:
    """The dataset that was downloaded last, else `sample`."""
    from toktui.engine.hub.datasets import downloaded

    dataset = downloaded()
    return dataset.name if dataset else "sample"


def _implied_preset(sources: tuple[str, ...]) -> str | None:
    """The preset that all of the sources ask for. A path wins over a dataset's name."""
    sources = sources or (default_source(),)
    if all(name in IMPLIED_PRESETS and not Path(name).exists() for name in sources):
        return IMPLIED_PRESETS[sources[0]]
    return None


def _as_argument(source: str) -> str:
    return f"./{source}" if source.startswith("-") and source != "-" else source


def _flag_words(name: str, value: Any) -> list[str]:
    if name == "special":
        return [word for token in value for word in (flag(name), token)]
    if name == "mix":
        return [flag(name), ",".join(f"{share:.12g}" for share in value)]
    if value is True:
        return [flag(name)]
    return [flag(name), f"{value:.15g}" if isinstance(value, float) else str(value)]


def _read(name: str, value: Any) -> Any:
    if name not in RECIPE_FIELDS:
        remedy = f"The options are {', '.join(RECIPE_FIELDS[1:] + RESOURCE_FIELDS)}."
        raise UsageError(f"There is no option {name!r}.", remedy, name)
    return _convert(name, value, _READERS.get(name, _text))


def _convert(name: str, value: Any, reader: Callable[[Any], Value]) -> Value:
    try:
        return reader(value)
    except UsageError as error:
        raise UsageError(f"{flag(name)}: {error.cause}", error.remedy, name) from None
    except (TypeError, ValueError, OverflowError):
        remedy = _EXPECTED.get(reader, "Give a string.")
        if name == "sources":
            raise UsageError(f"{value!r:.60} is not a source.", "Give paths.", name) from None
        raise invalid(name, f"cannot be {value!r:.60}.", remedy) from None


def _text(value: Any) -> str:
    text = os.fspath(value)
    if not isinstance(text, str):
        raise TypeError
    return text


def _texts(value: Any) -> tuple[str, ...]:
    return (_text(value),) if isinstance(value, str | os.PathLike) else tuple(map(_text, value))


def _count(value: Any) -> int:
    if isinstance(value, str):
        return parse_count(value)
    if isinstance(value, bool) or value != int(value):
        raise ValueError
    return int(value)


def _size(value: Any) -> int:
    return parse_size(value) if isinstance(value, str) else _count(value)


def _megabytes(value: Any) -> float:
    return parse_megabytes(value) if isinstance(value, str) else float(value)


def _shares(value: Any) -> tuple[float, ...]:
    if isinstance(value, str):
        value = [part.strip().removesuffix("%") for part in value.split(",")]
    return tuple(map(float, value))


_READERS: dict[str, Callable[[Any], Any]] = {
    "sources": _texts,
    "special": _texts,
    "no_specials": bool,
    "vocab_size": _count,
    "max_chars": _count,
    "doc_cap": _count,
    "max_docs": _count,
    "min_frequency": _count,
    "max_token_bytes": _count,
    "superword_from": _count,
    "sample_mb": _megabytes,
    "mix": _shares,
}

_EXPECTED: dict[Callable[[Any], Any], str] = {
    _count: "Give a whole number.",
    _size: "Give a size such as 8GB.",
    _megabytes: "Give a number of megabytes, such as 500 or 0.5.",
    _shares: "Give one share for each source, as in 60,30,10.",
}
