"""The choices that the app remembers."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from toktui.engine.base.files import home, write_file
from toktui.engine.base.records import Record, RecordFormat
from toktui.engine.evaluation.request import DEFAULT_BASELINES

_FORMAT = RecordFormat(newest=1, remedy="Choose a theme again.")
_LISTS = ("models", "baselines")


@dataclass(frozen=True)
class Settings:
    theme: str = "dark"
    braille: bool = True
    models: tuple[str, ...] = ()
    """The tokenizers that the user has added, each named so that it is found from any folder."""
    baselines: tuple[str, ...] = DEFAULT_BASELINES
    """What Evaluate and Inspect compare a run with."""

    @staticmethod
    def path() -> Path:
        return home() / "app.json"

    @classmethod
    def load(cls) -> Self:
        if not cls.path().is_file():
            return cls()
        with _FORMAT.reading(cls.path()) as record:
            lists = {name: _names(record, name) for name in _LISTS if name in record}
            return cls(str(record["theme"]), bool(record["braille"]), **lists)

    def save(self) -> None:
        """A list that was never changed is left out, so that it follows the default."""
        untouched = [name for name in _LISTS if getattr(self, name) == getattr(Settings, name)]
        record = {name: value for name, value in asdict(self).items() if name not in untouched}
        write_file(self.path(), _FORMAT.dumps(record), force=True)


def _names(record: Record, field: str) -> tuple[str, ...]:
    names = record[field]
    if not isinstance(names, list) or not all(isinstance(name, str) and name for name in names):
        raise TypeError(field)
    return tuple(names)
