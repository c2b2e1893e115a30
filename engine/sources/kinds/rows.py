"""Reading whole rows, for `encode --chat`: each document is the JSON of one conversation's row."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import listed
from toktui.engine.recipe.reading import DEFAULT_COLUMN, ReadOptions
from toktui.engine.sources.corpus import SourceFile
from toktui.engine.sources.files.places import Place
from toktui.engine.sources.kinds import conversations
from toktui.engine.sources.kinds.columns import Columns, KeyPath, Row
from toktui.engine.sources.kinds.kind import OpenedFile
from toktui.engine.sources.kinds.tasks import TaskResult
from toktui.engine.sources.report import Finding
from toktui.rustbpe import _core

ROWS_BATCH_BYTES = 1 << 20
"""The size of a batch of rows. It is small, since rows take several times as much in Python."""

MESSAGE_COLUMNS = (*conversations.CONVERSATION_COLUMNS, "conversation")
_PAIR = "prompt", "completion"
_BESIDE = "completion", "system", "system_prompt", "tools", "functions", "chat_template_kwargs"
_CONTEXT = "history", "documents"
"""Columns that hold part of a conversation, so `chat/conversations.py` reads or refuses them."""


@dataclass(frozen=True, kw_only=True)
class WholeRows(ReadOptions):
    """Options that make a reader give each whole row as JSON, in place of the row's text."""

    template: str = field(default="", repr=False)
    """The chat template's source. A message's key that it names is not reported as left out."""

    @property
    def other_columns(self) -> tuple[str, ...]:
        """The columns that are read beside a row's messages."""
        return _BESIDE if self.message_column else (*_BESIDE, *_CONTEXT)

    @property
    def message_column(self) -> str | None:
        """The column that --text-column names, if it names one."""
        return None if self.text_column == (DEFAULT_COLUMN,) else self.text_column[0]

    @property
    def layouts(self) -> list[tuple[str, ...]]:
        """Each set of columns that is enough for a conversation."""
        if self.message_column:
            return [self.text_column]
        return [*((name,) for name in MESSAGE_COLUMNS), _PAIR]

    def main_columns(self, columns: Columns | None) -> list[KeyPath]:
        """The columns of messages, or else the prompt and the completion, if a table has them."""
        if columns is None:
            return []
        if self.message_column:
            return list(filter(None, [columns.named(self.message_column)]))
        pair = list(filter(None, map(columns.named, _PAIR)))
        return [*filter(None, map(columns.named, MESSAGE_COLUMNS)), *pair * (len(pair) == 2)]


def columns_to_read(opened: OpenedFile, file: SourceFile, options: WholeRows) -> list[KeyPath]:
    if opened.kind in ("json", "jsonl"):
        return [()]  # each record may have other keys
    if not (columns := opened.columns):
        remedy = "Give JSON, CSV, Parquet or Arrow. If it is one of those, pass --input-format."
        raise ToktuiError(f"{file.name} is plain text, and --chat needs rows.", remedy)
    if not (found := options.main_columns(columns)):
        raise ToktuiError(
            f"{file.name} has no conversations. Its columns: {listed(columns.names)}.",
            'Name the column of messages with --text-column, or give "prompt" and "completion".',
        )
    return list(dict.fromkeys([*found, *filter(None, map(columns.named, options.other_columns))]))


def unread_keys(columns: Columns, file: SourceFile, options: WholeRows) -> list[Finding]:
    """Report the keys whose text is left out of the conversations, if there are any."""
    main = options.main_columns(columns)
    beside = list(filter(None, map(columns.named, options.other_columns)))
    pair = [path for path in main if path in map(columns.named, _PAIR)]
    keys_of_template = set(re.findall(r"\w+", options.template)) - set(conversations.MESSAGE_KEYS)

    def paths_in(row: Row) -> list[KeyPath]:
        lists = [path for path in main if path not in pair and row.get(path[0])]
        return [*(lists[:1] or pair), *beside]

    def is_used(path: KeyPath) -> bool:
        is_in_message = len(path) > 1 and path[:1] in main
        return path[:1] in beside or (is_in_message and path[-1] in keys_of_template)

    shares = columns.unread_shares(paths_in, is_used) if main else ""
    return [Finding("unread_in_rows", file.name, detail=shares)] if shares else []


def with_cells_joined(
    result: TaskResult,
    cells: Mapping[str, _core.Batch],
    file: SourceFile,
    first_row: int,
    rows: int,
) -> TaskResult:
    """Turn CSV rows into one JSON object each. `cells` has each column's non-empty cells."""
    joined: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for name, batch in cells.items():
        for index, text in enumerate(batch.texts()):
            joined[batch.origin_of(index)][name] = text
    order = sorted(joined)
    findings = [each for each in result.findings if each.topic != "nulls"]  # it counted cells
    if empty := rows - len(order) - sum(f.times for f in findings if f.topic == "malformed"):
        findings.append(Finding("nulls", file.name, empty))
    return replace(
        result,
        batch=_core.Batch.from_strings([json.dumps(joined[n], ensure_ascii=False) for n in order]),
        place=lambda document: Place(file, "row", first_row + order[document] + 1),
        findings=tuple(findings),
    )


def with_deciding_texts(result: TaskResult, options: WholeRows) -> TaskResult:
    """Attach each row's training text, so that --holdout picks the same rows as in training."""
    if not result.batch:
        return result
    names = [options.message_column.casefold()] if options.message_column else MESSAGE_COLUMNS
    texts = [_text_of_row(row, names) for row in result.batch.texts()]
    return replace(result, deciding=_core.Batch.from_strings(texts))


def _text_of_row(row: str, names: Sequence[str]) -> str:
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        cells = {
            key.strip().casefold(): cell for key, cell in json.loads(row, strict=False).items()
        }
        turns = next(filter(None, map(cells.get, names)), None) or list(map(cells.get, _PAIR))
        text = conversations.text_of(turns) or row
        if conversations.is_json_conversation(text) and text is not row:
            return conversations.text_of(conversations.parse_conversation(text)) or row
        return text
    return row  # encoding will name its fault
