import json
from pathlib import Path

import pytest

from support.training import documents, job, train, write
from toktui.engine.base.context import Context
from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, UsageError
from toktui.engine.base.outputs import BusyError
from toktui.engine.formats.table import FORMATS
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.runs import folders
from toktui.engine.runs.paths import RUN_FILES
from toktui.engine.runs.run_file import load_run
from toktui.engine.workflows.new_run import new_run
from toktui.engine.workflows.train import TrainRequest

FIXTURE = Path(__file__).parents[1] / "fixtures" / "run-v1"


@pytest.fixture
def make(tmp_path):
    source = write(tmp_path / "corpus.txt", documents(20))
    return lambda **outputs: train(source, vocab_size=300, outputs=outputs).run


def test_a_run_reads_back_as_it_was_made(make):
    run = make()
    loaded = folders.find_run("latest")
    assert loaded == run
    assert loaded.vocabulary == run.vocabulary
    assert loaded.frequency_of(256) == max(run.frequencies)
    assert loaded.frequency_of(255) is loaded.frequency_of(291) is None


def test_unnamed_runs_never_replace_each_other(make):
    assert [make(force=True).name for _ in range(2)] == ["corpus-300", "corpus-300-2"]
    assert [run.name for run in folders.list_runs()] == ["corpus-300-2", "corpus-300"]


def test_a_run_named_as_a_folder_here_is_referred_to_by_its_path(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = make(name="corpus")
    assert run.reference == "corpus"
    (tmp_path / "corpus").mkdir()
    assert run.reference == str(run.path)


def test_a_named_run_is_replaced_only_by_force(make):
    first = make(name="mine")
    with pytest.raises(AlreadyExistsError):
        make(name="mine")
    assert make(name="mine", force=True).created > first.created


@pytest.mark.parametrize("name", ["", "..", "a/b", "latest", "gpt2", ".hidden", "a\n", "x" * 300])
def test_bad_names_are_refused(make, name):
    with pytest.raises(UsageError):
        make(name=name)


def test_latest_follows_saving_renaming_and_deleting(make, tmp_path):
    first, second = make(name="first"), make(out=tmp_path)
    assert folders.find_run("latest") == second
    folders.delete_run(second)
    assert [path.name for path in tmp_path.iterdir()] == ["corpus.txt"]
    assert folders.find_run("latest") == first
    folders.rename_run(make(name="third"), "best")
    assert folders.find_run("latest").name == "best"
    with pytest.raises(AlreadyExistsError):
        folders.rename_run(first, "best")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4}, "Upgrade"),
        ({"recipe": []}, "damaged"),
        ({"created": 1}, "damaged"),
        ({"vocab_size": "many"}, "damaged"),
        ({"seconds": {"merging": None}}, "damaged"),
        ({"sources": [{"name": "a", "documents": "b"}]}, "damaged"),
    ],
)
def test_a_bad_record_is_reported_and_hides_no_other_run(make, change, message):
    good, bad = make(), make()
    file = bad.path / "run.json"
    file.write_text(
        json.dumps(json.loads(file.read_text(encoding="utf-8")) | change), encoding="utf-8"
    )
    with pytest.raises(ToktuiError, match=message):
        load_run(bad.path)
    problems = []
    assert [run.path for run in folders.list_runs(problems)] == [good.path]
    assert len(problems) == 1


@pytest.mark.parametrize("merges", [0, 1, 35])
def test_a_listed_run_has_all_but_the_curves(tmp_path, merges):
    run = train(write(tmp_path / "a.txt", documents(20)), vocab_size=265 + merges).run
    (listed,) = folders.list_runs()
    assert listed.merges == merges
    assert vars(listed).items() < vars(run).items()


def test_the_users_own_folder_is_never_renamed(make, tmp_path):
    run = make(out=tmp_path / "project")
    with pytest.raises(ToktuiError, match="--out"):
        folders.rename_run(run, "other")
    assert (tmp_path / "project" / "run.json").exists()


def test_deleting_takes_the_runs_exports_and_nothing_else(make):
    run = make(name="mine", exports=["tiktoken", "hf", "npy", "pickle"])
    (run.path / "notes.md").write_text("mine", encoding="utf-8")
    edited = run.path / FORMATS["hf"].default_name / "tokenizer_config.json"
    edited.write_text("{}", encoding="utf-8")
    assert folders.delete_run(run) == sorted([edited.parent, run.path / "notes.md"])
    assert list(edited.parent.iterdir()) == [edited]
    bare = make(name="bare", exports=["hf"])
    assert folders.delete_run(bare) == []
    assert not bare.path.exists()


def test_retraining_leaves_no_export_with_the_old_ids(make, tmp_path):
    old = make(name="mine", exports=["tiktoken", "hf", "npy"])
    edited = old.path / FORMATS["npy"].default_name
    edited.write_bytes(b"edited")
    outputs = {"name": "mine", "force": True}
    again = job(tmp_path / "corpus.txt", vocab_size=280, outputs=outputs)
    again.result()
    assert {path.name for path in old.path.iterdir()} == {*RUN_FILES, edited.name}
    (warning,) = (notice.text for notice in again.notices if notice.level == "warning")
    assert edited.name in warning


def test_format_version_1_stays_readable():
    run = load_run(FIXTURE)
    assert (run.vocab_size, run.documents, run.frequencies) == (259, 1, (4, 2, 2))
    assert run.vocabulary.tokens[256:] == (b"aa", b"ab", b"aaab")


def test_trainings_at_the_same_time_get_names_of_their_own(make, tmp_path):
    unnamed = TrainRequest(make_recipe(tmp_path / "corpus.txt", vocab_size=300))
    with new_run(unnamed, Context()) as reserved:
        assert (reserved.path.name, make().name) == ("corpus-300", "corpus-300-2")
        with pytest.raises(BusyError):
            make(name="corpus-300")
