"""ChatML, the layout of conversations that Qwen, SmolLM and many others use."""

NAME = "chatml"
END = "<|im_end|>"
SPECIALS = ("<|im_start|>", END)

TEMPLATE = """\
{%- set has_system = messages and messages[0]['role'] == 'system' -%}
{%- if tools -%}
  {{- '<|im_start|>system\\n' + (messages[0]['content'] + '\\n\\n' if has_system else '') -}}
  {{- '<tools>\\n' -}}
  {%- for tool in tools -%}{{- tool | tojson + '\\n' -}}{%- endfor -%}
  {{- '</tools><|im_end|>\\n' -}}
{%- endif -%}
{%- for message in (messages[1:] if tools and has_system else messages) -%}
  {%- set role, content = message['role'], message['content'] | default('') -%}
  {{- '<|im_start|>' + role + '\\n' -}}
  {%- if role == 'assistant' -%}
    {%- generation -%}
      {%- if 'reasoning_content' in message and message['reasoning_content'] -%}
        {{- '<think>\\n' + message['reasoning_content'] + '\\n</think>\\n\\n' -}}
      {%- endif -%}
      {{- '' + (content or '') -}}
      {%- if 'tool_calls' in message -%}
        {%- for call in message['tool_calls'] or [] -%}
          {%- set function = call['function'] | default(call) -%}
          {%- set arguments = function['arguments'] -%}
          {{- '\\n' if content or not loop.first else '' -}}
          {{- '<tool_call>\\n{"name": ' + function['name'] | tojson + ', "arguments": ' -}}
          {{- arguments if arguments is string else arguments | tojson -}}
          {{- '}\\n</tool_call>' -}}
        {%- endfor -%}
      {%- endif -%}
      {{- '<|im_end|>' -}}
    {%- endgeneration -%}
  {%- elif role == 'tool' and content is not string -%}
    {{- content | tojson + '<|im_end|>' -}}
  {%- else -%}
    {{- content + '<|im_end|>' -}}
  {%- endif -%}
  {{- '\\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\\n' -}}{%- endif -%}
"""
"""ChatML as a Jinja template, with reasoning and tool calls written as Qwen writes them.

The `generation` blocks mark the text that a model is trained to produce.
"""
