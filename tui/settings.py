"""The choices that the app remembers."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.files import home, write_file

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Settings:
    theme: str = "dark"
    braille: bool = True

    @staticmethod
    def path() -> Path:
        return home() / "app.json"

    @classmethod
    def load(cls) -> Self:
        try:
            stored = json.loads(cls.path().read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except (OSError, ValueError):
            stored = None
        match stored:
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise ToktuiError(f"{cls.path()} is from a newer toktui.", "Upgrade to use it.")
            case {"theme": str(theme), "braille": bool(braille)}:
                return cls(theme, braille)
        raise ToktuiError(f"Cannot read the settings in {cls.path()}.", "Choose a theme again.")

    def save(self) -> None:
        stored = {"format_version": FORMAT_VERSION, **asdict(self)}
        write_file(self.path(), json.dumps(stored, indent=2).encode() + b"\n", force=True)
