"""Model-written conversations, and small tokenizers for them."""

import json
import os
from dataclasses import replace
from pathlib import Path

from support.encoding import make_vocabulary
from toktui import RustBPETokenizer
from toktui.engine.tokenizer import chatml

UNTAGGED = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' + m.content + '<|im_end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def call(city, number="abc123xyz"):
    function = {"name": "weather", "arguments": {"city": city, "days": 2}}
    return {"id": number, "type": "function", "function": function}


def result(content, number="abc123xyz"):
    return {"role": "tool", "name": "weather", "tool_call_id": number, "content": content}


SYSTEM = {"role": "system", "content": "Be brief."}
_PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": "Its name."},
        "days": {"type": "integer", "description": "How many."},
    },
    "required": ["city"],
}
_WEATHER = {"name": "weather", "description": "The weather in a city.", "parameters": _PARAMETERS}
TOOLS = [{"type": "function", "function": _WEATHER}]
EXCHANGE = [user("Hi"), assistant("Yes")]

ROWS = {
    "one turn": {"messages": EXCHANGE},
    "spaces": {"messages": [user("Hi é😀"), assistant("Hello."), user(" 2+2?\n"), assistant("4 ")]},
    "system": {"messages": [SYSTEM, *EXCHANGE, user("More"), assistant("No")]},
    "unanswered": {"messages": [*EXCHANGE, user("More")]},
    "reasoning": {
        "messages": [
            *(user("Hi"), assistant("Yes", reasoning_content="A first thought")),
            *(user("More"), assistant("No", reasoning_content="A second thought")),
        ]
    },
    "inline reasoning": {
        "messages": [
            *(user("Hi"), assistant("<think>\nA first thought\n</think>\n\nYes")),
            *(user("More"), assistant("<think>\nA second\n</think>\n\nNo")),
        ]
    },
    "tool": {
        "tools": TOOLS,
        "messages": [
            *(user("Weather?"), assistant("", tool_calls=[call("Oslo")])),
            *(result("Rain"), assistant("It rains.")),
        ],
    },
    "two calls": {
        "tools": TOOLS,
        "messages": [
            *(SYSTEM, user("Weather?")),
            assistant("Let me look.", tool_calls=[call("Oslo"), call("Rome", "def456uvw")]),
            *(result("Rain"), result("Sun", "def456uvw"), assistant("Mixed.")),
            *(user("Thanks"), assistant("Welcome")),
        ],
    },
}


def chat_vocabulary(template=chatml.TEMPLATE, *specials):
    vocabulary = make_vocabulary(*chatml.SPECIALS, *specials).with_roles(eos=chatml.END)
    return replace(vocabulary, chat_template=template)


def chat_tokenizer(template=chatml.TEMPLATE, *specials):
    return RustBPETokenizer(chat_vocabulary(template, *specials))


def learned_texts(tokenizer, ids, mask):
    """The text of each run of learned ids."""
    runs, previous = [], 0
    for token, learned in zip(ids, mask, strict=True):
        if learned:
            runs += [[]] * (not previous)
            runs[-1].append(token)
        previous = learned
    return [tokenizer.decode(run) for run in runs]


def real_templates():
    """Those in TRL's package, by name. A name that ends in `_training` is a tagged twin."""
    folder = Path(os.environ["TOKTUI_TEST_PACKAGES"], "trl", "chat_templates")
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.jinja"))}


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path
