"""The vocabulary for llama.cpp, against its own `llama-tokenize`."""

import json
import subprocess
from dataclasses import replace

import pytest

from support.exports import export, like_llama, trained, with_tokens
from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats import llama_cpp
from toktui.engine.formats.hf import processors
from toktui.engine.tokenizer.patterns import resolve_pattern
from toktui.engine.tokenizer.stages import AddedToken
from toktui.engine.tokenizer.vocabulary import ModelConfig


def llama_ids(path, text):
    command = ["llama-tokenize", "--model", path, "--ids", "--no-escape", "--stdin"]
    return json.loads(subprocess.run(command, input=text.encode(), capture_output=True).stdout)


def unsplit_tokens(pattern):
    """Tokens that cross every kind of boundary, so that any other split gives other ids."""
    return trained(r"[\s\S]{1,40}", 2500).with_stages(pattern=pattern)


@pytest.mark.llama_cpp
@pytest.mark.parametrize(
    ("name", "digits"), [key for key, split in llama_cpp._SPLITS.items() if not split.difference]
)
def test_each_name_splits_as_its_pattern_does(name, digits, tmp_path):
    exported = export(unsplit_tokens(resolve_pattern(name, digits)), "gguf", tmp_path)
    assert exported.verification.verified


@pytest.mark.parametrize(
    ("stages", "reason"),
    [
        ({"pattern": resolve_pattern("gpt4")}, "other ids for whitespace that ends a text"),
        ({"pattern": resolve_pattern("o200k")}, "other ids for combining marks"),
        ({"pattern": resolve_pattern("tekken")}, "other ids for combining marks"),
        ({"normalization": "nfkc"}, "NFKC changes ordinary text"),
        ({"added": (AddedToken("<x>", 257, lstrip=True),)}, "'<x>' takes whitespace"),
        ({"added": (AddedToken("<x>", 257, single_word=True),)}, "must stand alone"),
    ],
)
def test_what_llama_cpp_would_give_other_ids_is_refused(stages, reason, tmp_path):
    vocabulary = with_tokens(b"ab", pattern="llama3").with_stages(**stages)
    with pytest.raises(ToktuiError, match=reason):
        export(vocabulary, "gguf", tmp_path, verify=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("stages", "reason"),
    [
        ({"prefix_space": "first", "metaspace": "pre_tokenizer"}, "a text that begins with one"),
        ({"added": (AddedToken("<x>", 269, normalized=True),)}, "beside '<x>'"),
        ({"added": (AddedToken("<x>", 269, rstrip=True),)}, "'<x>'"),
    ],
)
@pytest.mark.parametrize("name", ["gguf", "sentencepiece"])
def test_spaces_that_readers_of_pieces_would_add_are_refused(name, stages, reason, tmp_path):
    with pytest.raises(ToktuiError, match=reason):
        export(like_llama().with_stages(**stages), name, tmp_path, verify=False)


@pytest.mark.llama_cpp
def test_nfc_is_written_and_its_verification_names_the_limit(tmp_path):
    exported = export(trained("qwen2").with_stages(normalization="nfc"), "gguf", tmp_path)
    assert "Not compared: text that is not in NFC" in exported.verification.summary


@pytest.mark.llama_cpp
def test_a_wrong_name_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setitem(llama_cpp._SPLITS, ("qwen35", None), llama_cpp.Split("qwen2"))
    with pytest.raises(ToktuiError, match="not faithful: llama-tokenize gives"):
        export(unsplit_tokens(resolve_pattern("qwen35")), "gguf", tmp_path)


@pytest.mark.llama_cpp
def test_specials_added_tokens_and_gaps_keep_their_ids(tmp_path):
    vocabulary = with_tokens(None, b"ab", pattern="llama3", specials={"<|endoftext|>": 260})
    path = export(
        vocabulary.with_stages(added=(AddedToken("<think>", 261),)), "gguf", tmp_path
    ).path
    assert llama_ids(path, "ab<think><|endoftext|>") == [257, 261, 260]


def test_the_file_has_the_roles_and_the_template(tmp_path):
    from gguf import GGUFReader

    vocabulary = trained("qwen2").with_roles(eos="<|im_end|>", pad="<|pad|>")
    path = export(replace(vocabulary, chat_template="{{ x }}"), "gguf", tmp_path).path
    fields = GGUFReader(path).fields
    keys = ["ggml.pre", "ggml.eos_token_id", "ggml.padding_token_id", "chat_template"]
    assert [fields[f"tokenizer.{key}"].contents() for key in keys] == [
        "qwen2",
        1200,
        1201,
        "{{ x }}",
    ]


def wrapped(processor, **settings):
    vocabulary = with_tokens(b"ab", specials={"<s>": 257, "</s>": 258, "<|endoftext|>": 259})
    return replace(vocabulary, config=ModelConfig({"post_processor": processor}, settings))


@pytest.mark.llama_cpp
@pytest.mark.parametrize(
    ("bos", "eos", "ids"),
    [(None, None, [256]), ("<s>", None, [257, 256]), ("<s>", "</s>", [257, 256, 258])],
)
def test_llama_cpp_adds_what_the_post_processor_does(bos, eos, ids, tmp_path):
    path = export(wrapped(processors.template(bos, eos)), "gguf", tmp_path).path
    assert llama_ids(path, "ab") == ids


def test_a_lone_eos_and_named_templates_are_written(tmp_path):
    from gguf import GGUFReader

    templates = [{"name": "tool-use", "template": "{{ tools }}"}]
    vocabulary = wrapped(processors.template(None, "</s>"), chat_template=templates)
    fields = GGUFReader(export(vocabulary, "gguf", tmp_path).path).fields
    expected = {
        "ggml.add_bos_token": False,
        "ggml.add_eos_token": True,
        "ggml.eos_token_id": 258,
        "chat_template.tool_use": "{{ tools }}",
        "chat_templates": ["tool_use"],
    }
    assert {key: fields[f"tokenizer.{key}"].contents() for key in expected} == expected


def test_tokens_that_llama_cpp_cannot_add_are_refused(tmp_path):
    processor = processors.template("<s>", "</s>")
    processor["single"].insert(0, processor["single"][-1])
    with pytest.raises(ToktuiError, match="adds </s> <s> to each text"):
        export(wrapped(processor), "gguf", tmp_path)


@pytest.mark.llama_cpp
def test_an_added_token_that_llama_cpp_makes_special_is_no_fault(tmp_path):
    vocabulary = wrapped(None).with_stages(added=(AddedToken("<|fim_prefix|>", 260),))
    assert export(vocabulary, "gguf", tmp_path).verification.verified


def test_a_split_that_llama_cpp_lacks_is_refused(tmp_path):
    with pytest.raises(ToktuiError, match=r"no split like the pattern nanochat.*qwen35"):
        export(trained(), "gguf", tmp_path)
    assert "llama.cpp has no split" in export(trained(), "hf", tmp_path).caveat


def test_the_hf_export_names_the_split(tmp_path):
    assert "name is llama-bpe." in export(trained("rustbpe"), "hf", tmp_path).caveat
