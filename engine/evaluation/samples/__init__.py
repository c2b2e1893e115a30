"""The texts that every evaluation uses. All are model-written, and the news in them is invented."""

import tomllib
from importlib.resources import files

_NAMES = ("news", "korean", "code", "math", "science")


def samples() -> dict[str, str]:
    """A few kB of text by kind, for the five kinds that nanochat's evaluation uses."""
    return {name: _read(f"{name}.txt") for name in _NAMES}


def passages() -> dict[str, str]:
    """One short passage in several translations, by language. English comes first."""
    return tomllib.loads(_read("languages.toml"))


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
