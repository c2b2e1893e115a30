"""Renders conversations in nanochat's format, marking the text that a model is trained to write."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from toktui.engine.base.errors import UsageError
from toktui.engine.tokenizer.vocabulary import Vocabulary

NANOCHAT_SPECIALS = (
    "<|bos|>",
    "<|user_start|>",
    "<|user_end|>",
    "<|assistant_start|>",
    "<|assistant_end|>",
    "<|python_start|>",
    "<|python_end|>",
    "<|output_start|>",
    "<|output_end|>",
)

Message = Mapping[str, Any]


class Span(NamedTuple):
    """A piece of a conversation: text that is encoded on its own, or one special token.

    `learned` says whether the model is trained to produce it.
    """

    text: str
    learned: bool
    special: bool = False


def can_chat(vocabulary: Vocabulary) -> bool:
    return all(text in vocabulary.specials for text in NANOCHAT_SPECIALS)


PROMPT = Span("<|assistant_start|>", learned=False, special=True)


def spans(messages: Sequence[Message]) -> Iterator[Span]:
    """The spans of a conversation, without the bos token that comes first."""
    system = messages[0] if messages and messages[0]["role"] == "system" else None
    if system and len(messages) == 1:
        raise UsageError("A system message must be followed by a user's.")
    for turn, message in enumerate(messages[1:] if system else messages):
        number, role = turn + (2 if system else 1), ("user", "assistant")[turn % 2]
        if message["role"] != role:
            raise UsageError(
                f"Message {number} has the role {message['role']!r} where {role!r} is due.",
                "After an optional system message, user and assistant take turns.",
            )
        if role == "user":
            preface = text_of(system["content"], 1) + "\n\n" if system and not turn else ""
            yield from _between(
                "user", preface + text_of(message["content"], number), learned=False
            )
        else:
            yield PROMPT
            end = Span("<|assistant_end|>", learned=True, special=True)
            for span in (*_answer(message["content"], number), end):
                yield span._replace(learned=False) if message.get("weight") == 0 else span


def _answer(content: object, number: int) -> Iterator[Span]:
    for part in (
        content if isinstance(content, list | tuple) else [{"type": "text", "text": content}]
    ):
        match part:
            case {"type": "text", "text": text}:
                yield Span(text_of(text, number), learned=True)
            case {"type": "python", "text": text}:
                yield from _between("python", text_of(text, number), learned=True)
            case {"type": "python_output", "text": text}:  # the interpreter writes it
                yield from _between("output", text_of(text, number), learned=False)
            case _:
                raise UsageError(
                    f"Message {number} has an unknown part: {part!r:.80}.",
                    'A part has a "text" and a "type" of text, python or python_output.',
                )


def _between(name: str, text: str, *, learned: bool) -> Iterator[Span]:
    yield Span(f"<|{name}_start|>", learned, special=True)
    yield Span(text, learned)
    yield Span(f"<|{name}_end|>", learned, special=True)


def text_of(content: object, number: int) -> str:
    if not isinstance(content, str):
        raise UsageError(f"Message {number} has {type(content).__name__} where a string is due.")
    return content


TEMPLATE = """\
{{- '<|bos|>' -}}
{%- set has_system = messages[0]['role'] == 'system' -%}
{%- if has_system and messages | length == 1 -%}
  {{- raise_exception('A system message must be followed by a user message.') -}}
{%- endif -%}
{%- for message in (messages[1:] if has_system else messages) -%}
  {%- set content = message['content'] -%}
  {%- if message['role'] != ('user' if loop.index is odd else 'assistant') -%}
    {{- raise_exception('After an optional system message, user and assistant take turns.') -}}
  {%- elif message['role'] == 'user' -%}
    {%- set preface = messages[0]['content'] + '\\n\\n' if has_system and loop.first else '' -%}
    {{- '<|user_start|>' + preface + content + '<|user_end|>' -}}
  {%- else -%}
    {{- '<|assistant_start|>' -}}
    {%- for part in ([{'type': 'text', 'text': content}] if content is string else content) -%}
      {%- if part['type'] == 'text' -%}
        {%- if part['text'] -%}
          {%- generation -%}{{- part['text'] -}}{%- endgeneration -%}
        {%- endif -%}
      {%- elif part['type'] == 'python' -%}
        {%- generation -%}
          {{- '<|python_start|>' + part['text'] + '<|python_end|>' -}}
        {%- endgeneration -%}
      {%- elif part['type'] == 'python_output' -%}
        {{- '<|output_start|>' + part['text'] + '<|output_end|>' -}}
      {%- else -%}
        {{- raise_exception('A part has a type of text, python or python_output.') -}}
      {%- endif -%}
    {%- endfor -%}
    {%- generation -%}{{- '<|assistant_end|>' -}}{%- endgeneration -%}
  {%- endif -%}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|assistant_start|>' -}}{%- endif -%}
"""
"""nanochat's layout as a Jinja template. `generation` marks the text that a model learns."""
