"""The choices that the app remembers."""

from dataclasses import dataclass
from pathlib import Path

from toktui.engine.base.files import home, write_file
from toktui.engine.base.records import StoredFormat
from toktui.engine.evaluation.request import DEFAULT_BASELINES

_LISTS = ("models", "baselines", "sources")


@dataclass(frozen=True)
class Settings:
    theme: str = "dark"
    braille: bool = True
    models: tuple[str, ...] = ()
    """The tokenizers that the user has added, each named so that it is found from any folder."""
    baselines: tuple[str, ...] = DEFAULT_BASELINES
    """What Evaluate and Inspect compare a run with."""
    sources: tuple[str, ...] = ()
    """The files and folders that the user has added on Data, by their absolute paths."""

    def __post_init__(self) -> None:
        if "" in (*self.models, *self.baselines, *self.sources):
            raise ValueError("a name is empty")

    @staticmethod
    def path() -> Path:
        return home() / "app.json"

    @classmethod
    def load(cls) -> "Settings":
        return _FORMAT.read(cls.path()) if cls.path().is_file() else cls()

    def save(self) -> None:
        """Write the settings. A list at its default is left out, so that a new default applies."""
        untouched = [name for name in _LISTS if getattr(self, name) == getattr(Settings, name)]
        write_file(self.path(), _FORMAT.dumps(self, without=untouched), force=True)


_FORMAT = StoredFormat(record=Settings, version=1, remedy="Choose a theme again.")
