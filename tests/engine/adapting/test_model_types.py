"""Earns the list of model types that may be pruned: each is built, adapted and run."""

import json

import numpy as np
import pytest

from support.models import extend, id_map, prune, write_tokenizer
from support.tiny_models import ID_NAME, random_model, tiny_config
from toktui.engine.base.context import Context
from toktui.engine.formats.base import ExportSettings
from toktui.engine.formats.model.building import build
from toktui.engine.formats.model.model_types import DEFAULT_IDS, TESTED, UntestedModelError
from toktui.engine.runs.loading import load_vocabulary

pytestmark = pytest.mark.torch

ROWS = 1020
SPECIALS = range(1000, ROWS)

# The optional parts of each type, and the settings that must fit its tiny size.
_MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_ssm": 64}
_ROPE_3D = {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 3, 3]}}
_LATENT = {"head_dim": 8}
_GEMMA_4 = {"enable_moe_block": True, "num_experts": 4, "top_k_experts": 2}
_GEMMA_4 |= {"moe_intermediate_size": 8}
_IMAGE = {"image_size": 8, "patch_size": 4}
CHANGES = {
    "bamba": _MAMBA | {"attn_layer_indices": [1]},
    "deepseek_v2": _LATENT,
    "deepseek_v3": _LATENT,
    "falcon_h1": _MAMBA,
    "gemma3": {"vision_config": _IMAGE, "mm_tokens_per_image": 4},
    "gemma4": {"text_config": _GEMMA_4},
    "gemma4_text": _GEMMA_4,
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "granitemoehybrid": _MAMBA | {"layer_types": ["mamba", "attention"] * 2},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "llama4": {"vision_config": _IMAGE},
    "llava": {"vision_config": _IMAGE},
    "mamba2": {"num_heads": 4, "n_groups": 1},
    "qwen2_vl": {"text_config": _ROPE_3D},
    "qwen2_5_vl": {"text_config": _ROPE_3D},
    "roberta": {"pad_token_id": 1},
    "whisper": {"max_source_positions": 8, "begin_suppress_tokens": [999]},
}  # fmt: skip


class Bench:
    """One tokenizer, pruned once and extended once, for all the models."""

    def __init__(self, folder):
        from tokenizers import Tokenizer

        self.base = folder / "tokenizer"
        write_tokenizer(self.base)
        tokenizer = Tokenizer.from_file(str(self.base / "tokenizer.json"))
        tokenizer.add_special_tokens([f"<special {rank}>" for rank in SPECIALS])
        tokenizer.save(str(self.base / "tokenizer.json"))
        config = self.base / "tokenizer_config.json"
        roles = dict.fromkeys(("pad_token", "unk_token", "sep_token", "cls_token"), "</s>")
        settings = json.loads(config.read_bytes()) | roles | {"mask_token": "<s>"}
        config.write_text(json.dumps(settings), encoding="utf-8")
        pruned = prune(self.base, folder, 400).run.path
        self.kept = [old for (old,) in id_map(pruned, folder)]
        self.pruned = load_vocabulary(pruned)
        self.extended = load_vocabulary(extend(self.base, folder, 20))

    def save(self, model_type, folder, changes=None):
        changes = CHANGES.get(model_type, {}) if changes is None else changes
        model = random_model(tiny_config(model_type, ROWS, SPECIALS, changes))
        model.save_pretrained(folder)
        for file in self.base.iterdir():
            (folder / file.name).write_bytes(file.read_bytes())
        return model

    def adapt(self, model, folder, vocabulary, **options):
        out = folder.with_name(str(vocabulary.size))
        out.mkdir(exist_ok=True)
        build(out, vocabulary, ExportSettings(model=str(folder), **options), Context())
        adapted, report = type(model).from_pretrained(out, output_loading_info=True)
        assert not report["missing_keys"] and not report["mismatched_keys"]
        return adapted.requires_grad_(False)

    def pruning_error(self, model, pruned, extra=(), **inputs):
        """The largest change of a kept token's logit, on text whose ids have mostly moved."""
        ids = [*range(370, 250, -10), 378, 379, 65, *map(self.kept.index, extra)]
        old = logits(model, [self.kept[rank] for rank in ids], **inputs)
        return (logits(pruned, ids, **inputs) - old[:, self.kept]).abs().max()


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    import torch

    folder, threads = tmp_path_factory.mktemp("types"), torch.get_num_threads()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKTUI_HOME", str(folder / "home"))
        made = Bench(folder)
    torch.set_num_threads(1)
    yield made
    torch.set_num_threads(threads)


def logits(model, ids, **inputs):
    import torch

    ids = torch.tensor([ids])
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = ids
    if model.config.model_type == "whisper":
        return model(torch.ones(1, 80, 16), **inputs).logits[0]
    return model(input_ids=ids, use_cache=False, **inputs).logits[0]


def ids_in(config, path=()):
    """Every setting that is an id, as transformers has it once it has applied its defaults."""
    for name, value in config.items():
        if isinstance(value, dict):
            yield from ids_in(value, (*path, name))
        elif ID_NAME.fullmatch(str(name)) and type(value) is int:
            yield (*path, name), value


@pytest.mark.parametrize("model_type", sorted(TESTED))
def test_a_listed_type_keeps_its_logits_when_it_is_pruned_or_extended(bench, tmp_path, model_type):
    model = bench.save(model_type, base := tmp_path / "base")
    pruned = bench.adapt(model, base, bench.pruned)
    assert bench.pruning_error(model, pruned) < 1e-4
    moved = {name: bench.kept[rank] for name, rank in ids_in(pruned.config.to_dict())}
    assert moved == dict(ids_in(model.config.to_dict()))

    if model_type != "whisper":  # which cannot be extended
        extended, ids = bench.adapt(model, base, bench.extended), [998, 500, 65, 996, 300, 999]
        assert (logits(extended, ids)[:, :ROWS] - logits(model, ids)).abs().max() < 1e-4
        assert logits(extended, [*ids, ROWS + 19])[-1, ROWS + 19].isfinite()


@pytest.mark.parametrize("model_type", ["gemma3", "llava"])
def test_a_pruned_model_finds_its_image(bench, tmp_path, model_type):
    import torch

    model = bench.save(model_type, base := tmp_path / "base")
    pruned, image = bench.adapt(model, base, bench.pruned), [model.config.image_token_id] * 4
    assert bench.pruning_error(model, pruned, image, pixel_values=torch.randn(1, 3, 8, 8)) < 1e-4


@pytest.mark.parametrize(
    ("model_type", "table"), [("gemma4", "embed_tokens_per_layer"), ("deepseek_v4", "tid2eid")]
)
def test_the_tiny_models_have_their_further_tables(model_type, table):
    model = random_model(tiny_config(model_type, ROWS, SPECIALS, CHANGES.get(model_type, {})))
    assert any(table in name and len(rows) == ROWS for name, rows in model.state_dict().items())


def test_a_type_that_hashes_ids_fails_the_comparison_and_is_not_listed(bench, tmp_path):
    hashing = {"ple_layer_ids": [1], "ngram_vocab_size_base": 50}
    model = bench.save("qwen4_moe", base := tmp_path / "base", {"text_config": hashing})
    with pytest.raises(UntestedModelError):
        bench.adapt(model, base, bench.pruned)
    pruned = bench.adapt(model, base, bench.pruned, untested_model=True)
    assert bench.pruning_error(model, pruned) > 0.01
    extended, ids = bench.adapt(model, base, bench.extended), [998, 500, 65, 996]
    assert (logits(extended, ids)[:, :ROWS] - logits(model, ids)).abs().max() < 1e-4


def test_settings_that_a_file_omits_are_moved_too(bench, tmp_path, monkeypatch):
    """Gemma 3's published files omit what equals the default. These defaults fit a tiny model."""
    model = bench.save("gemma3", base := tmp_path / "base")
    config = json.loads((base / "config.json").read_bytes())
    del config["text_config"]["vocab_size"]
    monkeypatch.setitem(DEFAULT_IDS, "gemma3", {"boi_token_index": config.pop("boi_token_index")})
    (base / "config.json").write_text(json.dumps(config), encoding="utf-8")
    pruned = bench.adapt(model, base, bench.pruned)
    assert bench.pruning_error(model, pruned) < 1e-4
    assert bench.kept[pruned.config.boi_token_index] == model.config.boi_token_index


def test_the_default_ids_are_those_of_transformers():
    from transformers import CONFIG_MAPPING

    theirs = {}
    for model_type in {*TESTED, *(f"{each}_text" for each in TESTED)} & set(CONFIG_MAPPING):
        defaults = CONFIG_MAPPING[model_type]().to_dict()
        ids = {
            name: value
            for name, value in defaults.items()
            if ID_NAME.fullmatch(name) and value and min(np.ravel(value)) >= 256
        }
        theirs |= {model_type: ids} if ids else {}
    assert theirs == DEFAULT_IDS
