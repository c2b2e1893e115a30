"""Adapted models, loaded and run in transformers."""

import inspect
import json
import math
import random
import re
import shlex
import textwrap
from pathlib import Path

import pytest

from support.models import (
    byte_fallback_tokenizer,
    byte_level_tokenizer,
    export_model,
    extend,
    id_map,
    prune,
    write_tokenizer,
)
from support.training import HANGUL, documents, write
from toktui.cli.app import run as run_command
from toktui.engine.base.context import Context
from toktui.engine.evaluation import samples
from toktui.engine.hub import models as hub

pytestmark = pytest.mark.torch

SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
PAGE = Path(__file__).parents[3] / "docs" / "adapting.md"


def load(folder):
    """In float32, where rounding cannot hide a wrong row."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    assert not report["missing_keys"] and not report["mismatched_keys"]
    return AutoTokenizer.from_pretrained(folder), model.requires_grad_(False)


def logits(model, ids):
    import torch

    return model(torch.tensor([ids])).logits[0]


def greedy(model, ids, most=8):
    import torch

    prompt = torch.tensor([ids])
    mask = torch.ones_like(prompt)
    return model.generate(prompt, attention_mask=mask, max_new_tokens=most, do_sample=False)[
        0
    ].tolist()


def assert_close(new, old):
    import torch

    torch.testing.assert_close(new, old, atol=1e-4, rtol=1e-5)


def check_extended(base, folder, prompt, most=8):
    """`prompt` gives ids from a tokenizer. Returns what the model generates."""
    (old_tokenizer, old), (tokenizer, new) = base, load(folder)
    ids, size = prompt(old_tokenizer), len(old_tokenizer)
    assert prompt(tokenizer) == ids
    assert_close(logits(new, ids)[:, :size], logits(old, ids)[:, :size])
    answer = greedy(new, ids, most)
    assert answer == greedy(old, ids, most)
    return tokenizer, answer[len(ids) :]


def check_pruned(base, folder, kept, prompt):
    (old_tokenizer, old), (tokenizer, new) = base, load(folder)
    ids = prompt(tokenizer)
    assert [kept[each] for each in ids] == prompt(old_tokenizer)
    assert_close(logits(new, ids)[:, : len(kept)], logits(old, prompt(old_tokenizer))[:, kept])
    assert kept[new.generation_config.eos_token_id] == old.generation_config.eos_token_id
    assert len(tokenizer) == len(kept)
    return tokenizer, greedy(new, ids, 12)[len(ids) :]


def generate_model(folder, kind, tokenizer, dtype, shard_size, **config):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": 1000}
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **sizes | write_tokenizer(folder, tokenizer) | config)
    model = AutoModelForCausalLM.from_config(config).requires_grad_(False)
    head = model.get_output_embeddings()
    head.weight[1000:] = 0
    if head.bias is not None:
        head.bias.normal_(std=0.1)
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard_size)
    return folder


def stored_tensors(folder):
    from safetensors.torch import load_file

    return {n: t for file in folder.glob("*.safetensors") for n, t in load_file(file).items()}


UNTIED = {"tie_word_embeddings": False}
GENERATED = {
    "untied, sharded": ("llama", byte_level_tokenizer, "bfloat16", "70kB", UNTIED),
    "byte fallback": ("llama", byte_fallback_tokenizer, "float16", "1GB", UNTIED),
    "output bias": ("phi", byte_level_tokenizer, "float32", "1GB", UNTIED),
    "tied, padded": (
        "qwen3", byte_level_tokenizer, "bfloat16", "1GB",
        {"tie_word_embeddings": True, "vocab_size": 1088},
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", GENERATED)
def test_a_generated_model_is_extended_pruned_and_swapped(tmp_path, case):
    import torch

    *recipe, config = GENERATED[case]
    folder = generate_model(tmp_path / "base", *recipe, **config)
    base, text = load(folder), documents(3, lexicon=100)[0][:60]

    def prompt(tokenizer):
        return tokenizer(text)["input_ids"]

    larger = extend(folder, tmp_path)
    export_model(larger, tmp_path / "larger")
    tokenizer, _ = check_extended(base, tmp_path / "larger", prompt)
    assert max(tokenizer(documents(1, letters=HANGUL)[0])["input_ids"]) > 1100
    old, new = stored_tensors(folder), stored_tensors(tmp_path / "larger")
    assert all(torch.equal(new[name][:1000], old[name][:1000]) for name in old)
    assert {tensor.dtype for tensor in new.values()} == {getattr(torch, recipe[2])}
    if config.get("tie_word_embeddings"):
        rows, pieces = old["model.embed_tokens.weight"], id_map(larger, tmp_path)[1199]
        mean = rows[pieces].double().mean(0).to(rows.dtype)
        assert torch.equal(new["model.embed_tokens.weight"][1199], mean)
    if "sharded" in case:
        index = json.loads((tmp_path / "larger" / "model.safetensors.index.json").read_bytes())
        assert len(set(index["weight_map"].values())) > 2
        assert index["metadata"]["total_size"] == sum(tensor.nbytes for tensor in new.values())

    smaller = prune(folder, tmp_path, 640).run.path
    export_model(smaller, tmp_path / "smaller")
    kept = [old for (old,) in id_map(smaller, tmp_path)]
    check_pruned(base, tmp_path / "smaller", kept, prompt)

    export_model(extend(smaller, tmp_path, 360), tmp_path / "swapped")
    tokenizer, swapped = load(tmp_path / "swapped")
    assert len(tokenizer) == 1000
    assert_close(
        logits(swapped, prompt(tokenizer))[:, :640], logits(base[1], prompt(base[0]))[:, kept]
    )


def drawn_korean():
    """Hangul drawn from XLM-R's pieces at the frequencies that it learned from real text."""
    folder = hub.fetch_tokenizer("FacebookAI/xlm-roberta-base", Context())
    vocab = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
    odds = {piece: math.exp(score) for piece, score in vocab if re.fullmatch("▁?[가-힣]+", piece)}
    pieces = random.Random(0).choices(list(odds), list(odds.values()), k=300_000)
    return "".join(pieces).replace("▁", " ")


@pytest.fixture
def held_out_korean(tmp_path, monkeypatch):
    """Works in a folder that has the sources of the docs' commands."""
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "korean" / "a.txt", textwrap.wrap(drawn_korean(), 2000))
    modules = (json.decoder, inspect, re, shlex, textwrap)
    texts = [*map(inspect.getsource, modules), QUESTION[0]["content"], "The capital is Paris."]
    write(
        tmp_path / "code" / "a.jsonl", [part for text in texts for part in text.split("\n\n")] * 2
    )
    return (Path(samples.__file__).parent / "korean.txt").read_text(encoding="utf-8")


def assert_far_fewer_tokens(old_tokenizer, tokenizer, text):
    ids = tokenizer.encode(text)
    assert len(ids) <= 0.4 * len(old_tokenizer.encode(text))
    assert tokenizer.decode(ids) == text


@pytest.mark.hub
def test_the_commands_of_the_docs_adapt_smollm2(held_out_korean, tmp_path):
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S)
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        # A command with `hf:OWNER/NAME` is for a model of the reader's choice.
        for line in re.findall(r"^toktui (?!.*hf:OWNER/NAME)(.*)", code, re.M):
            assert run_command(shlex.split(line)) == 0, line
    base = load(SMOL)

    def prompt(tokenizer):
        return tokenizer.apply_chat_template(QUESTION, add_generation_prompt=True)["input_ids"]

    tokenizer, answer = check_extended(base, "smol-ko", prompt, most=16)
    assert tokenizer.decode(answer) == "The capital of France is Paris.<|im_end|>"
    assert_far_fewer_tokens(base[0], tokenizer, held_out_korean)

    kept = [old for (old,) in id_map("coder", tmp_path)]
    tokenizer, answer = check_pruned(base, "smol-code", kept, prompt)
    assert tokenizer.decode(answer) == "The capital of France is Paris.<|im_end|>"


@pytest.mark.hub
def test_gpt2_is_extended_and_pruned(held_out_korean, tmp_path):
    base = load(GPT2)

    def prompt(tokenizer):
        return tokenizer.encode(QUESTION[0]["content"] + "<|endoftext|>The capital is")

    for line in (
        f"train korean --extend hf:{GPT2} --add 4096 --headless --export model=larger",
        f"prune hf:{GPT2} code -v 8000",
        "export --format model --out smaller",
    ):
        assert run_command(line.split()) == 0
    tokenizer, _ = check_extended(base, "larger", prompt)
    assert_far_fewer_tokens(base[0], tokenizer, held_out_korean)
    check_pruned(base, "smaller", [old for (old,) in id_map("latest", tmp_path)], prompt)
