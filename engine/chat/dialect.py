"""Converts messages to the form that a chat template expects, since it may garble other forms.

Content is a string or a list of parts, and a call's arguments are an object or a string of JSON.
Few templates take both. Small trial conversations show which form a template writes properly.
"""

import json
from functools import cached_property
from typing import Any

from toktui.engine.chat.conversations import Conversation, ConversationError, Message, parse_json
from toktui.engine.chat.jinja import Template

_WORD = "lighthouse"
_ABSENT: Any = object()
_QUESTION = {"role": "user", "content": "Hello"}
_CALL_ID = "call12345"  # Mistral's templates insist on nine characters


def is_parts(content: Any) -> bool:
    return isinstance(content, list) and all(type(p) is dict and "type" in p for p in content)


class Dialect:
    """Finds out which forms of message one template takes, and converts messages to them."""

    def __init__(self, template: Template) -> None:
        self._template = template
        self._forms: dict[str, tuple[bool, bool]] = {}

    def adapt(self, conversation: Conversation) -> tuple[Conversation, bool]:
        """Return the conversation in the template's form, and whether arguments were parsed."""
        messages, parsed = [], False
        for number, message in enumerate(conversation.messages, 1):
            content = message.get("content")
            takes_text, takes_parts = self._content_forms(message["role"])
            if type(content) is str:
                if takes_parts and not takes_text:
                    message = {**message, "content": [{"type": "text", "text": content}]}
            elif isinstance(content, list):
                message = _with_parts_fitted(message, number, takes_parts=takes_parts)
            if calls := message.get("tool_calls"):
                fitted = [self._call(call, number) for call in calls]
                parsed |= fitted != calls and self._call_form[1] is dict
                message = {**message, "tool_calls": fitted}
                filler = self._call_form[0]  # DeepSeek R1 writes calls only if content is None
                if filler is not _ABSENT and message.get("content", "") == "":
                    message["content"] = filler
            messages.append(message)
        return conversation._replace(messages=messages), parsed

    def _call(self, call: dict[str, Any], number: int) -> dict[str, Any]:
        arguments, only = call["function"]["arguments"], self._call_form[1]
        if only is dict and isinstance(arguments, str):
            arguments = parse_json(arguments, f'"arguments" in message {number}')
        elif only is str and not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        return {**call, "function": {**call["function"], "arguments": arguments}}

    def _content_forms(self, role: str) -> tuple[bool, bool]:
        """Whether this role's content may be a string, and whether it may be a list of parts."""
        role = role if role in ("system", "assistant", "tool") else "user"
        if role not in self._forms:
            parts = [{"type": "text", "text": _WORD}]
            as_text, as_parts = (self._try(self._around(role, each)) for each in (_WORD, parts))
            is_dumped = f"'text': '{_WORD}'" in as_parts or f'"text": "{_WORD}"' in as_parts
            self._forms[role] = _WORD in as_text, _WORD in as_parts and not is_dumped
        return self._forms[role]

    def _around(self, role: str, content: Any) -> list[Message]:
        """The shortest conversation that contains a message with this role and content."""
        message = {"role": role, "content": content}
        if role == "user":
            return [message]
        question = self.adapt(Conversation([_QUESTION], None, {}))[0].messages[0]
        if role == "tool":
            filler, only = self._call_form
            call = _calling(filler, "{}" if only is str else {})
            return [question, call, {**message, "tool_call_id": _CALL_ID, "name": "look"}]
        return [message, question] if role == "system" else [question, message]

    @cached_property
    def _call_form(self) -> tuple[Any, type | None]:
        """Find out how the template wants a tool call.

        Returns the content to give a calling message that has none, and the type that the arguments
        must have: `dict`, `str`, or None if either will do.
        """
        arguments = {"place": _WORD}
        spelled = json.dumps(arguments)
        for filler in (_ABSENT, "", None):
            as_object, as_text = (
                self._try([_QUESTION, _calling(filler, each)]) for each in (arguments, spelled)
            )
            takes_object = _WORD in as_object and str(arguments) not in as_object
            takes_text = spelled in as_text
            if takes_object and takes_text and as_object != as_text:
                takes_text = False  # the template writes objects in its own notation
            if takes_object or takes_text:
                return (
                    filler,
                    None if takes_object and takes_text else dict if takes_object else str,
                )
        return "", None  # the template writes no tool calls, which `losses.py` will report

    def _try(self, messages: list[Message]) -> str:
        try:
            return self._template.text(Conversation(messages, None, {}))
        except ConversationError:
            return ""


def _calling(content: Any, arguments: Any) -> Message:
    function = {"name": "look", "arguments": arguments}
    calls = [{"id": _CALL_ID, "type": "function", "function": function}]
    message = {"role": "assistant", "content": content, "tool_calls": calls}
    return {key: value for key, value in message.items() if value is not _ABSENT}


def _with_parts_fitted(message: Message, number: int, *, takes_parts: bool) -> Message:
    parts = message["content"]
    is_result = message["role"] in ("tool", "ipython")
    if is_result and not (is_parts(parts) and all("text" in part for part in parts)):
        return message  # a tool may return any list
    for part in parts:
        kind = part.get("type") if isinstance(part, dict) else None
        is_text = kind == "text" and isinstance(part.get("text"), str)
        if not (is_text or (takes_parts and kind == "thinking")):
            raise ConversationError(
                f"Message {number} has a part that is not text: {part!r:.80}.",
                'A part has a "text", and the "type" text.',
            )
    return message if takes_parts else {**message, "content": "".join(p["text"] for p in parts)}
