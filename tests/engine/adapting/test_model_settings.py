"""The ids and sizes that `--format model` rewrites in a model's settings."""

import json

import pytest

import toktui
from support.models import (
    BIAS,
    INPUT,
    OUTPUT,
    export_model,
    extend,
    id_map,
    prune,
    settings,
    weights,
    write_model,
)
from support.models import folder_contents as contents
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.workflows.train import TrainRequest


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
