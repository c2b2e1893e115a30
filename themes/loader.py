"""Reads theme files. A user's file needs only the colours that differ from dark or light."""

import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import msgspec
from textual.color import Color, ColorParseError
from textual.theme import Theme

FORMAT_VERSION = 1
SERIES_COLORS = 4
TOKEN_COLORS = 5

_BUILT_IN = ("dark", "light", "high-contrast", "terminal")
_LISTS = {"series": ("series", SERIES_COLORS), "tokens": ("token", TOKEN_COLORS)}

# Textual's own widgets take their colours from these variables.
_TEXTUAL_VARIABLES = {
    "background": ("scrollbar-background", "scrollbar-corner-color"),
    "foreground": ("text", "block-cursor-foreground"),
    "muted": ("text-muted", "text-disabled", "scrollbar-hover"),
    "line": ("border-blurred", "scrollbar"),
    "selection": ("block-cursor-background", "block-cursor-blurred-background"),
    "primary": ("border", "scrollbar-active", "input-selection-background"),
    "on-primary": ("input-selection-foreground",),
}


@dataclass(frozen=True)
class _ThemeFile:
    format_version: int = FORMAT_VERSION
    dark: bool = True
    colors: dict[str, str | list[str]] = field(default_factory=dict)


def load_themes(user_folder: Path) -> tuple[dict[str, Theme], list[str]]:
    """The themes by name, and a warning for each of the user's files that could not be used."""
    built_in = {name: _read(Path(__file__).with_name(f"{name}.toml")) for name in _BUILT_IN}
    themes = {name: _build(name, file.dark, file.colors) for name, file in built_in.items()}
    warnings = []
    for path in sorted(user_folder.glob("*.toml")):
        try:
            file = _read(path)
            base = built_in["dark" if file.dark else "light"].colors
            _refuse_unknown(file.colors, list(base))
            themes[_name_of(path)] = _build(_name_of(path), file.dark, base | file.colors)
        except (OSError, ValueError, msgspec.ValidationError) as error:
            warnings.append(f"The theme {path} was left out: {error}.")
    return themes, warnings


def _name_of(path: Path) -> str:
    """A theme's name, which is its file's name in the characters that Textual allows in a class."""
    return "".join(char if char.isascii() and char.isalnum() else "-" for char in path.stem)


def _read(path: Path) -> _ThemeFile:
    table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if table.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(f"this toktui reads format_version {FORMAT_VERSION} only, so upgrade it")
    _refuse_unknown(table, [each.name for each in fields(_ThemeFile)])
    return msgspec.convert(table, _ThemeFile)


def _refuse_unknown(table: dict[str, Any], known: list[str]) -> None:
    """People write these files by hand, so a misspelt key is answered with the right ones."""
    if unknown := sorted(table.keys() - known):
        raise ValueError(f"{unknown[0]!r} is not one of {', '.join(known)}")


def _build(name: str, dark: bool, entries: dict[str, Any]) -> Theme:
    colors = {key: _color(key, value) for key, value in entries.items() if key not in _LISTS}
    for key, (prefix, count) in _LISTS.items():
        values = entries[key]
        if not isinstance(values, list) or len(values) < 2:
            raise ValueError(f"{key!r} must list two colours or more")
        colors |= {f"{prefix}-{i}": _color(key, values[i % len(values)]) for i in range(count)}
    ansi = colors["background"].startswith("ansi_")
    aliases = {alias: colors[key] for key, names in _TEXTUAL_VARIABLES.items() for alias in names}
    if ansi:
        aliases |= {"ansi-background": "ansi_default", "ansi-foreground": "ansi_default"}
    if colors["muted"] == "ansi_default":
        colors["muted"] = "dim"  # a style for text; stylesheets use the colour, $text-muted
    return Theme(
        name=name,
        dark=dark,
        ansi=ansi,
        primary=colors["primary"],
        accent=colors["accent"],
        success=colors["success"],
        warning=colors["warning"],
        error=colors["error"],
        foreground=colors["foreground"],
        background=colors["background"],
        surface=colors["surface"],
        panel=colors["surface"],
        variables=colors | aliases,
    )


def _color(key: str, value: object) -> str:
    try:
        return Color.parse(str(value)).hex
    except ColorParseError:
        raise ValueError(f"{key} = {value!r} is not a colour such as '#6cc4dc'") from None
