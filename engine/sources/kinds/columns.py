"""Which columns of a table hold the text, and how much text the other columns hold."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, TypeAlias

from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.reading import DEFAULT_COLUMN, ReadOptions
from toktui.engine.sources.kinds import conversations
from toktui.engine.sources.kinds.tasks import Schedule, amended
from toktui.engine.sources.report import Finding

KeyPath: TypeAlias = tuple[str, ...]
"""A column's name, then the names of the fields that lead to the text within it."""

Row: TypeAlias = dict[str, Any]

MANY_ROWS = 20
"""This many records of one shape are a table, whatever their file is called."""

AS_SOURCE_CODE = "To read it as source code, pass --input-format text."

_COLUMNS_NAMED = 20
_KEYS_NAMED = 5
_LONGEST_NAME = 40
_DEEPEST = 12
_LONGEST_SEARCHED = 1 << 18
_LEAST_UNREAD_FRACTION = 0.01
_PROSE = re.compile(r"[^\W\d]\W?\s+\W?[^\W\d]|[^\0-\x7f]")
"""Matches two words, or non-ASCII text, which may lack spaces. Ids, dates and URLs do not match."""
_BINARY = re.compile(r"[\0\udc80-\udcff]")
"""Matches a NUL or an invalid byte, which shows that a string holds an image or other binary."""


@dataclass(frozen=True)
class Columns:
    """What a table's header or schema and its first rows tell about its columns."""

    names: tuple[str, ...] = ()
    texts: tuple[KeyPath, ...] = ()
    """Each column or field that --text-column may name."""
    plain: tuple[KeyPath, ...] = ()
    """The columns of strings."""
    nested: tuple[KeyPath, ...] = ()
    """The lists of strings or messages, and the fields of strings within columns."""
    read_first_rows: Callable[[], Sequence[Row]] = tuple
    """Gives the first rows. It is called at most once, and only if the names are not enough."""

    @cached_property
    def first_rows(self) -> Sequence[Row]:
        return self.read_first_rows()

    @property
    def choices(self) -> tuple[str, ...]:
        """The names that --text-column accepts for this table."""
        return tuple(map(dotted, self.texts))

    def named(self, wanted: str) -> KeyPath | None:
        """The column or field called `wanted`, ignoring letter case and spaces around the name."""
        paths = [(name,) for name in self.names] + list(self.texts)
        exact = (path for path in paths if dotted(path) == wanted)
        alike = (path for path in paths if _folded(dotted(path)) == _folded(wanted))
        return next(exact, None) or next(alike, None)

    def by_name(self, wanted: Sequence[str]) -> list[KeyPath] | None:
        """The paths of the `wanted` columns, or None unless all of them exist and can hold text.

        Without --text-column, a column of conversations is taken if there is none called `text`.
        """
        paths = [self.named(name) for name in wanted]
        if paths == [None] and is_default(wanted):
            chats = filter(None, map(self.named, conversations.CONVERSATION_COLUMNS))
            paths = [next((p for p in chats if p in self.nested or self.holds_json(p)), None)]
        found = [path for path in paths if path and path in self.texts]
        return found if len(found) == len(paths) else None

    def find(self, wanted: Sequence[str]) -> list[KeyPath] | None:
        """Find the wanted columns by name or, without --text-column, the only column of strings.

        That column is passed over if a nested field holds as much text, as it is then likely an id.
        """
        if paths := self.by_name(wanted):
            return paths
        if not is_default(wanted) or self.named(DEFAULT_COLUMN) or len(self.plain) != 1:
            return None
        rival = max(map(self._chars_at, self.nested), default=0)
        return None if rival and rival >= self._chars_at(self.plain[0]) else list(self.plain)

    def choose(self, wanted: Sequence[str], file: str, other_remedy: str = "") -> list[KeyPath]:
        """Like `find`, but failure is an error that lists the columns."""
        paths = self.find(wanted)
        if paths is None:
            absent = (name for name in wanted if self.named(name) not in self.texts)
            error = self._missing(next(absent), file)
            raise ToktuiError(error.cause, f"{error.remedy} {other_remedy}".strip())
        for name in (path[0] for path in paths if self.names.count(path[0]) > 1):
            raise ToktuiError(f"{file} has several columns called {name!r}.", "Rename one.")
        return paths

    def holds_json(self, path: KeyPath) -> bool:
        """Whether a column holds each conversation as one string of JSON, as CSV has to."""
        name = _folded(dotted(path))
        if name == DEFAULT_COLUMN or path not in self.texts:
            return False
        cells = [cell for row in self.first_rows if (cell := _text_at(row, path))]
        found = [cell for cell in cells if conversations.is_json_conversation(cell)]
        if name in conversations.CONVERSATION_COLUMNS:
            return 2 * len(found) > len(cells)
        # Under another name, such as `content`, the cells might be the JSON files of a code corpus.
        has_speakers = any(re.search(r"""["'](?:role|from)["']\s*:""", cell) for cell in found)
        return has_speakers and len(found) == len(cells)

    def with_json_parsed(
        self, schedule: Schedule, paths: Sequence[KeyPath], options: ReadOptions
    ) -> Schedule:
        """Add a step that parses each cell, if a column in `paths` holds conversations as JSON."""
        if not any(map(self.holds_json, paths)):
            return schedule
        skip = options.on_error == "skip"
        parse = partial(conversations.with_conversations_parsed, skip_malformed=skip)
        return amended(schedule, parse)

    def findings(self, file: str, paths: Sequence[KeyPath], wanted: Sequence[str]) -> list[Finding]:
        """The notices about reading `paths`: that the column was guessed, or text is left out."""
        findings = []
        if _folded(chosen := dotted(paths[0])) != _folded(wanted[0]):
            findings.append(Finding("other_column", file, detail=_quoted(chosen)))
        is_all_read = set(self.plain) <= set(paths) and not self.nested
        if is_all_read and not any(map(self.holds_json, paths)):
            # This avoids reading the first rows of a Parquet file that has only one column.
            return findings
        if shares := self.unread_shares(lambda _row: paths):
            findings.append(Finding("unread_keys", file, detail=shares))
        return findings

    def unread_shares(
        self,
        paths_in: Callable[[Row], Sequence[KeyPath]],
        is_used: Callable[[KeyPath], bool] = lambda _path: False,
    ) -> str:
        """List the keys whose text is not read, each with its percentage of the first rows' text.

        `paths_in` gives the paths that are read from a row. `is_used` says whether a key's text is
        used in another way, so that it is not listed.
        """
        holds_json = cache(self.holds_json)
        unread: Counter[KeyPath] = Counter()
        read = 0
        for row in self.first_rows:
            paths = paths_in(row)
            for name in (path[0] for path in paths if len(path) == 1 and holds_json(path)):
                with suppress(ValueError, RecursionError):
                    row = row | {
                        name: conversations.parse_conversation(_text_at(row, (name,)) or "")
                    }
            document = "\n".join(_text_at(row, path) or "" for path in paths)
            read += len(document)
            for path, text in strings_in(row):
                is_prose = _PROSE.search(text, 0, 1000) and not _BINARY.search(text, 0, 1000)
                if is_prose and not (_is_read(text, path, document, paths) or is_used(path)):
                    unread[path] += len(text)
        total = read + unread.total()
        return ", ".join(
            f"{_quoted(dotted(path))} {chars / total:.0%}"
            for path, chars in unread.most_common(_KEYS_NAMED)
            if chars >= _LEAST_UNREAD_FRACTION * total
        )

    def _chars_at(self, path: KeyPath) -> int:
        return sum(len(_text_at(row, path) or "") for row in self.first_rows)

    def _missing(self, wanted: str, file: str) -> ToktuiError:
        if self.named(wanted) is None:
            problem = f"{file} has no column {wanted!r}."
        else:
            problem = f"Column {wanted!r} of {file} does not hold strings."
        names = list(dict.fromkeys(self.names + self.choices))
        shown = [*map(_quoted, names[:_COLUMNS_NAMED]), *["..."] * (len(names) > _COLUMNS_NAMED)]
        cause = f"{problem} Its columns: {', '.join(shown) or 'none'}."
        if self.named("prompt") and self.named("completion"):
            remedy = "Choose one with --text-column. For fine-tuning, pass --chat to encode."
            return ToktuiError(cause, remedy)
        if self.texts:
            return ToktuiError(cause, "Choose one with --text-column.")
        return ToktuiError(cause, "None holds strings: put each document's text in one that does.")


def strings_in(value: Any, path: KeyPath = (), depth: int = 0) -> Iterator[tuple[KeyPath, str]]:
    """Each string within a value, with the keys that lead to it."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict) and depth < _DEEPEST:
        for key, inner in value.items():
            yield from strings_in(inner, (*path, key), depth + 1)
    elif isinstance(value, list) and depth < _DEEPEST:
        for item in value:
            yield from strings_in(item, path, depth + 1)


def _text_at(row: Row, path: KeyPath) -> str | None:
    def follow(value: Any, keys: KeyPath) -> Any:
        if keys and isinstance(value, list):
            return [follow(item, keys) for item in value]
        if keys:
            return follow(value.get(keys[0]), keys[1:]) if isinstance(value, dict) else None
        return value

    try:
        return conversations.text_of(follow(row, path))
    except (TypeError, RecursionError):
        return None  # reading the row will name the fault


def _is_read(text: str, path: KeyPath, document: str, paths: Sequence[KeyPath]) -> bool:
    """Whether a string is in the document. A `prompt` that repeats a message counts as read."""
    is_inside = any(path[: len(chosen)] == chosen for chosen in paths)
    if len(document) > _LONGEST_SEARCHED or (is_inside and path[-1] in conversations.CALL_KEYS):
        return is_inside
    return text in document or json.dumps(text, ensure_ascii=False) in document


def dotted(path: KeyPath) -> str:
    return ".".join(path)


def is_default(wanted: Sequence[str]) -> bool:
    """Whether `wanted` is the default of --text-column."""
    return tuple(wanted) == (DEFAULT_COLUMN,)


def _folded(name: str) -> str:
    """A column's name without letter case, outer spaces or a leftover byte-order mark."""
    return name.removeprefix("\ufeff").strip().casefold()


def _quoted(name: str) -> str:
    return repr(name[:_LONGEST_NAME])
