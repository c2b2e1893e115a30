"""Keeps a message's text from being encoded as a marker.

A marker is a token such as `<|im_end|>` that gives a conversation its structure. If a message's
text spells one, it must be encoded as ordinary text. So an escape character is put inside the
spelling, and the encoder takes that out again after it has found the template's own markers.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from toktui.engine.chat.conversations import Conversation, ConversationError
from toktui.engine.chat.jinja import Template

TAG = r"<[^<>\s]{1,40}>|\[/?[A-Z_]{2,30}\]"
"""A regex for text that looks like a marker. Some templates use tags that are not single tokens."""

_ASSISTANTS_OWN = re.compile(
    r"think|thought|reason|tool.?(call|use|sep)|function.?call|invoke|arg.?(key|value)|\[args\]"
    r"|call.id|python.(tag|start|end)"
    r"|<\|channel>|<channel\|>",  # Gemma 4's. gpt-oss's <|channel|> opens a turn instead
    re.IGNORECASE,
)
"""The names of reasoning and tool markers, which an assistant's message may use."""

_ESCAPES = [chr(code) for code in range(0xFDD0, 0xFDF0)]  # Unicode's noncharacters


def is_assistants_own(token: str) -> bool:
    return _ASSISTANTS_OWN.search(token) is not None


def spelled_out(escape: str) -> str:
    """The escape character as a template writes it in ASCII JSON, or in Python's notation."""
    return ascii(escape).strip("'")


def any_of(texts: Iterable[str]) -> str:
    """A regex for the longest of the texts that matches. With none, it never matches."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def tokens_of_turns(template: Template, tokens: Collection[str]) -> set[str]:
    """Return the members of `tokens` that the template uses to open and close ordinary turns."""
    markers = re.compile(any_of(token for token in tokens if token[:1] in "<[" and token[1:]))
    found: set[str] = set()
    for roles in ("user assistant user", "system user assistant", "user assistant tool"):
        messages = [{"role": role, "content": "x"} for role in roles.split()]
        with suppress(ConversationError):
            found.update(markers.findall(template.text(Conversation(messages, None, {}))))
    # Leave out `<think>`, `<tools>` and `<tool_response>`, which stand inside a turn.
    return {t for t in found if not (is_assistants_own(t) or re.match("</?(tool|function)", t))}


class Escaper:
    """Escapes the tokens that a conversation's text spells, so that they are encoded as text.

    In an assistant's message, the `specials` that mark reasoning or tool calls are not escaped. The
    `reserved` tokens are escaped in every message.
    """

    def __init__(self, specials: Collection[str], reserved: Collection[str]) -> None:
        everywhere = {*specials, *reserved}
        self._any = re.compile(any_of(everywhere))
        self._in_answers = re.compile(
            any_of(
                token for token in everywhere if token in reserved or not is_assistants_own(token)
            )
        )

    def escape(self, conversation: Conversation) -> tuple[Conversation, str | None]:
        """Return the escaped conversation, and the escape character or None if none is needed."""
        messages, tools, variables = conversation
        patterns = [self._in_answers if m["role"] == "assistant" else self._any for m in messages]
        values = [*zip(messages, patterns, strict=True), (tools, self._any), (variables, self._any)]
        if not any(value and _spells(value, pattern) for value, pattern in values):
            return conversation, None
        used = "".join(_strings(list(conversation)))
        escape = next(
            (each for each in _ESCAPES if each not in used and spelled_out(each) not in used), None
        )
        if escape is None:
            raise ConversationError("It spells a special token, and has every noncharacter.")
        *messages, tools, variables = (
            _escaped(value, pattern, escape) for value, pattern in values
        )
        return Conversation(messages, tools, variables), escape


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from value
        yield from _strings(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _spells(value: Any, pattern: re.Pattern[str]) -> bool:
    is_plain = type(value) is dict and len(value) == 2 and "role" in value
    if is_plain and type(content := value.get("content")) is str:  # the common case, made quick
        return bool(pattern.search(content) or pattern.search(str(value["role"])))
    parts = value.get("content") if isinstance(value, dict) else None
    return any(map(pattern.search, _strings(value))) or _spells_across(parts, pattern)


def _spells_across(parts: Any, pattern: re.Pattern[str]) -> bool:
    """Whether a message's parts spell a token between them, once a template has joined them."""
    if not isinstance(parts, list) or len(parts) < 2:
        return False
    texts = [str(part.get("text", "")).strip() for part in parts if isinstance(part, dict)]
    return len(pattern.findall("".join(texts))) > sum(len(pattern.findall(t)) for t in texts)


def _escaped(value: Any, pattern: re.Pattern[str], escape: str) -> Any:
    if isinstance(value, str):
        pieces, done = [], 0
        while found := pattern.search(value, done):  # spellings may overlap
            if len(found[0]) == 1:
                raise ConversationError(f"It has {found[0]!r}, which is a special token.")
            pieces.append(value[done : found.start() + 1])
            done = found.start() + 1
        return escape.join([*pieces, value[done:]])
    if isinstance(value, dict):
        return {
            _escaped(k, pattern, escape): _escaped(v, pattern, escape) for k, v in value.items()
        }
    if not isinstance(value, list):
        return value
    items = [_escaped(item, pattern, escape) for item in value]
    if _spells_across(items, pattern):
        for part in items:
            if isinstance(part, dict) and isinstance(text := part.get("text"), str):
                end = len(text.rstrip())
                part["text"] = text[:end] + escape + text[end:]
    return items
