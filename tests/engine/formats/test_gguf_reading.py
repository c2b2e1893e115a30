"""The tokenizer inside a GGUF file, against llama.cpp's test vectors and its `llama-tokenize`."""

import json
import random
import struct
import subprocess
import tracemalloc
from dataclasses import replace

import numpy
import pytest
from gguf import GGUFWriter

from support.damage import damaged_copies, is_refused
from support.exports import TEXTS, export, like_llama, trained, with_tokens
from support.published import by_way_of_toktui_json, in_the_folder, packaged
from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats import llama_cpp, pieces
from toktui.engine.formats.hf import processors, settings
from toktui.engine.runs.loading import load_tokenizer, load_vocabulary
from toktui.engine.tokenizer.inspection import unknown_characters
from toktui.engine.tokenizer.stages import AddedToken

WITH_VECTORS = (
    "command-r deepseek-coder deepseek-llm falcon gemma-4 gpt-2 llama-bpe llama-spm mpt phi-3 "
    "qwen2 qwen35 refact starcoder"
)
NAMES = {name for usual, others in llama_cpp._ALIASES.items() for name in (usual, *others.split())}
NEWER_THAN_CONDA_FORGES_BUILD = {"glm5", "hy_v4", "mellum2", "talkie"}


def published(name):
    return packaged(f"llama_cpp_vocabularies/ggml-vocab-{name}.gguf")


def llama_ids(path, text, *flags):
    command = ["llama-tokenize", "--model", path, "--ids", "--no-escape", "--stdin", *flags]
    return json.loads(subprocess.run(command, input=text.encode(), capture_output=True).stdout)


def adds(vocabulary):
    return tuple(processors.wrapping(settings.processor_of(vocabulary)))


def write_model(path, vocabulary, *, pre="gpt-2", tensors=0, **options):
    """Write a model as llama.cpp's converter does, with tensors of 1 MB."""
    writer = GGUFWriter(path, "gpt2", **options)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre)
    texts, kinds = pieces.texts_and_kinds(vocabulary)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([f"{texts[a]} {texts[b]}" for a, b in vocabulary.merges.values()])
    for number in range(tensors):
        writer.add_tensor(f"blk.{number}.weight", numpy.ones((512, 512), "float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.packages
@pytest.mark.parametrize("name", WITH_VECTORS.split())
def test_the_ids_are_those_of_llama_cpps_test_vectors(name):
    path = published(name)
    cases = path.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = path.with_suffix(".gguf.out").read_text(encoding="utf-8").splitlines()
    cases = cases if cases[-1] else cases[:-1]
    assert len(cases) > 40
    expected = [list(map(int, line.split())) for line in lines]
    assert load_vocabulary(path).encoder.encode_batch(cases) == expected


@pytest.mark.packages
@pytest.mark.llama_cpp
@pytest.mark.parametrize(
    "name", ["baichuan", "deepseek-coder", "deepseek-llm", "falcon", "gemma-4", "phi-3"]
)
def test_a_prompt_gets_llama_cpps_ids_and_so_does_its_export(name, tmp_path):
    vocabulary = load_vocabulary(published(name))
    names = [*list(vocabulary.named)[:20], *list(vocabulary.named)[-20:]]
    texts = [text for text in TEXTS if not unknown_characters(vocabulary, text)]
    text = ".\n".join(texts) + "".join(f"{token}a {token} \nb{token}" for token in names)
    before = [vocabulary.named[token] for token in adds(vocabulary)[0]]
    ours = vocabulary.encoder.allow(list(vocabulary.specials)).encode(text)
    assert before + ours == llama_ids(published(name), text)
    assert export(vocabulary, "gguf", tmp_path).verification.verified


@pytest.mark.packages
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bert-bge", "a WordPiece model"),
        ("nomic-bert-moe", "a Unigram model"),
        ("aquila", "stores no split pattern"),
        ("gpt-neox", "stores no split pattern"),
    ],
)
def test_the_other_vocabularies_are_refused_with_the_reason(name, message):
    with pytest.raises(ToktuiError, match=message):
        load_tokenizer(published(name))


@pytest.mark.packages
def test_a_file_that_names_no_split_takes_a_pattern():
    neox = load_tokenizer(published("gpt-neox"), pattern="gpt2").vocabulary
    assert neox == load_vocabulary(published("mpt"))


@pytest.mark.packages
def test_gemma_can_be_written_for_sentencepiece(tmp_path):
    exported = export(load_vocabulary(published("gemma-4")), "sentencepiece", tmp_path)
    assert exported.verification.verified


@pytest.mark.packages
def test_roles_templates_and_bos_are_kept(tmp_path):
    vocabulary = by_way_of_toktui_json(load_vocabulary(published("phi-3")), tmp_path)
    assert [vocabulary.special_id(role) for role in ("bos", "eos", "unk")] == [1, 32000, 0]
    assert adds(vocabulary) == (("<s>",), ())
    assert "<|user|>" in vocabulary.chat_template
    assert adds(load_vocabulary(published("llama-bpe"))) == (("<|begin_of_text|>",), ())


@pytest.mark.packages
@pytest.mark.parametrize("model", [in_the_folder("llama2/tokenizer.model")])
def test_llama_2_is_the_same_in_both_formats(model):
    assert load_vocabulary(published("llama-spm")) == load_vocabulary(model)


@pytest.mark.llama_cpp
@pytest.mark.parametrize("name", sorted(NAMES - NEWER_THAN_CONDA_FORGES_BUILD))
def test_each_name_splits_as_in_llama_cpp(name, tmp_path):
    path = write_model(tmp_path / "a.gguf", trained(r"[\s\S]{1,40}", 2500), pre=name)
    loaded = load_tokenizer(path)
    text = ".\n".join(filter(str.isascii, TEXTS) if loaded.notices else TEXTS)
    ids = llama_ids(path, text, "--no-bos", "--no-parse-special")
    assert loaded.vocabulary.encoder.encode(text) == ids


def test_an_export_reads_back_whole(tmp_path):
    vocabulary = with_tokens(None, b"ab", pattern="qwen2", specials={"<s>": 260, "</s>": 261})
    vocabulary = vocabulary.with_stages(added=(AddedToken("<think>", 262),))
    stored = settings.TokenizerSettings(
        {"chat_template": [{"name": "tools", "template": "{{ tools }}"}]}, [], "{{ messages }}"
    )
    vocabulary = settings.configure(vocabulary, stored, {"bos": "<s>", "eos": "</s>"}, ["eos"])
    again = load_vocabulary(export(vocabulary, "gguf", tmp_path).path)
    assert (again, again.roles, adds(again)) == (vocabulary, vocabulary.roles, ((), ("</s>",)))
    assert settings.named_templates(again) == {"default": "{{ messages }}", "tools": "{{ tools }}"}


@pytest.mark.llama_cpp
@pytest.mark.parametrize(
    "spec", list(map(in_the_folder, ["llama2", "mistral03/tokenizer.model", "phi3"]))
)
def test_sentencepieces_style_is_written(spec, tmp_path):
    vocabulary = load_vocabulary(spec)
    exported = export(vocabulary, "gguf", tmp_path)
    assert exported.verification.verified
    assert "Not compared" not in exported.verification.summary
    text = " " + ".\n".join(TEXTS) + "".join(f"{t}a {t} \nb" for t in list(vocabulary.named)[:20])
    ours = vocabulary.encoder.allow(list(vocabulary.specials)).encode(text)
    assert llama_ids(exported.path, text, "--no-bos") == ours
    again = load_vocabulary(exported.path)
    assert again.encoder.allow(list(again.specials)).encode(text) == ours
    no_bytes = vocabulary.with_model(fallback=replace(vocabulary.model.fallback, byte_ids=()))
    with pytest.raises(ToktuiError, match="has no byte tokens"):
        export(no_bytes, "gguf", tmp_path / "other")


def test_an_unknown_split_is_refused_by_its_name(tmp_path):
    with pytest.raises(ToktuiError, match="the split 'superbpe', which toktui does not know"):
        load_tokenizer(write_model(tmp_path / "a.gguf", trained("gpt2"), pre="superbpe"))


def test_a_split_model_is_read_from_its_first_file(tmp_path):
    write_model(tmp_path / "m.gguf", trained("gpt2"), tensors=2, split_max_tensors=1)
    first, second = sorted(tmp_path.glob("*.gguf"))
    with first.open("ab") as file:
        file.truncate(1 << 36)
    assert load_vocabulary(first) == load_vocabulary(tmp_path) == trained("gpt2")
    with pytest.raises(ToktuiError, match=r"later file of a split model.*m-00001-of-00002\.gguf"):
        load_tokenizer(second)


def test_only_the_start_of_a_model_is_downloaded(tmp_path, loopback_hub):
    content = write_model(tmp_path / "m.gguf", trained("gpt2"), tensors=20).read_bytes()
    loopback_hub.add_model("some/model", {"q4/m.gguf": content, "mmproj.gguf": b"GGUF"})
    with pytest.raises(ToktuiError, match=r"as in hf:some/model/q4/m\.gguf"):
        load_tokenizer("hf:some/model")
    loopback_hub.faults["m.gguf"] = [503]
    for _ in range(2):
        loaded = load_tokenizer("hf:some/model/q4/m.gguf")
        assert loaded.vocabulary == trained("gpt2")
    assert loaded.path.stat().st_size < 100_000
    assert len(loopback_hub.transfers("m.gguf")) <= 2
    with pytest.raises(ToktuiError, match=r"hf:some/model/mmproj\.gguf: it is cut off"):
        load_tokenizer("hf:some/model/mmproj.gguf")


@pytest.mark.parametrize("make", [like_llama, lambda: trained("qwen2", 300)])
def test_a_damaged_file_is_refused_or_works(make, tmp_path):
    content, path = export(make(), "gguf", tmp_path).path.read_bytes(), tmp_path / "bad.gguf"
    for end in random.Random(0).sample(range(len(content)), 100):
        path.write_bytes(content[:end])
        assert is_refused(path)
    outcomes = set()
    for copy in damaged_copies(content, 300):
        path.write_bytes(copy)
        outcomes.add(is_refused(path))
    assert outcomes == {True, False}


def entry(kind, rest):
    return struct.pack("<Q21sI", 21, b"tokenizer.ggml.tokens", kind) + rest


@pytest.mark.parametrize(
    ("keys", "body"),
    [
        (5 * 10**9, b""),
        (1, struct.pack("<Q", 5 * 10**9)),
        (1, entry(8, struct.pack("<Q", 5 * 10**9))),
        (1, entry(9, struct.pack("<IQ", 8, 5 * 10**9))),
        (1, entry(9, struct.pack("<IQ", 12, 2**63))),
    ],
    ids=["keys", "key", "text", "texts", "numbers"],
)
def test_a_claim_of_billions_is_refused_though_the_file_is_as_long(keys, body, tmp_path):
    with (tmp_path / "huge.gguf").open("wb") as file:
        file.write(struct.pack("<4sIQQ", b"GGUF", 3, 0, keys) + body)
        file.truncate(1 << 36)
    with pytest.raises(ToktuiError, match="its header claims"):
        load_tokenizer(tmp_path / "huge.gguf")


@pytest.mark.slow
def test_lists_that_are_not_the_tokenizers_own_are_not_kept(tmp_path):
    numbers = struct.pack("<IIQ", 9, 2, 20_000) + b"\xff" * 40_000
    entries = [struct.pack("<Q", 13) + b"tokenizer.%03d" % n + numbers for n in range(50)]
    (tmp_path / "a.gguf").write_bytes(struct.pack("<4sIQQ", b"GGUF", 3, 0, 50) + b"".join(entries))
    tracemalloc.start()
    try:
        assert is_refused(tmp_path / "a.gguf")
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
