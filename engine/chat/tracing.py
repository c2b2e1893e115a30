"""Finds where a template puts each piece of a conversation, and which pieces it leaves out.

The conversation is rendered once more, with a numbered anchor at each end of each of its texts.
An anchor is letters and digits, so it passes unchanged through `trim`, `tojson` and the like.
"""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from toktui.engine.chat.conversations import REASONING_KEYS, Conversation, Message
from toktui.engine.chat.dialect import is_parts
from toktui.engine.chat.jinja import Template
from toktui.engine.chat.markers import TAG

PieceKind = Literal["content", "reasoning", "tool call", "tools"]

_ANCHOR = re.compile(r"qzxj(\d+)jxzq")
# Templates look for `<think>`, `/nothink` and the like at a text's ends, so anchors go inside them.
_HEAD = re.compile(rf"(?:\s|{TAG})*")
_TAIL = re.compile(rf"(?:\s|{TAG}|/\w*think)*\Z")
_LONGEST_TAIL = 80


def anchor(number: int) -> str:
    return f"qzxj{number}jxzq"


class Piece(NamedTuple):
    """One string of the conversation. Piece n lies between the anchors 2n and 2n + 1."""

    message: int
    """The index of the piece's message, or -1 for the tools."""
    kind: PieceKind
    text: str


class Anchor(NamedTuple):
    number: int
    start: int
    end: int


class Trace:
    """A conversation rendered with anchors, and the place of each anchor in the text."""

    def __init__(self, template: Template, conversation: Conversation, *, prompt: bool) -> None:
        """Raises ConversationError if the template fails on the conversation with its anchors."""
        self._template = template
        # Empty answers get anchors too if the mask must be derived from them.
        self._anchors_empty = not (template.is_tagged or prompt)
        self.pieces: list[Piece] = []
        messages = [self._anchored(each, index) for index, each in enumerate(conversation.messages)]
        tools = conversation.tools and [self._anchored_tool(tool) for tool in conversation.tools]
        self.conversation = Conversation(messages, tools, conversation.variables)
        self.text = template.text(self.conversation, prompt=prompt)
        found = [Anchor(int(each[1]), *each.span()) for each in _ANCHOR.finditer(self.text)]
        self._ends = [each.end for each in found]
        self._removed = [0, *accumulate(each.end - each.start for each in found)]
        self.anchors: dict[int, Anchor] = {}
        """The anchors by number, in text order. For one that is written twice, the first."""
        for each in found:
            if each.number < 2 * len(self.pieces):
                self.anchors.setdefault(each.number, each)

    def matches(self, text: str) -> bool:
        """Whether the traced text equals `text` once its anchors are removed."""
        return _ANCHOR.sub("", self.text) == text

    def without_anchors(self, position: int) -> int:
        return position - self._removed[bisect_right(self._ends, position)]

    def message_of(self, found: Anchor) -> int:
        return self.pieces[found.number // 2].message

    def until(self, count: int, *, prompt: bool = False) -> str:
        """The text of the first `count` messages alone, with their anchors."""
        first = self.conversation._replace(messages=self.conversation.messages[:count])
        return self._template.text(first, prompt=prompt)

    def _anchored(self, message: Message, index: int) -> Message:
        message, before = dict(message), len(self.pieces)
        if reasoning := message.get("reasoning_content"):
            marked = self._mark(reasoning, index, "reasoning")
            message.update({key: marked for key in REASONING_KEYS if message.get(key) == reasoning})
        content = message.get("content")
        if content and is_parts(content):
            message["content"] = [self._anchored_part(part, index) for part in content]
        elif content:
            message["content"] = self._mark(content, index, "content")
        if calls := message.get("tool_calls"):
            message["tool_calls"] = [
                {**call, "function": self._mark(call["function"], index, "tool call")}
                for call in calls
            ]
        if len(self.pieces) == before and self._anchors_empty and message["role"] == "assistant":
            self.pieces.append(Piece(index, "content", ""))
            text = anchor(2 * before) + anchor(2 * before + 1)
            if is_parts(content):
                message["content"] = [{"type": "text", "text": text}, *(content or ())]
            else:
                message["content"] = text + (content or "")
        return message

    def _anchored_part(self, part: dict[str, Any], index: int) -> dict[str, Any]:
        kind: PieceKind = "reasoning" if part["type"] == "thinking" else "content"
        keys = "text", "thinking"
        return {k: self._mark(v, index, kind) if k in keys else v for k, v in part.items()}

    def _anchored_tool(self, tool: dict[str, Any]) -> dict[str, Any]:
        if isinstance(tool.get("function"), dict):
            return {**tool, "function": self._anchored_tool(tool["function"])}
        return {**tool, "name": self._mark(tool["name"], -1, "tools")} if "name" in tool else tool

    def _mark(self, value: Any, index: int, kind: PieceKind) -> Any:
        """`value` with anchors in each of its strings that is not blank."""
        if isinstance(value, dict):
            return {k: v if k == "type" else self._mark(v, index, kind) for k, v in value.items()}
        if isinstance(value, list):
            return [self._mark(item, index, kind) for item in value]
        if not isinstance(value, str) or not value.strip():
            return value
        head, stripped = _HEAD.match(value), len(value.rstrip())
        start = head.end() if head else 0
        if start >= stripped:  # it has only tags
            start = end = stripped
        else:
            tail = _TAIL.search(value, max(start, stripped - _LONGEST_TAIL), stripped)
            end = tail.start() if tail else stripped
        number = 2 * len(self.pieces)
        self.pieces.append(Piece(index, kind, value[start:end]))
        return value[:start] + anchor(number) + value[start:end] + anchor(number + 1) + value[end:]
