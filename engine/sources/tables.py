"""Which column of a table holds the text."""

from dataclasses import dataclass

from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import DEFAULT_COLUMN

_COLUMNS_NAMED = 20
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...] = ()
    strings: tuple[str, ...] = ()  # those of the names that may hold text
    unlikely: tuple[str, ...] = ()  # those of the strings that are read only when named

    def named(self, wanted: str) -> str | None:
        """The column called `wanted`, be it in another letter case or padded."""
        if wanted in self.names:
            return wanted
        return next((name for name in self.names if _folded(name) == _folded(wanted)), None)

    def find(self, wanted: str) -> str | None:
        if (name := self.named(wanted)) is not None:
            return name if name in self.strings else None
        likely = [name for name in self.strings if name not in self.unlikely]
        return likely[0] if wanted == DEFAULT_COLUMN and len(likely) == 1 else None

    def choose(self, wanted: str, file: str) -> str:
        column = self.find(wanted)
        if column is None:
            raise self._missing(wanted, file)
        if self.names.count(column) > 1:
            raise ToktuiError(f"{file} has several columns called {column!r}.", "Rename one.")
        return column

    def _missing(self, wanted: str, file: str) -> ToktuiError:
        if self.named(wanted) is None:
            problem = f"{file} has no column {wanted!r}."
        else:
            problem = f"Column {wanted!r} of {file} does not hold strings."
        shown = [repr(name[:_LONGEST_NAME]) for name in self.names[:_COLUMNS_NAMED]]
        shown += ["..."] * (len(self.names) > _COLUMNS_NAMED)
        cause = f"{problem} Its columns: {', '.join(shown) or 'none'}."
        if self.strings:
            return ToktuiError(cause, "Choose one with --text-column.")
        return ToktuiError(cause, "None holds strings: put each document's text in one that does.")


def _folded(name: str) -> str:
    return name.strip().casefold()
