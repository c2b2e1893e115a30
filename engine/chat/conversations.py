"""Converts a row of a chat dataset, in any usual layout, to the messages that templates expect."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from toktui.engine.base.errors import UsageError

Message = dict[str, Any]

MESSAGE_COLUMNS = ("messages", "conversations", "conversation")
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")

_ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool", "ipython")},
    **dict.fromkeys(("human", "prompter"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "bot", "model", "ai"), "assistant"),
    **dict.fromkeys(("observation", "function", "function_response"), "tool"),
}
KNOWN_ROLES = frozenset(_ROLES.values())
_LAYOUTS = 'A row needs "messages", "conversations", or "prompt" and "completion".'
_LIST_OF_MESSAGES = re.compile(r'\s*\[\s*\{\s*"(?:role|content|from|value)"\s*:')
_LABEL = re.compile(r"role|from|type|title|source|url|(?:.*_)?id")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(strict=False)


class ConversationError(UsageError):
    """One conversation cannot be encoded. Others may be fine."""


class Conversation(NamedTuple):
    messages: list[Message]
    """The messages in OpenAI's layout. An assistant's message with "weight" 0 is not trained on."""
    tools: list[Any] | None
    variables: dict[str, Any]
    """The row's `chat_template_kwargs`, such as `enable_thinking`."""


def parse_json(text: str, what: str = "The row") -> Any:
    """Parse JSON, replacing lone surrogates by U+FFFD. `what` names the text in an error.

    Rendering uses surrogates to mark places in the text, so the data must have none.
    """
    try:
        value = _DECODER.decode(text)
        if _SURROGATE_ESCAPE.search(text):
            spelled = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
            value = json.loads(spelled.decode("utf-16", "replace"))
    except (ValueError, RecursionError) as error:
        raise ConversationError(f"{what} is not valid JSON ({error}).") from None
    return value


def read_conversation(row: Any, column: str | None = None) -> Conversation:
    """Read the conversation in `row`, which is parsed JSON: a list of messages, or an object.

    `column` names the object's key that holds the messages.
    """
    if not isinstance(row, dict):
        return Conversation(_messages(row), None, {})
    cells = {
        name.removeprefix("\ufeff").strip().casefold(): cell
        for name, cell in row.items()
        if _is_filled(cell)
    }
    names = (column.strip().casefold(),) if column else MESSAGE_COLUMNS
    if name := next((name for name in names if name in cells), None):
        listed = _unpacked(cells[name], name)
    elif not column and {"prompt", "completion"} <= cells.keys():
        prompt = _with_history(_side(cells, 0), cells.get("history"))
        given = [{**m, "weight": 0} if m["role"] == "assistant" else m for m in prompt]
        listed = [*given, *_side(cells, 1)]
    elif not column and len(lacking := {"prompt", "completion"} - cells.keys()) == 1:
        raise ConversationError(f'The row\'s "{lacking.pop()}" is missing or empty.', _LAYOUTS)
    else:
        remedy = f"It needs them under {column!r}." if column else _LAYOUTS
        raise ConversationError("The conversation has no messages.", remedy)
    if isinstance(listed, dict):  # a cell that holds a whole row
        return read_conversation({**cells, name: None, **listed} if name in cells else listed)
    messages = _messages(listed)
    is_unanswered = messages[-1]["role"] != "assistant"
    if is_unanswered and "completion" in cells and name not in (None, "completion"):
        messages += _side(cells, 1)
    if system := cells.get("system") or cells.get("system_prompt"):
        messages = _with_system(messages, system)
    if not column:  # a user who names the column wants only its messages
        _refuse_lost_context(cells, messages)
    tools = _unpacked(cells.get("tools") or cells.get("functions"), "tools") or None
    if not (tools is None or (isinstance(tools, list) and all(type(t) is dict for t in tools))):
        raise ConversationError('"tools" is not a list of objects.', "Give each tool's schema.")
    variables = _unpacked(cells.get("chat_template_kwargs"), "chat_template_kwargs") or {}
    if not isinstance(variables, dict):
        raise ConversationError('"chat_template_kwargs" is not an object.')
    return Conversation(messages, tools, variables)


def _with_history(prompt: list[Message], cell: Any) -> list[Message]:
    """Put a row's "history" before its prompt. It lists messages, or [question, answer] pairs."""
    history = _json_or_text(cell)
    if not isinstance(history, list) or _is_within(history, prompt):
        return prompt
    earlier = []
    for item in history:
        if isinstance(item, list) and len(item) == 2:
            question, answer = item
            earlier.append({"role": "user", "content": question})
            earlier.append({"role": "assistant", "content": answer})
        elif isinstance(item, dict) and not item.keys().isdisjoint(("role", "from")):
            earlier.append(item)
        else:
            remedy = "Give it as a list of messages, or of [question, answer] pairs."
            raise ConversationError('The row\'s "history" has turns without roles.', remedy)
    opening = int(prompt[0]["role"] in ("system", "developer"))
    return _messages([*prompt[:opening], *earlier, *prompt[opening:]])


def _refuse_lost_context(cells: dict[str, Any], messages: list[Message]) -> None:
    """Refuse a row with text, such as "documents", that is in none of its messages.

    An answer that rests on text which a model is not shown would teach it to invent facts.
    """
    is_pair = cells.keys().isdisjoint(MESSAGE_COLUMNS)
    for name in ("history", "documents") if is_pair else ("history", "documents", "completion"):
        if name in cells and not _is_within(_json_or_text(cells[name]), messages):
            other = "remove the column" if is_pair else "choose the messages with --text-column"
            cause = f'The row\'s "{name}" is in none of its messages, so it would be lost.'
            raise ConversationError(cause, f"Put that text into a message, or {other}.")


def _json_or_text(cell: Any) -> Any:
    """Parse a cell that holds a list or an object as JSON. Return any other cell unchanged."""
    with suppress(ConversationError):
        if isinstance(cell, list) or (isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{")):
            return _unpacked(cell, "")
    return cell


def _is_within(value: Any, messages: list[Message]) -> bool:
    """Whether the messages have all the text of a value. Roles, titles and ids do not count."""
    written = "\n".join(_texts_in(messages))
    return all(text.strip() in written for text in _texts_in(value))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts_in([cell for key, cell in value.items() if not _LABEL.fullmatch(key)])
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item)


def _with_system(messages: list[Message], system: Any) -> list[Message]:
    """Put the row's "system" text first as a message, unless the first message already has it."""
    if not isinstance(system, str | list):
        raise ConversationError('"system" is not a string.')
    if messages[0]["role"] not in ("system", "developer"):
        return [{"role": "system", "content": system}, *messages]
    content = messages[0].get("content")
    if isinstance(system, str) and isinstance(content, str) and system.strip() in content:
        return messages
    if system != content:
        cause = 'The row\'s "system" differs from its system message, so one would be lost.'
        raise ConversationError(cause, "Keep one of them.")
    return messages


def _is_filled(cell: Any) -> bool:
    return cell is not None and cell == cell and cell != ""  # pandas writes NaN for a missing cell


def _unpacked(cell: Any, name: str) -> Any:
    """Parse a cell that holds its list as a string of JSON, as CSV and many datasets do."""
    cell = parse_json(cell, f'"{name}"') if isinstance(cell, str) else cell
    if isinstance(cell, list) and cell and all(type(i) is str and i[:1] == "{" for i in cell):
        return [parse_json(item, f'"{name}"') for item in cell]  # how `datasets` saves mixed keys
    return cell


def _side(cells: dict[str, Any], side: int) -> list[Message]:
    """Return the row's prompt (`side` 0) or completion (`side` 1) as a list of messages."""
    name, role = (("prompt", "user"), ("completion", "assistant"))[side]
    cell = cells[name]
    if isinstance(cell, str) and not _LIST_OF_MESSAGES.match(cell):
        return [{"role": role, "content": cell}]
    if not isinstance(cell, str | list):
        raise ConversationError(f'"{name}" has {type(cell).__name__} where a string is due.')
    return _messages(_unpacked(cell, name))


def _messages(listed: Any) -> list[Message]:
    if not isinstance(listed, list) or not listed:
        remedy = 'Give a list of messages, or {"messages": [...]}.'
        raise ConversationError("The conversation has no messages.", remedy)
    messages = [_message(message, number) for number, message in enumerate(listed, 1)]
    roles = {message["role"] for message in messages}
    if "assistant" not in roles and (unknown := sorted(roles - _ROLES.keys())):
        cause = f"No message is the assistant's, and the role {unknown[0]!r:.40} is unknown."
        raise ConversationError(cause, 'Call the side that is to be learned "assistant".')
    return messages


def _message(given: Any, number: int) -> Message:
    if not isinstance(given, dict):
        raise ConversationError(f'Message {number} needs a "role" and a "content".')
    if len(given) == 2 and type(given.get("content")) is str:  # the common case, made quick
        role = given.get("role")
        if role == "user" or role == "assistant":
            return given
    # Drop null keys. Tables such as Parquet give each message the keys of all messages, and
    # templates only test whether a key is present.
    message = {key: value for key, value in given.items() if value is not None}
    for theirs, ours in (("from", "role"), ("value", "content"), ("refusal", "content")):
        if theirs in message and ours not in message:
            message[ours] = message.pop(theirs)
    role = message.get("role")
    if role == "function_call" and "content" in message:  # ShareGPT's layout of a tool call
        role, message["tool_calls"] = "assistant", message.pop("content")
    calls = _unpacked(message.pop("tool_calls", None) or message.pop("function_call", None), "call")
    if calls:
        listed = calls if isinstance(calls, list) else [calls]
        message["tool_calls"] = [_call(call, number) for call in listed]
    if (reasoning := next(filter(None, map(message.get, REASONING_KEYS)), None)) is not None:
        if not isinstance(reasoning, str):
            raise ConversationError(f"The reasoning of message {number} is not a string.")
        message = {"thinking": reasoning, **message, "reasoning_content": reasoning}
    if not isinstance(role, str) or not ("content" in message or calls or reasoning):
        raise ConversationError(f'Message {number} needs a "role" and a "content".')
    message["role"] = _ROLES.get(role.strip().casefold(), role)
    if message["role"] == "assistant":
        if any(message.get(key) is False for key in ("loss", "train")):  # as in ms-swift, Axolotl
            message["weight"] = 0
        if (weight := message.get("weight", 1)) not in (0, 1):
            cause = f'Message {number} has the "weight" {weight!r:.20}.'
            raise ConversationError(cause, "A mask can hold only the numbers 0 and 1.")
    content = message.get("content", "")
    if not (isinstance(content, str | list) or message["role"] in ("tool", "ipython")):
        kind = type(content).__name__
        raise ConversationError(f"Message {number} has {kind} where a string is due.")
    return message


def _call(call: Any, number: int) -> dict[str, Any]:
    """A tool call in OpenAI's layout, with its name and arguments under "function"."""
    if isinstance(call, dict) and "function" not in call:
        named = {key: call[key] for key in ("name", "arguments") if key in call}
        rest = {key: value for key, value in call.items() if key not in named}
        call = {"type": "function", **rest, "function": named}
    function = call["function"] if isinstance(call, dict) else None
    if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
        raise ConversationError(f'A tool call of message {number} has no "name".')
    return {**call, "function": {**function, "arguments": function.get("arguments") or {}}}
