"""Which of a model's files an export copies, leaves out, and removes from its destination."""

import json

import numpy as np
import pytest
from safetensors.numpy import save

from support.exports import export_job
from support.models import TEMPLATE, extend, folder_contents, write_model
from toktui.engine.base.errors import ToktuiError
from toktui.engine.exporting.request import Export
from toktui.engine.runs.loading import load_tokenizer

MODULES = [{"path": ""}, {"path": "1_Pooling"}, {"path": "2_Dense"}, {"path": "3_Normalize"}]
COPIED = {
    "LICENSE": b"terms",
    "LICENSE.model": b"more terms",
    "USE_POLICY.md": b"rules",
    "README.md": b"# A model",
    "chat_template.jinja": TEMPLATE.encode(),
    "additional_chat_templates/rag.jinja": b"{{ documents }}",
    "preprocessor_config.json": b'{ "size":224 }',
    "modules.json": json.dumps(MODULES).encode(),
    "1_Pooling/config.json": b'{"pooling_mode_cls_token": true}',
    "2_Dense/config.json": b"{}",
    "2_Dense/model.safetensors": save({"linear.weight": np.ones((4, 16), np.float32)}),
    "qformer_tokenizer/vocab.txt": b"a\nb\n",
    "prompts/system.txt": b"Be brief.",
}
# Each file, and how the note names it.
LEFT = {
    ".env": ".env",
    ".git/config.json": ".git/",
    "prompts/.draft.txt": "prompts/.draft.txt",
    "modeling_novel.py": "modeling_novel.py",
    "license.py": "license.py",
    "tokenizer.model": "tokenizer.model",
    "vocab.json": "vocab.json",
    "pytorch_model.bin": "pytorch_model.bin",
    "pytorch_model.bin.index.json": "pytorch_model.bin.index.json",
    "consolidated.safetensors": "consolidated.safetensors",
    "2_Dense/pytorch_model.bin": "2_Dense/pytorch_model.bin",
    "onnx/model.onnx": "onnx/",
    "onnx/config.json": "onnx/",
    "checkpoint-500/config.json": "checkpoint-500/",
    "trainer_state.json": "trainer_state.json",
    "optimizer.pt": "optimizer.pt",
    "logo.png": "logo.png",
}


def add_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def export(run, out, *, force=False, offline=False, **settings):
    """Returns the notices as one text."""
    exports = [Export.to("model", out).with_settings(**settings)]
    job = export_job(load_tokenizer(run), exports, force=force, offline=offline, verify=False)
    (exported,) = job.result()
    assert set(exported.files) <= {out / name for name in folder_contents(out)}
    return "\n".join(notice.text for notice in job.notices)


def test_every_file_is_copied_or_listed_and_the_hub_gives_the_same(tmp_path, loopback_hub):
    base = write_model(tmp_path / "base")
    own = folder_contents(base).keys()
    add_files(base, COPIED | dict.fromkeys(LEFT, b"left"))
    notices = export(extend(base, tmp_path), tmp_path / "local")
    written = folder_contents(tmp_path / "local")
    assert {name: written[name] for name in written.keys() - own} == COPIED
    assert notices.startswith("Left out") and "\n" not in notices
    assert set(LEFT.values()) <= set(notices.replace(",", "").split())

    loopback_hub.add_model("owner/tiny", folder_contents(base))
    run = extend("hf:owner/tiny", tmp_path)
    assert export(run, tmp_path / "hub") == notices
    assert export(run, tmp_path / "offline", offline=True) == notices
    assert folder_contents(tmp_path / "hub") == folder_contents(tmp_path / "offline") == written
    assert len(loopback_hub.transfers()) == len(written)


def test_offline_a_cache_that_toktui_did_not_fill_draws_a_warning(tmp_path, loopback_hub):
    from huggingface_hub import hf_hub_download

    base = write_model(tmp_path / "base")
    loopback_hub.add_model("owner/tiny", folder_contents(base))
    for name in folder_contents(base):
        cached = hf_hub_download("owner/tiny", name, endpoint=loopback_hub.front.url)
    run = extend(base, tmp_path)
    assert "only those that were cached" in export(
        run, tmp_path / "a", model="hf:owner/tiny", offline=True
    )
    assert not export(run, tmp_path / "b", model=cached.removesuffix(name))  # links to blobs
    assert folder_contents(tmp_path / "a") == folder_contents(tmp_path / "b")


def test_a_link_out_of_the_folder_and_a_corpus_are_not_copied(tmp_path):
    base = write_model(tmp_path / "base")
    add_files(tmp_path, {"private/notes.txt": b"secret"})
    add_files(base, {f"texts/{n}.txt": b"a" for n in range(101)} | {"big.txt": bytes(10_000_001)})
    (base / "notes.txt").symlink_to(tmp_path / "private" / "notes.txt")
    (base / "more").symlink_to(tmp_path / "private")
    notices = export(extend(base, tmp_path), tmp_path / "out")
    assert all(name in notices for name in ("notes.txt", "more/", "texts/", "big.txt"))
    assert not list((tmp_path / "out").rglob("*.txt"))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"adapter_config.json": b"{}"}, "cannot adapt an adapter"),
        ({"modules.json": b"{"}, "not a list of modules"),
        ({"modules.json": b'[{"path": "../other"}]'}, "module outside its folder"),
        ({"2_Dense/pytorch_model.bin": b""}, "needs 2_Dense/pytorch_model.bin"),
        ({"2_Dense/model.safetensors": save({"w": np.ones(1000)})}, "w in 2_Dense/model.safet"),
    ],
)
def test_a_part_that_cannot_be_carried_is_refused(tmp_path, files, words):
    run = extend(base := write_model(tmp_path / "base"), tmp_path, 10)
    add_files(base, {"modules.json": COPIED["modules.json"]} | files)
    with pytest.raises(ToktuiError, match=words):
        export(run, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ({}, r"has no file model\.safetensors"),
        ({"pytorch_model.bin": b"a pickle"}, r"has pytorch_model\.bin"),
        ({"model.safetensors.index.json": b'{"weight_map": {"a": "b"}}'}, "has no file b"),
    ],
)
def test_weights_that_the_hub_lacks_are_named(tmp_path, loopback_hub, weights, words):
    files = folder_contents(write_model(tmp_path / "base"))
    del files["model.safetensors"]
    loopback_hub.add_model("owner/tiny", files | weights)
    with pytest.raises(ToktuiError, match=words):
        export(extend("hf:owner/tiny", tmp_path), tmp_path / "out")


def test_a_new_template_replaces_the_old_wherever_a_processor_reads_it(tmp_path):
    old = json.dumps({"chat_template": TEMPLATE}).encode()
    places = {"chat_template.json": old, "processor_config.json": old}
    base = add_files(write_model(tmp_path / "base"), places | {"chat_template.jinja": b"old"})
    new = TEMPLATE.replace("assistant", "model")
    add_files(tmp_path, {"new.jinja": new.encode()})
    export(extend(base, tmp_path, chat_template=str(tmp_path / "new.jinja")), tmp_path / "out")
    written = folder_contents(tmp_path / "out")
    assert written["chat_template.jinja"] == new.encode()
    assert [json.loads(written[name]) for name in places] == [{"chat_template": new}] * 2


def test_force_leaves_nothing_that_would_be_loaded_with_the_new_model(tmp_path):
    earlier = write_model(tmp_path / "earlier", generation={"eos_token_id": 5})
    export(extend(add_files(earlier, COPIED), tmp_path), out := tmp_path / "out")
    stale = ("special_tokens_map.json", "model-00001-of-00002.safetensors")
    add_files(out, dict.fromkeys((*stale, "my_config.json", "2_Dense/notes.md"), b"{}"))
    run = extend(write_model(tmp_path / "base"), tmp_path)
    export(run, tmp_path / "fresh")
    assert not export(run, out, force=True)
    fresh, forced = folder_contents(tmp_path / "fresh"), folder_contents(out)
    assert fresh.items() <= forced.items()
    assert forced.keys() - fresh.keys() == {
        *("LICENSE", "LICENSE.model", "USE_POLICY.md", "README.md", "prompts/system.txt"),
        *("my_config.json", "2_Dense/notes.md", "qformer_tokenizer/vocab.txt"),
    }
    add_files(out, {"adapter_config.json": b"{}"})
    with pytest.raises(ToktuiError, match="earlier model's adapter"):
        export(run, out, force=True)
