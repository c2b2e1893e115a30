"""The rows that `--format model` writes, and the weights that it refuses.

These tests read only the files. `test_in_torch.py` runs the models.
"""

import numpy as np
import pytest
from safetensors.numpy import save_file

from support.models import (
    BIAS,
    INPUT,
    OUTPUT,
    WIDTH,
    export_model,
    extend,
    id_map,
    prune,
    settings,
    weights,
    write_model,
)
from support.models import folder_contents as contents
from toktui.engine.base.errors import ToktuiError
from toktui.engine.runs.loading import load_vocabulary

PER_LAYER = "model.embed_tokens_per_layer.weight"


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


def test_a_later_model_of_the_chain_gives_its_trained_rows(tmp_path):
    base, tuned = write_model(tmp_path / "base"), tmp_path / "tuned"
    larger = extend(base, tmp_path)
    export_model(larger, tuned)
    save_file({name: a + 1 for name, a in weights(tuned).items()}, tuned / "model.safetensors")
    small = prune(larger, tmp_path, 600, ["가나 가가 나가"]).vocabulary
    export_model("latest", tmp_path / "out", model=str(tuned))
    old, new = (each.ranks["가".encode()] for each in (load_vocabulary(larger), small))
    assert (weights(tmp_path / "out")[INPUT][new] == weights(tuned)[INPUT][old]).all()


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
