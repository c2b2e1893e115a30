"""`--preset chat`, as transformers and llama.cpp see it."""

import json
import subprocess

import pytest

from support.exports import export
from support.published import CONVERSATION
from support.training import documents, train, write
from toktui.engine.recipe.keywords import command_line, make_recipe, with_options

TURN = "<|im_start|>assistant\n<think>किसे 12</think><tool_call>{}</tool_call><|im_end|>\n"


@pytest.fixture
def vocabulary(tmp_path):
    return train(write(tmp_path / "a.txt", documents(40)), preset="chat", vocab_size=900).vocabulary


def test_every_id_has_a_token_and_the_added_ones_come_last(vocabulary):
    assert sorted(vocabulary.ranks.values()) == list(range(892))
    assert sorted(vocabulary.named.values()) == list(range(892, 900))


def test_transformers_has_every_role_and_no_dead_special(vocabulary, tmp_path):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(export(vocabulary, "hf", tmp_path, verify=False).path)
    assert len(tokenizer) == 900
    assert list(vocabulary.specials) == ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|pad|>"]
    assert (tokenizer.eos_token, tokenizer.pad_token) == ("<|im_end|>", "<|pad|>")
    messages = [*CONVERSATION, {"role": "tool", "content": "1"}]
    ids = tokenizer.apply_chat_template(messages)["input_ids"]
    roles = [ids[at + 1] for at, each in enumerate(ids) if each == vocabulary.named["<|im_start|>"]]
    assert tokenizer.convert_ids_to_tokens(roles) == ["system", "user", "assistant", "tool"]
    ids = tokenizer.encode(TURN)
    assert ids == vocabulary.encoder.allow(list(vocabulary.specials)).encode(TURN)
    assert tokenizer.tokenize(TURN)[3] == "<think>"
    assert "</tool_call>" in tokenizer.decode(ids, skip_special_tokens=True)
    assert vocabulary.splitter.split("किसे") == ["किसे"]


@pytest.mark.llama_cpp
def test_llama_cpp_gives_the_same_ids(vocabulary, tmp_path):
    file = export(vocabulary, "gguf", tmp_path, verify=False).path
    command = ["llama-tokenize", "-m", file, "--stdin", "--ids", "--log-disable", "--no-escape"]
    printed = subprocess.run(command, input=TURN.encode(), capture_output=True, check=True).stdout
    assert json.loads(printed) == vocabulary.encoder.allow(list(vocabulary.specials)).encode(TURN)


def test_a_users_tokens_join_the_presets_and_the_rest_can_be_turned_off():
    given = {"token": "ipython", "added_token": "<ok>", "whole_characters": False, "word_cap": 0}
    recipe = make_recipe("a.txt", preset="chat", **given)
    assert recipe.token == ("system", "user", "assistant", "tool", "ipython")
    assert {"<think>", "<ok>"} <= {*recipe.added_token}
    assert " --no-whole-characters " in command_line(recipe)
    assert with_options(recipe) == recipe


def test_a_base_keeps_its_split(tmp_path):
    source = write(tmp_path / "a.txt", documents(40))
    base = train(source, vocab_size=400, pattern="gpt2", no_specials=True).vocabulary
    vocabulary = train(source, preset="chat", extend="latest", add=60).vocabulary
    assert (vocabulary.pattern, vocabulary.roles["eos"]) == (base.pattern, "<|im_end|>")
