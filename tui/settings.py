"""The choices that the app remembers."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from toktui.engine.base.files import home, write_file
from toktui.engine.base.records import RecordFormat

_FORMAT = RecordFormat(newest=1, remedy="Choose a theme again.")


@dataclass(frozen=True)
class Settings:
    theme: str = "dark"
    braille: bool = True

    @staticmethod
    def path() -> Path:
        return home() / "app.json"

    @classmethod
    def load(cls) -> Self:
        if not cls.path().is_file():
            return cls()
        with _FORMAT.reading(cls.path()) as record:
            return cls(str(record["theme"]), bool(record["braille"]))

    def save(self) -> None:
        write_file(self.path(), _FORMAT.dumps(asdict(self)), force=True)
