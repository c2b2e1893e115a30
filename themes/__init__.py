"""The app's colour themes: TOML files, and their loader."""

from toktui.themes.loader import SERIES_COLORS, TOKEN_COLORS, load_themes

__all__ = ["SERIES_COLORS", "TOKEN_COLORS", "load_themes"]
