"""ChatML, the layout of conversations that Qwen, SmolLM and many others use."""

from collections.abc import Iterator, Sequence

from toktui.engine.tokenizer.chat import Message, Span, text_of

NAME = "chatml"
START, END = SPECIALS = ("<|im_start|>", "<|im_end|>")

TEMPLATE = """\
{%- for message in messages -%}
  {{- '<|im_start|>' + message['role'] + '\\n' -}}
  {%- if message['role'] == 'assistant' -%}
    {%- generation -%}{{- message['content'] + '<|im_end|>' -}}{%- endgeneration -%}
  {%- else -%}
    {{- message['content'] + '<|im_end|>' -}}
  {%- endif -%}
  {{- '\\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\\n' -}}{%- endif -%}
"""
"""ChatML as a Jinja template. `generation` marks the text that a model learns."""

PROMPT = (Span(START, learned=False, special=True), Span("assistant\n", learned=False))


def spans(messages: Sequence[Message]) -> Iterator[Span]:
    """The spans of a conversation in ChatML.

    A message's role and content are one span, because transformers encodes a template's output as
    one text.
    """
    for number, message in enumerate(messages, 1):
        heading = text_of(message["role"], number) + "\n"
        learned = message["role"] == "assistant"
        yield Span(START, learned=False, special=True)
        yield Span(heading + text_of(message["content"], number), learned, given=len(heading))
        yield Span(END, learned, special=True)
        yield Span("\n", learned=False)
