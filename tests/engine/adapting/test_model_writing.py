"""How `--format model` writes its folder, what it never replaces, and the code that it prints."""

import json
import re
import signal
import subprocess
import sys

import pytest
from safetensors.numpy import save_file

from support.exports import export_job
from support.models import (
    export_model,
    extend,
    prune,
    weights,
    write_model,
)
from support.models import folder_contents as contents
from support.training import documents, write
from toktui.engine.base.errors import AlreadyExistsError, Cancelled, ToktuiError
from toktui.engine.exporting.request import Export
from toktui.engine.formats.model.weights import WeightFile
from toktui.engine.runs.loading import load_tokenizer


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


def test_no_export_replaces_the_run_that_was_pruned(tmp_path):
    parent = extend(write_model(tmp_path / "base"), tmp_path)
    loaded = load_tokenizer(prune(parent.name, tmp_path).run.path)
    with pytest.raises(ToktuiError, match="both an input and an output"):
        export_job(loaded, [Export.to("json", parent / "toktui.json")], force=True).run()


@pytest.mark.parametrize("command", ["train --headless --add 5 --extend", "prune -v 600"])
def test_a_run_is_not_saved_in_its_models_folder(tmp_path, cli, command):
    base, text = write_model(tmp_path / "base"), write(tmp_path / "text.txt", documents(20))
    before = contents(base)
    result = cli(*command.split(), base, text, "--out", base, "--force", code=2)
    assert "would hide its tokenizer" in result.stderr
    assert contents(base) == before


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


@pytest.mark.slow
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
