"""Which model `--format model` adapts, and when that model does not fit the tokenizer."""

import json

import pytest

from support.models import (
    INPUT,
    byte_fallback_tokenizer,
    export_model,
    extend,
    prune,
    weights,
    write_model,
    write_tokenizer,
)
from support.models import folder_contents as contents
from support.training import documents, write
from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.runs.loading import load_vocabulary
from toktui.engine.workflows.train import TrainRequest


def test_a_bare_vocabulary_takes_the_settings_of_its_model(tmp_path):
    base, bare = write_model(tmp_path / "base"), tmp_path / "bare.json"
    bare.write_bytes((base / "tokenizer.json").read_bytes())
    run = extend(bare, tmp_path)
    with pytest.raises(ToktuiError, match="--model"):
        export_model(run, tmp_path / "out")
    export_model(run, tmp_path / "out", model=str(base))
    new, old = load_vocabulary(tmp_path / "out"), load_vocabulary(base)
    assert (new.roles, new.chat_template) == (old.roles, old.chat_template)


def test_a_model_on_the_hub_is_found_where_the_base_came_from(tmp_path, loopback_hub, cli):
    loopback_hub.add_model("owner/tiny", contents(write_model(tmp_path / "base")))
    run = extend("hf:owner/tiny", tmp_path)
    assert not loopback_hub.transfers("model.safetensors")
    assert "not cached" in cli("export", run, "-f", "model", "--offline", code=1).stderr
    result = cli("export", run, "-f", "model", "--pad-to", "64", "--json").result
    assert len(weights(tmp_path / result["path"])[INPUT]) == 1216


def replace_tokenizer(folder):
    write_tokenizer(folder, byte_fallback_tokenizer)


def cut_weights_short(folder):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-9])


def keep_only_a_pickle(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def index_another_folder(folder):
    (folder / "model.safetensors").rename(folder.parent / "a.safetensors")
    index = {"weight_map": {INPUT: "../a.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index), encoding="utf-8")


def name_a_pruned_token(folder):
    (folder / "generation_config.json").write_text('{"eos_token_id": 995}', encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (replace_tokenizer, "id 0 is '<unk>' there, and '!' in the base"),
        (cut_weights_short, "not whole safetensors"),
        (keep_only_a_pickle, "has pytorch_model.bin"),
        (index_another_folder, "does not name files in its folder"),
        (name_a_pruned_token, "id 995 as its eos_token_id"),
        (lambda folder: (folder / "config.json").unlink(), "--model"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_by_name(tmp_path, change, words):
    run = prune(base := write_model(tmp_path / "base"), tmp_path, 400).run.path
    change(base)
    with pytest.raises(ToktuiError, match=words):
        export_model(run, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("lacking", "words"),
    [("config.json", "There is no model with"), ("model.safetensors", "has no model.safetensors")],
)
def test_a_base_without_a_model_is_refused_before_training(tmp_path, lacking, words):
    base, text = write_model(tmp_path / "base"), write(tmp_path / "text.txt", documents(20))
    recipe = make_recipe(text, extend=base, add=5)
    assert TrainRequest(recipe, out=tmp_path / "whole", exports=["model"]).job().result().exports
    (base / lacking).unlink()
    with pytest.raises(ToktuiError, match=words) as raised:
        TrainRequest(recipe, out=tmp_path / "run", exports=["model"]).job().result()
    assert "leave out --export model" in raised.value.remedy
    assert not (tmp_path / "run").exists()
