"""Which columns of a table hold the text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import DEFAULT_COLUMN

KeyPath: TypeAlias = tuple[str, ...]
"""A column's name, then the names of the fields that lead to the text within it."""

MESSAGE_KEYS = "content", "value", "text"
"""Where an object in a list keeps its text, best first. The core's JSON reader has the same."""
_CHAT_COLUMNS = "messages", "conversations"
_COLUMNS_NAMED = 20
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...] = ()
    texts: tuple[KeyPath, ...] = ()  # all that can be read as text when it is named
    plain: tuple[KeyPath, ...] = ()  # of those, the columns of strings
    nested: tuple[KeyPath, ...] = ()  # of those, the lists and the fields within columns
    weigh: Callable[[KeyPath], int] = lambda _: 0  # how much text the first rows have there

    @property
    def choices(self) -> tuple[str, ...]:
        """What --text-column can be."""
        return tuple(map(dotted, self.texts))

    def named(self, wanted: str) -> KeyPath | None:
        """The column or field called `wanted`, be it in another letter case or padded."""
        paths = [(name,) for name in self.names] + list(self.texts)
        exact = (path for path in paths if dotted(path) == wanted)
        alike = (path for path in paths if _folded(dotted(path)) == _folded(wanted))
        return next(exact, None) or next(alike, None)

    def stated(self, wanted: Sequence[str]) -> list[KeyPath] | None:
        """The text columns, if the options or a chat's usual name leave no doubt."""
        paths = [self.named(name) for name in wanted]
        if paths == [None] and _is_default(wanted):
            chats = (self.named(name) for name in _CHAT_COLUMNS)
            paths = [next((path for path in chats if path in self.nested), None)]
        found = [path for path in paths if path and path in self.texts]
        return found if len(found) == len(paths) else None

    def find(self, wanted: Sequence[str]) -> list[KeyPath] | None:
        """Failing that, the only column of strings, unless it seems a mere label of nested text."""
        if paths := self.stated(wanted):
            return paths
        if not _is_default(wanted) or self.named(DEFAULT_COLUMN) or len(self.plain) != 1:
            return None
        rival = max(map(self.weigh, self.nested), default=0)
        return None if rival and rival >= self.weigh(self.plain[0]) else list(self.plain)

    def choose(self, wanted: Sequence[str], file: str) -> list[KeyPath]:
        paths = self.find(wanted)
        if paths is None:
            absent = (name for name in wanted if self.named(name) not in self.texts)
            raise self._missing(next(absent), file)
        for name in (path[0] for path in paths if self.names.count(path[0]) > 1):
            raise ToktuiError(f"{file} has several columns called {name!r}.", "Rename one.")
        return paths

    def _missing(self, wanted: str, file: str) -> ToktuiError:
        if self.named(wanted) is None:
            problem = f"{file} has no column {wanted!r}."
        else:
            problem = f"Column {wanted!r} of {file} does not hold strings."
        names = list(dict.fromkeys(self.names + self.choices))
        shown = [repr(name[:_LONGEST_NAME]) for name in names[:_COLUMNS_NAMED]]
        shown += ["..."] * (len(names) > _COLUMNS_NAMED)
        cause = f"{problem} Its columns: {', '.join(shown) or 'none'}."
        if self.texts:
            return ToktuiError(cause, "Choose one with --text-column.")
        return ToktuiError(cause, "None holds strings: put each document's text in one that does.")


def dotted(path: KeyPath) -> str:
    return ".".join(path)


def _is_default(wanted: Sequence[str]) -> bool:
    return tuple(wanted) == (DEFAULT_COLUMN,)


def _folded(name: str) -> str:
    return name.strip().casefold()
