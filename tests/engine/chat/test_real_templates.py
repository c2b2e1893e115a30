"""Every template in TRL's package: the ids against transformers, the masks against tagged twins."""

import json
import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import toktui
from support.chat import ROWS, real_templates
from support.encoding import make_vocabulary
from support.exports import export
from toktui.engine.chat.encoder import ChatEncoder
from toktui.engine.chat.rendering import Renderer
from toktui.engine.chat.request import Refusal, Request, Setup

pytestmark = pytest.mark.packages

ROLES = {"bos": "<s>", "eos": "</s>"}
PLAIN = {"one turn", "spaces", "unanswered"}
MUST_RENDER = {
    "llama3_1": {"system", "tool"},
    "qwen2_5": {"system", "tool", "two calls"},
    "qwen3": ROWS.keys(),
    "mistral": {"system"},
    "mistral_medium_3_5": {"system", "tool", "two calls", "reasoning"},
    "gemma3": {"system"},
    "gemma4_v5": {"system", "tool", "reasoning"},
    "phi4": {"system"},
    "deepseekv3": {"system", "inline reasoning"},
    "gptoss": {"system", "tool", "reasoning"},
    "smollm2": {"system"},
}
# These take a list of parts, and leave a string out. toktui gives them the parts.
FOR_PARTS_ONLY = ("idefics", "llava", "smolvlm")
# This twin does not learn the `</think>` that begins a turn without reasoning. GLM's twins do.
OTHER_CHOICE = "deepseekv4"


def test_the_ids_are_those_of_transformers(tmp_path):
    templates = real_templates()
    markers = re.findall(
        r"<[|｜][\w▁]+[|｜]>|<\w+_of_turn>|\[/?INST\]", "".join(templates.values())
    )
    vocabulary = make_vocabulary(*sorted({*markers, "<think>", "</think>"})).with_roles(**ROLES)
    export(vocabulary, "hf", tmp_path)
    (config,) = tmp_path.glob("*/tokenizer_config.json")
    theirs = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(config.parent)
    compared = 0
    for name, template in templates.items():
        encoder = ChatEncoder(replace(vocabulary, chat_template=template))
        results = encoder.encode_rows([json.dumps(row) for row in ROWS.values()], 4)
        for (case, row), ours in zip(ROWS.items(), results, strict=True):
            if isinstance(ours, Refusal):
                assert case not in {*PLAIN, *MUST_RENDER.get(name, ())}, (name, case, ours)
            elif not name.startswith(FOR_PARTS_ONLY):
                is_tagged = "endgeneration" in template
                chat = theirs.apply_chat_template(
                    row["messages"],
                    tools=row.get("tools"),
                    chat_template=template,
                    return_assistant_tokens_mask=is_tagged,
                )
                assert ours.id_list() == chat["input_ids"], (name, case)
                if is_tagged:
                    assert list(ours.mask) == chat["assistant_masks"], (name, case)
                compared += 1
    assert compared > 1200


def llama3(transformers):
    """Meta's rank file, converted by transformers, with its special tokens at their real ids."""
    from transformers.convert_slow_tokenizer import TikTokenConverter

    names = ["begin_of_text", "end_of_text", *(f"reserved_{n}" for n in range(4))]
    names += ["start_header_id", "end_header_id", "eom_id", "eot_id", "python_tag"]
    ranks = Path(os.environ["TOKTUI_TEST_PACKAGES"], "llama_models", "llama3", "tokenizer.model")
    converted = TikTokenConverter(vocab_file=str(ranks)).converted()
    converted.add_special_tokens([f"<|{name}|>" for name in names])
    roles = {"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>"}
    template = real_templates()["llama3_1"]
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=converted, chat_template=template, **roles
    )


def mistral(transformers):
    return transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(Path(os.environ["TOKTUI_TEST_TOKENIZERS"], "mistral03/tokenizer.json")),
        chat_template=real_templates()["mistral"],
        bos_token="<s>",
        eos_token="</s>",
    )


def smollm2(transformers):
    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "load",
    [
        llama3,
        pytest.param(mistral, marks=pytest.mark.tokenizer_files),
        pytest.param(smollm2, marks=pytest.mark.hub),
    ],
)
def test_real_vocabularies_give_the_ids_of_transformers(tmp_path, load):
    theirs = load(pytest.importorskip("transformers"))
    theirs.save_pretrained(tmp_path)
    ours = toktui.load(tmp_path)
    for case in (*PLAIN, "system", "inline reasoning", *["tool"] * (load is llama3)):
        messages, tools = ROWS[case]["messages"], ROWS[case].get("tools")
        ids, mask = ours.render_conversation(messages, tools=tools)
        assert ids == theirs.apply_chat_template(messages, tools=tools)["input_ids"], case
        learned = [token for token, flag in zip(ids, mask, strict=True) if flag]
        answers = sum(message["role"] == "assistant" for message in messages)
        assert learned.count(theirs.eos_token_id) == answers, case


def test_derived_masks_are_those_of_the_tagged_twins():
    templates, outcomes = real_templates(), Counter()
    for name, template in templates.items():
        twin = templates.get(f"{name}_training")
        if twin is None or "endgeneration" in template or name.startswith(OTHER_CHOICE):
            continue
        renderers = [
            Renderer(Setup(t, None, ROLES, (*ROLES.values(),), ())) for t in (template, twin)
        ]
        for case, row in ROWS.items():
            derived, tagged = (each.render(json.dumps(row), Request([])) for each in renderers)
            if isinstance(derived, Refusal) or isinstance(tagged, Refusal):
                outcomes["refused"] += 1
            elif derived.text != tagged.text:
                outcomes["another text"] += 1
            else:
                assert places(derived) == places(tagged), (name, case)
                outcomes["equal"] += 1
    assert outcomes["equal"] > 350, outcomes


def places(rendered):
    """Where the learned characters are. Most twins also learn the line end after a turn."""
    text = rendered.text
    spans = ((start, start + len(text[start:end].rstrip())) for start, end in rendered.learned)
    return {
        place for start, end in spans for place in range(start, end) if not text[place].isspace()
    }
