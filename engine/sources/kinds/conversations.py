"""The text of a conversation: all that a model would see of its messages.

These functions work on Python values, and are the specification. Two faster paths follow the same
rules: the core's JSON reader (`batch/json.rs`), and Arrow's columns of plain strings.
"""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from toktui.engine.base.errors import ToktuiError
from toktui.engine.sources.kinds.tasks import TaskResult
from toktui.engine.sources.report import Finding
from toktui.rustbpe import _core

CONVERSATION_COLUMNS = "messages", "conversations"

REASONING_KEYS = "reasoning_content", "reasoning", "thinking"
CONTENT_KEYS = "content", "value", "text", "parts"
CALL_KEYS = "tool_calls", "function_call", "functionCall", "function", "tool_use"
ARGUMENT_KEYS = "arguments", "input", "args"
_TOOL_NAME = ("name",)  # read only beside arguments, since elsewhere it names the speaker
_PIECES = (
    REASONING_KEYS, CONTENT_KEYS, ("refusal",), CALL_KEYS, _TOOL_NAME, ARGUMENT_KEYS, ("output",)
)  # fmt: skip
"""The pieces of a message, in the order in which a model writes them."""

MESSAGE_KEYS = tuple(key for keys in _PIECES if keys != _TOOL_NAME for key in keys)
"""An object in a list is a message, or a part of one, if it has text under one of these."""

_JSON_START = re.compile(
    r"""\s*(?:\{\s*"(?:messages|conversations)"\s*:\s*)?\[\s*(?:\{\s*["']|\]\s*$)"""
)
_MESSAGE_START = re.compile(r'\s*\{\s*"(?:role|content|from|value)"\s*:')
_DECODER = json.JSONDecoder(strict=False)


def text_of(value: Any) -> str | None:
    """The text of a string, a message, or a list of either. Anything else is a `TypeError`."""
    if isinstance(value, list):
        texts = [text for text in map(text_of, value) if text is not None]
        return "\n".join(texts) if texts else None
    if isinstance(value, dict):
        return _message_text(value)
    if _is_missing(value):
        return None
    if isinstance(value, str):
        return value
    raise TypeError(value)


def _message_text(message: dict[str, Any]) -> str | None:
    """Join a message's pieces, such as its reasoning and content, or None if it has none.

    A piece may be stored under several keys. Only the first with text is used, since servers often
    repeat it.
    """
    present = {key: value for key, value in message.items() if not _is_missing(value)}
    has_arguments = not present.keys().isdisjoint(ARGUMENT_KEYS)
    pieces = []
    for keys in _PIECES:
        if keys != _TOOL_NAME or has_arguments:
            texts = [_piece_text(key, present[key]) for key in keys if key in present]
            if any(text is not None for text in texts):
                pieces.append(next(filter(None, texts), ""))
    return "\n".join(filter(None, pieces)) if pieces else None


def _piece_text(key: str, value: Any) -> str | None:
    """The text of the value that a message has under `key`. Structured data becomes JSON."""
    if isinstance(value, str):
        if key in CALL_KEYS:  # a column has one type, so datasets often store calls as JSON
            with suppress(ValueError, TypeError):
                return text_of(_DECODER.decode(value))
        return value
    is_call = key in CALL_KEYS and isinstance(value, dict)
    if is_call or (isinstance(value, list) and key not in (*ARGUMENT_KEYS, *_TOOL_NAME)):
        with suppress(TypeError):
            return text_of(value)
    return json.dumps(without_nulls(value), ensure_ascii=False)  # as chat templates write it


def without_nulls(value: Any) -> Any:
    """Drop the keys that are null. Parquet gives a row a null for each key of the other rows."""
    if isinstance(value, dict):
        return {key: without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def _is_missing(value: Any) -> bool:
    return value is None or value != value  # pandas writes a missing value as NaN


def is_json_conversation(text: str) -> bool:
    """Whether a string begins as a list of messages does, in JSON or in Python's notation."""
    return bool(_JSON_START.match(text) or _MESSAGE_START.match(text))


def parse_conversation(text: str) -> Any:
    """The messages in a string for which `is_json_conversation` holds, or a `ValueError`."""
    if _MESSAGE_START.match(text):  # a list with a string of JSON for each message, joined
        messages = []
        while text := text.lstrip():
            message, end = _DECODER.raw_decode(text)
            messages.append(message)
            text = text[end:]
        return messages
    parsed = _DECODER.decode(text)
    return next(iter(parsed.values())) if isinstance(parsed, dict) else parsed


def with_conversations_parsed(result: TaskResult, *, skip_malformed: bool) -> TaskResult:
    """Replace each document that is a conversation in JSON by the text of its messages."""
    if not result.batch:
        return result
    texts: dict[int, str] = {}
    malformed = 0
    for index, cell in enumerate(result.batch.texts()):
        try:
            text = text_of(parse_conversation(cell)) if is_json_conversation(cell) else cell
        except (ValueError, TypeError, RecursionError):
            if not skip_malformed:
                cause = f"{result.place(index)}: the conversation is not valid JSON."
                remedy = "Write it with json.dumps, or pass --on-error skip to drop it."
                raise ToktuiError(cause, remedy) from None
            malformed += 1
        else:
            if text is not None:
                texts[index] = text
    kept, name = list(texts), result.place(0).file.name
    batch = _core.Batch.from_strings(list(texts.values()), "skip" if skip_malformed else "replace")
    findings = (
        Finding("malformed", name, malformed),
        Finding("nulls", name, len(result.batch) - len(kept) - malformed),
        Finding("repaired", name, batch.repaired),
    )
    return replace(
        result,
        batch=batch,
        place=lambda document: result.place(kept[document]),
        findings=(*result.findings, *(finding for finding in findings if finding.times)),
    )
