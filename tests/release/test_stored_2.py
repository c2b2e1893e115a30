"""What users stored with the second release opens whole."""

import json
import os
import pickle
import shlex
from pathlib import Path

import pytest

import toktui
from support import release, release_2
from toktui.tui.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Windows cannot unpickle a PosixPath, and spells the paths in a checkpoint's digest otherwise.
posix_only = pytest.mark.skipif(os.name == "nt", reason="the release ran on POSIX")


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch, isolated):
    release_2.stand_up(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKTUI_HOME", str(tmp_path / "home"))


def read_json(*path):
    return json.loads(Path(*path).read_bytes())


def train_from(*sources):
    return release.summary(release.train({"sources": sources, "vocab_size": 500}))


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("ids_*")}


OPTIONS_OF_TRAINING = {
    *("preset", "alphabet", "min_frequency", "max_token_bytes", "special", "no_specials"),
    *("extend", "superword_from"),
}


@pytest.mark.parametrize("name", release_2.expected("runs"))
def test_a_run_gives_the_same_ids(name):
    assert release.summary(toktui.load(name)) == release_2.expected("runs")[name]


def test_runs_are_listed_with_their_recipes(cli):
    finished = cli("runs", "--json")
    assert finished.warnings == []
    listed = {run["name"]: run for run in finished.result["runs"]}
    assert listed.keys() == release_2.expected("runs").keys()
    for name in release_2.RUNS:
        record = read_json("home/runs", name, "run.json")
        assert listed[name]["vocab_size"] == record["vocab_size"]
        stored = record["recipe"]
        if "pruning" in record:  # that release also wrote down training's options, unused
            stored = {key: stored[key] for key in stored.keys() - OPTIONS_OF_TRAINING}
        assert {key: listed[name]["recipe"][key] for key in stored} == stored


@pytest.mark.parametrize("name", release_2.RUNS)
def test_the_printed_command_of_a_run_gives_the_same_merges(cli, name):
    record = Path("home/runs", name, "run.json")
    here = json.dumps(str(Path.cwd()))[1:-1].encode()
    record.write_bytes(record.read_bytes().replace(b"/tmp/toktui-work", here))
    (command,) = [
        run["command"] for run in cli("runs", "--json").result["runs"] if run["name"] == name
    ]
    cli(*shlex.split(command)[1:], "--out", "again", "--json")
    assert release.summary(toktui.load("again")) == release_2.expected("runs")[name]


def test_a_pruned_run_keeps_its_report():
    report = toktui.load("pruned").run.pruning
    released = read_json("home/runs/pruned/run.json")["pruning"]
    assert (report.cost, report.removed) == (released["cost"], released["removed"])


@pytest.mark.parametrize(("run", "_", "name"), release_2.EXPORTS)
def test_an_export_gives_the_same_ids(run, _, name):
    loaded = release.summary(toktui.load(f"exports/{name}"))
    assert loaded["ids"] == release_2.expected("runs")[run]["ids"]


@pytest.mark.parametrize("tokenizer", ["pruned", "exports/pruned.json", "pickles/pruned.pkl"])
@posix_only
def test_a_pruned_tokenizer_knows_the_ids_of_its_base(tokenizer):
    is_pickle = tokenizer.endswith(".pkl")
    loaded = pickle.loads(Path(tokenizer).read_bytes()) if is_pickle else toktui.load(tokenizer)
    ours, released = read_json(loaded.export("id-map", "again.json")), read_json("id_map.json")
    for key in ("base", "base_size", "vocab_size", "old_ids"):
        assert ours[key] == released[key]


def test_an_extended_run_knows_its_new_tokens():
    ours = read_json(toktui.load("extended").export("new-tokens", "again.json"))
    released = read_json("new_tokens.json")
    assert {key: ours[key] for key in released} == released


@posix_only
@pytest.mark.parametrize("name", release_2.expected("pickles"))
def test_a_pickled_tokenizer_works(name):
    tokenizer = pickle.loads(Path("pickles", f"{name}.pkl").read_bytes())
    released = release_2.expected("pickles")[name]
    assert release.summary(tokenizer) == released
    assert release.summary(pickle.loads(pickle.dumps(tokenizer))) == released


@posix_only
@pytest.mark.parametrize("name", ["designed", "loaded-folder", "hugging-face"])
def test_a_pickled_tokenizer_keeps_its_template_and_roles(name):
    tokenizer = pickle.loads(Path("pickles", f"{name}.pkl").read_bytes())
    ids, _ = tokenizer.render_conversation([{"role": "user", "content": "Hi"}])
    assert tokenizer.decode(ids) == "<|im_start|>user\nHi<|im_end|>\n"
    assert tokenizer.encode("", append="pad") == [tokenizer.encode_special("<pad>")]


@posix_only
def test_a_pickled_tokenizer_keeps_its_run():
    run = pickle.loads(Path("pickles/designed.pkl").read_bytes()).run
    assert (run.name, run.vocab_size, run.recipe.pattern) == ("designed", 500, "qwen2")


@pytest.mark.parametrize("names", [["whole"], ["1", "2", "3"], ["sum", "3"]], ids="+".join)
def test_counts_give_the_same_merges(names):
    sources = [f"counts/{name}.counts" for name in names]
    assert train_from(*sources) == release_2.expected("counts")["whole"]


@posix_only
@pytest.mark.parametrize("replaces_a_file", [False, True])
def test_an_interrupted_count_resumes(cli, replaces_a_file):
    if replaces_a_file:
        Path("interrupted/all.counts").write_bytes(b"older counts")
    finished = cli(*release_2.COUNT, "interrupted/all.counts", "--resume", "--json")
    assert "Resuming after" in finished.stderr
    assert finished.result["documents"] == 200
    assert train_from("interrupted/all.counts") == release_2.expected("counts")["whole"]


@posix_only
def test_an_interrupted_encoding_resumes(cli):
    finished = cli(*release_2.ENCODE, "interrupted/ids.bin", "--resume", "--json")
    assert "Resuming after" in finished.stderr
    assert files_in("interrupted") == files_in("encoded") != {}


@posix_only
def test_finished_work_is_recognised_by_resume(cli):
    assert "complete" in cli(*release_2.COUNT, "counts/whole.counts", "--resume").stderr
    assert "complete" in cli(*release_2.ENCODE, "encoded/ids.bin", "--resume").stderr


@pytest.mark.parametrize("name", release_2.ENCODINGS)
def test_an_encoding_gives_the_same_file_and_decodes(cli, name):
    upgrade = () if name == "plain.npy" else ("--delimiter", "eos")  # the changelog's step
    cli("encode", "plain", "corpus/a.txt", "--out", name, *release_2.ENCODINGS[name], *upgrade)
    assert Path(name).read_bytes() == Path("encoded", name).read_bytes()
    document = Path("corpus/a.txt").read_bytes().split(b"<|endoftext|>")[-1]
    assert document in cli("decode", "plain", f"encoded/{name}").stdout_bytes


def test_the_app_keeps_its_models_and_baselines():
    settings = Settings.load()
    assert (settings.models, settings.baselines) == (("hf:owner/name",), ("o200k",))


@pytest.mark.parametrize("command", release_2.expected("flags"))
def test_every_flag_is_accepted(cli, command):
    """An unknown flag is an error even beside `--help`, which spares running the command."""
    words = []
    for flag in release_2.expected("flags")[command]:
        words += [flag.removesuffix("="), "1"] if flag.endswith("=") else [flag]
    assert f"toktui {command}" in cli(command, *words, "--help", "-h").stdout
