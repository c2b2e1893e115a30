"""`--format model`, as far as files can show it. `test_in_torch.py` runs the models."""

import json
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import toktui
from support.exports import export_job
from support.models import (
    WIDTH,
    byte_fallback_tokenizer,
    export_model,
    extend,
    id_map,
    prune,
    write_model,
    write_tokenizer,
)
from support.models import folder_contents as contents
from support.training import documents, write
from toktui.engine.base.errors import AlreadyExistsError, Cancelled, ToktuiError, UsageError
from toktui.engine.exporting.request import Export
from toktui.engine.formats.model.weights import WeightFile
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.runs.loading import load_tokenizer, load_vocabulary
from toktui.engine.workflows.train import TrainRequest

INPUT, OUTPUT, BIAS = "model.embed_tokens.weight", "lm_head.weight", "lm_head.bias"
PER_LAYER = "model.embed_tokens_per_layer.weight"


def weights(folder):
    return load_file(folder / "model.safetensors")


def settings(folder, name="config.json"):
    return json.loads((folder / name).read_bytes())


def test_old_rows_keep_their_bits_and_new_ones_mix_their_pieces(tmp_path):
    base, out = write_model(tmp_path / "base"), tmp_path / "out"
    for name in ("LICENSE", "modeling.py", "tokenizer.model", "pytorch_model.bin"):
        (base / name).write_text("…", encoding="utf-8")
    run, before = extend(base, tmp_path), contents(base)
    exported = export_model(run, out)
    assert exported.verification.verified and "further training" in exported.caveat
    assert contents(base) == before
    assert contents(out).keys() == before.keys() - {
        "modeling.py",
        "tokenizer.model",
        "pytorch_model.bin",
    }
    assert len({file.stat().st_mode for file in out.iterdir()}) == 1

    old, new, tokens = weights(base), weights(out), load_vocabulary(base).tokens
    assert all(new[name][: len(old[name])].tobytes() == old[name].tobytes() for name in old)
    assert settings(out)["vocab_size"] == len(new[BIAS]) == 1200
    for rank, pieces in list(enumerate(id_map(run, tmp_path)))[1000:]:
        doubling = [2**place for place in range(len(pieces))]
        lengths = [len(tokens[piece]) for piece in pieces]
        for name, shares in ((INPUT, doubling), (OUTPUT, lengths), (BIAS, lengths)):
            expected = np.average(old[name][pieces], 0, shares)
            np.testing.assert_allclose(new[name][rank], expected, atol=1e-6)


def test_pruning_selects_rows_and_moves_every_id_in_the_settings(tmp_path):
    generation = {
        "eos_token_id": [999, 990],
        "pad_token_id": None,
        "suppress_tokens": [5, 995, 998],
        "bad_words_ids": [[995, 5], [998, 5]],
        "forced_decoder_ids": [[1, 997], [2, None]],
        "max_length": 999,
    }
    inner = {"vocab_size": 1000, "image_token_index": 997}
    base = write_model(tmp_path / "base", generation=generation, text_config=inner, pad_token_id=-1)
    run, out = prune(base, tmp_path, 400).run.path, tmp_path / "out"
    assert "new token" not in export_model(run, out).caveat
    kept = [old for (old,) in id_map(run, tmp_path)]
    for name in (INPUT, OUTPUT, BIAS):
        assert weights(out)[name].tobytes() == weights(base)[name][kept].tobytes()
    assert settings(out) == settings(base) | {
        "vocab_size": 400,
        "bos_token_id": 398,
        "eos_token_id": 399,
        "text_config": {"vocab_size": 400, "image_token_index": 397},
    }
    assert settings(out, "generation_config.json") == generation | {
        "eos_token_id": [399, kept.index(990)],
        "suppress_tokens": [5, 398],
        "bad_words_ids": [[398, 5]],
        "forced_decoder_ids": [[1, 397], [2, None]],
    }
    assert settings(out, "tokenizer.json")["post_processor"]["special_tokens"]["<s>"]["ids"] == [
        398
    ]


@pytest.mark.parametrize(
    ("old_rows", "add", "pad_to", "rows"),
    [
        (1088, 50, None, 1088),
        (1088, 100, None, 1152),
        (1088, -400, None, 640),
        (1088, 50, 1, 1050),
        (1000, 50, None, 1050),
        (1000, 50, 128, 1152),
        (1000, 50, 2000, 2000),
    ],
)
def test_padding(tmp_path, old_rows, add, pad_to, rows):
    base, out = write_model(tmp_path / "base", rows=old_rows), tmp_path / "out"
    run = extend(base, tmp_path, add) if add > 0 else prune(base, tmp_path, 1000 + add).run.path
    export_model(run, out, pad_to=pad_to)
    old, new = weights(base)[OUTPUT], weights(out)[OUTPUT]
    assert settings(out)["vocab_size"] == len(new) == rows
    assert (
        add < 0
        or not (new[1000 : min(1000 + add, old_rows), :1] == old[1000 : 1000 + add, :1]).any()
    )
    for row in range(1000 + add, rows):
        expected = old[row] if add > 0 and row < old_rows else old[:1000].mean(0)
        np.testing.assert_allclose(new[row], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("rows", "old", "pruned", "extended"),
    [
        pytest.param(999, 999, 599, 999, id="a token without a row"),
        pytest.param(1000, 1000, 600, 1200, id="just past the end"),
        pytest.param(1000, 1100, 1100, 1300, id="among the new ids"),
        pytest.param(1000, 50256, 50256, 50256, id="far past the end"),
    ],
)
def test_a_placeholder_without_a_row_keeps_its_meaning(tmp_path, rows, old, pruned, extended):
    base = write_model(tmp_path / "base", rows=rows, image_token_id=old)
    for run, new in [(prune(base, tmp_path).run.path, pruned), (extend(base, tmp_path), extended)]:
        out = export_model(run, tmp_path / "out", force=True).path
        assert settings(out)["image_token_id"] == new


@pytest.mark.parametrize(
    ("tensors", "words"),
    [
        ({"logit_offset": np.zeros(1000, "f")}, "logit_offset has 1,000 rows or columns"),
        ({INPUT: None, "input_embedding.weight": np.zeros((1100, WIDTH), "f")}, "has more rows"),
    ],
)
def test_a_table_of_another_length_than_the_embeddings_is_refused(tmp_path, tensors, words):
    base = write_model(tmp_path / "base", rows=1024, tensors=tensors, tie_word_embeddings=True)
    with pytest.raises(ToktuiError, match=words):
        export_model(extend(base, tmp_path), tmp_path / "out")


def test_pruning_keeps_the_tokens_that_a_module_names(tmp_path, loopback_hub):
    base = write_model(tmp_path / "base")
    (rare, *_) = set(range(990)) - {
        old for (old,) in id_map(prune(base, tmp_path).run.path, tmp_path)
    }
    (base / "1_LogitScore").mkdir()
    (base / "1_LogitScore/config.json").write_text(f'{{"true_token_id": {rare}}}', "utf-8")
    loopback_hub.add_model("owner/tiny", contents(base))
    for model in (base, "hf:owner/tiny"):
        run = prune(model, tmp_path).run.path
        out = export_model(run, tmp_path / "out", force=True).path
        moved = settings(out, "1_LogitScore/config.json")["true_token_id"]
        assert id_map(run, tmp_path)[moved] == [rare]


@pytest.mark.parametrize(
    ("architecture", "loader"),
    [
        ("LlamaForCausalLM", "AutoModelForCausalLM"),
        ("LlamaForSequenceClassification", "LlamaForSequenceClassification"),
        ("not a; name", "AutoModelForCausalLM"),
    ],
)
def test_the_printed_code_loads_the_models_own_class(tmp_path, architecture, loader):
    base = write_model(tmp_path / "base", architectures=[architecture])
    usage = export_model(extend(base, tmp_path), tmp_path / "out").usage
    assert f"model = {loader}.from_pretrained(" in usage


def test_the_printed_code_pools_a_sentence_transformer(tmp_path):
    (write_model(base := tmp_path / "base") / "1_Pooling").mkdir()
    (base / "1_Pooling/config.json").write_bytes(b"{}")
    assert "SentenceTransformer(" in export_model(extend(base, tmp_path), tmp_path / "out").usage


def test_a_row_that_only_the_settings_name_is_not_given_to_a_new_token(tmp_path):
    base, out = write_model(tmp_path / "base", rows=1024, pad_token_id=1003), tmp_path / "out"
    export_model(extend(base, tmp_path), out)
    moved = settings(out)["pad_token_id"]
    assert moved >= 1200
    assert (weights(out)[INPUT][moved] == weights(base)[INPUT][1003]).all()


def test_a_new_end_token_reaches_the_settings(tmp_path):
    base = write_model(tmp_path / "base", generation={"eos_token_id": 999})
    export_model(extend(base, tmp_path, eos="<|stop|>"), tmp_path / "out")
    assert settings(tmp_path / "out", "generation_config.json")["eos_token_id"] == [1199, 999]


def test_a_later_model_of_the_chain_gives_its_trained_rows(tmp_path):
    base, tuned = write_model(tmp_path / "base"), tmp_path / "tuned"
    larger = extend(base, tmp_path)
    export_model(larger, tuned)
    save_file({name: a + 1 for name, a in weights(tuned).items()}, tuned / "model.safetensors")
    small = prune(larger, tmp_path, 600, ["가나 가가 나가"]).vocabulary
    export_model("latest", tmp_path / "out", model=str(tuned))
    old, new = (each.ranks["가".encode()] for each in (load_vocabulary(larger), small))
    assert (weights(tmp_path / "out")[INPUT][new] == weights(tuned)[INPUT][old]).all()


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


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"quantization_config": {"bits": 4}}, "quantised .its config.json"),
        ({"tensors": {"layers.0.up.qweight": np.zeros((2, 2), np.int32)}}, "quantised .*qweight"),
        ({"tensors": {INPUT: None, "table": np.zeros((1000, WIDTH))}}, "no tensor has a name"),
        ({"tensors": {"square": np.zeros((1000, 1000), np.float16)}}, "square has 1,000 rows or"),
        ({"tensors": {"h.0.up_proj.weight": np.zeros((1000, WIDTH))}}, "up_proj.weight has 1,000"),
        ({"tensors": {"extra": np.zeros((1000, WIDTH))}, "ffn_dim": 1000}, "extra has 1,000 rows"),
        ({"tensors": {"token_ordering": np.arange(1000)}}, "its values may be ids too"),
        ({"tensors": {PER_LAYER: np.zeros((900, 4))}}, r"per_layer.weight is F64 of shape \[900"),
        ({"audio_config": {"vocab_offset": 990}}, "from its vocab_offset on"),
        ({"text_config": {"quantization_config": {"bits": 4}}}, "quantised .its config.json"),
        ({"tensors": {OUTPUT: np.zeros((WIDTH, 1000))}}, r"lm_head.weight is F64 of shape \[16"),
        ({"vocab_size": 1024}, "not its vocab_size"),
        ({"rows": 900}, "has 1,000 ids, but its embeddings 900"),
    ],
)
def test_weights_that_cannot_be_adapted_are_refused_by_name(tmp_path, changes, words):
    run = extend(write_model(tmp_path / "base", **changes), tmp_path, 10)
    with pytest.raises(ToktuiError, match=words):
        export_model(run, tmp_path / "new" / "out")
    assert not list(tmp_path.glob("new/*"))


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


def test_nothing_is_replaced_unasked_and_the_original_never(tmp_path):
    base, out = write_model(tmp_path / "base"), tmp_path / "out"
    run, before = extend(base, tmp_path), contents(base)
    export_model(run, out)
    first = contents(out)
    with pytest.raises(AlreadyExistsError):
        export_model(run, out)
    export_model(run, out, force=True)
    (tmp_path / "link").symlink_to(base)
    with pytest.raises(ToktuiError, match="both an input and an output"):
        export_model(run, tmp_path / "link", force=True)
    assert (contents(out), contents(base)) == (first, before)


@pytest.mark.parametrize("steps", ["prune", "prune extend", "extend prune"])
def test_no_export_replaces_the_first_tokenizer_of_a_chain(tmp_path, steps):
    base = run = write_model(tmp_path / "base")
    before = contents(base)
    for step in steps.split():
        run = extend(run, tmp_path) if step == "extend" else prune(run, tmp_path).run.path
    twin = Export.to("model", base).with_settings(model=str(write_model(tmp_path / "twin")))
    for export in (Export.to("hf", base), Export.to("json", base / "tokenizer.json"), twin):
        with pytest.raises(ToktuiError, match="both an input and an output"):
            export_job(load_tokenizer(run), [export], force=True).result()
    assert contents(base) == before


@pytest.mark.parametrize(
    "whisper", [{"generation": {"no_timestamps_token_id": 997}}, {"model_type": "whisper"}]
)
def test_rows_that_whisper_would_take_for_timestamps_are_refused(tmp_path, whisper):
    base = write_model(tmp_path / "base", **whisper)
    with pytest.raises(ToktuiError, match="for a timestamp"):
        export_model(extend(base, tmp_path), tmp_path / "out")
    pruned = prune(base, tmp_path).run.path
    with pytest.raises(ToktuiError, match="stand for timestamps"):
        export_model(pruned, tmp_path / "out", pad_to=64)
    assert export_model(pruned, tmp_path / "out").vocab_size == 600


def test_every_tensor_with_a_row_for_each_id_follows(tmp_path):
    random = np.random.default_rng(1)
    tables = {
        PER_LAYER: (0, random.normal(size=(1024, 4))),
        "model.layers.1.mlp.gate.tid2eid": (0, random.integers(0, 8, (1000, 2))),
        "model.layers.2.lookup.weight": (0, random.normal(size=(1000, 2, 3)).astype(np.float16)),
        "heads.0.kernel": (1, random.normal(size=(WIDTH, 1000))),
        "is_allowed": (0, random.random(1000) < 0.5),
    }
    unrelated = {"wpe.weight": (1000, WIDTH), "model.layers.0.attn.qkv_proj.weight": (1000, 4)}
    tensors = {name: random.normal(size=shape) for name, shape in unrelated.items()}
    tensors |= {name: table for name, (_, table) in tables.items()}
    base = write_model(tmp_path / "base", tensors=tensors, n_positions=1000, kv_size=250)
    for run, size in ((prune(base, tmp_path).run.path, 600), (extend(base, tmp_path), 1200)):
        export_model(run, out := tmp_path / str(size))
        new, pieces = weights(out), id_map(run, tmp_path)
        assert settings(out)["vocab_size_per_layer_input"] == size
        assert all(np.array_equal(new[name], tensors[name]) for name in unrelated)
        for name, (axis, table) in tables.items():
            old, rows = np.moveaxis(table, axis, 0), np.moveaxis(new[name], axis, 0)
            assert (len(rows), rows.dtype) == (size, table.dtype)
            for row, ids in zip(rows, pieces, strict=True):
                if len(ids) == 1 or table.dtype.kind != "f":
                    assert np.array_equal(row, old[ids[-1]])
                elif name != PER_LAYER:
                    np.testing.assert_allclose(row, old[ids].mean(0), atol=1e-2)


def test_ids_follow_under_any_name_and_other_numbers_stay(tmp_path):
    whole = {f"t{rank}": rank for rank in range(990)} | {"IMGIMGAZ": 993, "<image>": 997}
    others = {"layer_ids": [998], "speaker_id": 998, "codec": {"vocab_size": 2048, "pad_id": 998}}
    ids = {"image_patch_id": 997, "newline_id": 994, "heads": [{"stop_ids": [999]}]}
    base = write_model(tmp_path / "base", vocabulary_map=whole, **ids, **others)
    (base / "processor_config.json").write_text('{"image_id": 997}', encoding="utf-8")
    (base / "serving.json").write_text('{"stop_token_ids": [999], "id": 998}', encoding="utf-8")
    run, out = prune(base, tmp_path, 400).run.path, tmp_path / "out"
    export_model(run, out)
    kept, new = [old for (old,) in id_map(run, tmp_path)], settings(out)
    assert [new[name] for name in ids] == [397, kept.index(994), [{"stop_ids": [399]}]]
    assert {name: new[name] for name in others} == others
    assert {993, 994} < set(kept)
    assert new["vocabulary_map"] == {t: kept.index(i) for t, i in whole.items() if i in kept}
    assert settings(out, "processor_config.json") == {"image_id": 397}
    assert settings(out, "serving.json") == {"stop_token_ids": [399], "id": 998}


def test_a_size_that_is_omitted_is_written_where_the_language_model_reads_it(tmp_path):
    base = write_model(tmp_path / "base", rows=1024, text_config={"unpadded_vocab_size": 1000})
    config = {name: value for name, value in settings(base).items() if name != "vocab_size"}
    (base / "config.json").write_text(json.dumps(config), encoding="utf-8")
    export_model(extend(base, tmp_path), tmp_path / "out")
    sizes = {"vocab_size": 1280, "unpadded_vocab_size": 1200}
    assert settings(tmp_path / "out") == config | {"text_config": sizes}


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"model_type": "novel"}, "the type novel"),
        ({"model_type": None}, "no model_type"),
        ({"model_type": "llava", "text_config": {"model_type": "novel"}}, "the type novel"),
    ],
)
def test_an_untested_type_is_extended_freely_and_pruned_only_if_asked(tmp_path, cli, config, words):
    base = write_model(tmp_path / "base", **config)
    export_model(extend(base, tmp_path), tmp_path / "larger")
    smaller = prune(base, tmp_path).run.path
    for run in (smaller, extend(smaller, tmp_path, 400)):
        command = ("export", run, "-f", "model", "--out", tmp_path / "out", "--no-verify")
        refusal = " ".join(cli(*command, "--force", code=1).stderr.split())
        assert words in refusal and "--untested-model" in refusal
    assert not (tmp_path / "out").exists()
    assert "pruning was not tested" in " ".join(cli(*command, "--untested-model").stderr.split())
    with pytest.warns(UserWarning) as caught:
        toktui.load(smaller).export("model", tmp_path / "py", untested_model=True, verify=False)
    assert any("pruning was not tested" in str(each.message) for each in caught)
    recipe = make_recipe(tmp_path / "korean.txt", extend=smaller, add=5)
    with pytest.raises(UsageError, match=r"leave out --export model.*--untested-model"):
        TrainRequest(recipe, exports=["model"]).job().result()


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"model_type": "novel", "picture_marker": 997}, "997 as its picture_marker"),
        ({"im_start_token": 997}, "997 as its im_start_token in config.json"),
        ({"generation": {"stop_at": [[5, 999]]}}, "999 as its stop_at in generation_config.json"),
        ({"model_type": "roberta", "pad_token_id": 999}, "positions from its pad_token_id"),
    ],
)
def test_an_id_that_may_not_move_is_refused_even_if_asked(tmp_path, config, words):
    run = prune(write_model(tmp_path / "base", **config), tmp_path).run.path
    with pytest.raises(ToktuiError, match=words):
        export_model(run, tmp_path / "out", untested_model=True)


@pytest.mark.parametrize("command", ["train --headless --add 5 --extend", "prune -v 600"])
def test_a_run_is_not_saved_in_its_models_folder(tmp_path, cli, command):
    base, text = write_model(tmp_path / "base"), write(tmp_path / "text.txt", documents(20))
    before = contents(base)
    result = cli(*command.split(), base, text, "--out", base, "--force", code=2)
    assert "would hide its tokenizer" in result.stderr
    assert contents(base) == before


def test_no_export_replaces_the_run_that_was_pruned(tmp_path):
    parent = extend(write_model(tmp_path / "base"), tmp_path)
    loaded = load_tokenizer(prune(parent.name, tmp_path).run.path)
    with pytest.raises(ToktuiError, match="both an input and an output"):
        export_job(loaded, [Export.to("json", parent / "toktui.json")], force=True).run()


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


def test_shards_are_written_one_by_one_with_progress_and_can_be_cancelled(tmp_path, monkeypatch):
    base = write_model(tmp_path / "base")
    files = {name: f"part-{number}.safetensors" for number, name in enumerate(weights(base))}
    for name, tensor in weights(base).items():
        save_file({name: tensor}, base / files[name])
    (base / "model.safetensors").unlink()
    (base / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": files}), encoding="utf-8"
    )
    job = export_job(load_tokenizer(extend(base, tmp_path)), [Export.to("model", tmp_path / "out")])
    seen, write = [], WeightFile.write

    def watched_write(*arguments):
        seen.append(job.context.progress)
        write(*arguments)
        if len(seen) == 2:
            job.cancel()

    monkeypatch.setattr(WeightFile, "write", watched_write)
    with pytest.raises(Cancelled):
        job.result()
    assert [progress.phase for progress in seen] == ["writing"] * 2
    assert seen[0].fraction < seen[1].fraction < 1
    assert not list(tmp_path.glob("*out*"))


KILLED_BEFORE_COMMIT = """
import os, signal, sys, toktui
from toktui.engine.base.outputs import Staged
Staged.commit = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
toktui.load(sys.argv[1]).export("model", sys.argv[2], verify=False)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
@pytest.mark.parametrize(("format", "name"), [("model", "out"), ("json", "other.json")])
def test_the_next_export_beside_it_clears_what_a_killed_one_left(tmp_path, format, name):
    run, place = extend(write_model(tmp_path / "base"), tmp_path), tmp_path / "exports"
    command = [sys.executable, "-c", KILLED_BEFORE_COMMIT, run, place / "out"]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    assert not (place / "out").exists()
    assert list(place.glob(".*/**/model.safetensors"))
    export_job(str(run), [Export.to(format, place / name)], verify=False).run()
    assert [path.name for path in place.iterdir()] == [name]


def test_the_mapped_weights_of_a_model_do_not_count_against_the_memory_limit(tmp_path, monkeypatch):
    run = extend(write_model(tmp_path / "base"), tmp_path)
    job = export_job(load_tokenizer(run), [Export.to("model", tmp_path / "out")], verify=False)
    write, memory = WeightFile.write, job.context.memory

    def write_over_the_limit(*arguments):
        limit, memory.limit = memory.limit, 1
        job.context.sleep(0.2)  # the watchdog looks ten times meanwhile
        memory.limit = limit
        write(*arguments)

    monkeypatch.setattr(WeightFile, "write", write_over_the_limit)
    job.run()
    assert (tmp_path / "out" / "model.safetensors").exists()


def test_an_export_needs_neither_torch_nor_transformers(tmp_path, cli):
    run = extend(write_model(tmp_path / "base"), tmp_path)
    imports = cli("export", run, "-f", "model", env={"PYTHONPROFILEIMPORTTIME": 1}).stderr
    assert " safetensors" in imports
    assert not re.search(r" (torch|transformers)\b", imports)
