"""A base's local path stays in the run's own record, and enters no export."""

import json

import pytest

import toktui
from support.exports import DOCUMENTS, export, trained
from toktui.engine.formats.table import FORMATS
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.run_file import load_run
from toktui.engine.tokenizer.ancestry import fingerprint

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def base(tmp_path):
    return export(trained("gpt2", 600), "hf", tmp_path / "private-folder", verify=False).path


@pytest.fixture
def extended(base, tmp_path):
    (tmp_path / "a.txt").write_text(DOCUMENTS[0][:9000], encoding="utf-8")
    return toktui.train(tmp_path / "a.txt", extend=base, add=20)


def test_no_export_holds_the_path(extended, tmp_path):
    out = tmp_path / "out"
    for name in FORMATS.keys() - {"model", "sentencepiece", "bpe-json"}:
        extended.export(name, f"{out / name}/", verify=False)
    extended.save(out / "saved")
    files = [
        *filter(lambda path: path.is_file(), out.rglob("*")),
        extended.run.path / "toktui.json",
    ]
    assert len(files) > len(FORMATS)
    assert [file for file in files if b"private-folder" in file.read_bytes()] == []


def test_an_export_names_its_base_by_name_and_fingerprint(base, extended, tmp_path):
    expected = (base.name, fingerprint(toktui.load(base).vocabulary))
    id_map = json.loads(extended.export("id-map", tmp_path / "map.json").read_bytes())
    lineage = json.loads(extended.export("json", tmp_path / "own.json").read_bytes())["lineage"]
    assert (id_map["base"], id_map["base_fingerprint"]) == expected
    assert (lineage["source"], lineage["fingerprint"]) == expected


def test_each_run_of_a_chain_still_knows_the_path(base, extended, tmp_path):
    pruned = toktui.prune(extended.run.path, tmp_path / "a.txt", vocab_size=500)
    for folder in (extended.run.path, pruned.run.path):
        assert load_tokenizer(folder).vocabulary.lineage.source == str(base)
        assert load_run(folder).vocabulary.lineage.source == str(base)
