"""What users stored with the release opens whole."""

import json
import os
import pickle
import sys
from pathlib import Path

import pytest

import toktui
from support import release
from support.app import open_app

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def read_json(*path):
    return json.loads(Path(*path).read_bytes())


def train_from(*sources):
    return release.summary(release.train({"sources": sources}))


def shards_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("ids_*.npy")}


@pytest.mark.parametrize("name", release.expected("runs"))
def test_a_run_gives_the_same_ids(name):
    assert release.summary(toktui.load(name)) == release.expected("runs")[name]


def test_runs_are_listed_with_their_recipes(cli):
    finished = cli("runs", "--json")
    assert finished.warnings == []
    listed = {run["name"]: run for run in finished.result["runs"]}
    assert listed.keys() == release.expected("runs").keys()
    for name, run in listed.items():
        record = read_json("home/runs", name, "run.json")
        assert run["vocab_size"] == record["vocab_size"]
        assert run["documents"] == sum(source["documents"] for source in record["sources"])
        assert {key: run["recipe"][key] for key in record["recipe"]} == record["recipe"]


def test_the_latest_run_is_remembered():
    Path("home/latest").write_bytes(bytes(Path("home/runs/chars").absolute()))
    assert release.summary(toktui.load()) == release.expected("runs")["chars"]


def test_a_run_can_be_cut_to_the_size_of_a_smaller_one():
    toktui.load("plain").export("json", "cut.json", vocab_size=400)
    assert release.summary(toktui.load("cut.json")) == release.summary(
        release.train({"vocab_size": 400})
    )


def test_an_extended_run_knows_its_new_tokens():
    toktui.load("extended").export("new-tokens", "again.json")
    ours, released = read_json("again.json"), read_json("new_tokens.json")
    assert {key: ours[key] for key in released} == released
    old_ids = read_json(toktui.load("extended").export("id-map"))["old_ids"]
    assert old_ids[released["base_size"] :] == [token["old_ids"] for token in released["tokens"]]


@pytest.mark.parametrize("name", release.EXPORTS.values())
def test_an_export_gives_the_same_ids(name):
    pattern = "nanochat" if name.endswith(".tiktoken") else None  # which that release assumed
    loaded = release.summary(toktui.load(f"exports/{name}", pattern=pattern))
    assert loaded["ids"] == release.expected("runs")["plain"]["ids"]


posix_pickles = pytest.mark.skipif(os.name == "nt", reason="Windows cannot unpickle a PosixPath")


@posix_pickles
@pytest.mark.parametrize("name", ["trained", "hugging-face"])
def test_a_pickle_opens_before_toktui_is_imported(cli, name):
    program = "import pickle, sys; print(*pickle.load(sys.stdin.buffer).encode(sys.argv[1]))"
    content = Path("pickles", f"{name}.pkl").read_bytes()
    ids = cli("the farmer", command=[sys.executable, "-c", program], stdin=content).stdout.split()
    assert list(map(int, ids)) == pickle.loads(content).encode("the farmer")


@posix_pickles
@pytest.mark.parametrize("name", release.expected("pickles"))
def test_a_pickled_tokenizer_works(name):
    tokenizer = pickle.loads(Path("pickles", f"{name}.pkl").read_bytes())
    released = release.expected("pickles")[name]
    assert type(tokenizer) in (toktui.RustBPETokenizer, toktui.HuggingFaceTokenizer)
    assert release.summary(tokenizer) == released
    assert release.summary(pickle.loads(pickle.dumps(tokenizer))) == released
    assert tokenizer.decode(tokenizer.encode(release.PROBE)) == release.PROBE
    if released["specials"]:
        assert tokenizer.encode("", prepend="bos") == [tokenizer.encode_special("<|bos|>")]
    tokenizer.save("saved")
    assert release.summary(type(tokenizer).from_directory("saved")) == released
    if isinstance(tokenizer, toktui.RustBPETokenizer):
        assert release.summary(toktui.load(tokenizer.export("json", "saved.json"))) == released


@pytest.mark.parametrize("names", [["whole"], ["1", "2", "3"], ["sum", "3"]], ids="+".join)
def test_counts_give_the_merges_of_their_text(names):
    sources = [f"counts/{name}.counts" for name in names]
    assert train_from(*sources) == release.expected("recipes")["default"]


def test_parts_are_checked_against_new_parts(cli):
    cli(*release.COUNT, "new.counts", "--part", "2/3")
    mixed = ("counts/1.counts", "new.counts", "counts/3.counts")
    assert cli("train", *mixed, "-v", 600, "--json").warnings == []
    assert release.summary(toktui.load()) == release.expected("recipes")["default"]
    for old in ("counts/2.counts", "counts/sum.counts"):
        with pytest.raises(toktui.ToktuiError, match="both hold part 2/3"):
            train_from(old, "new.counts")
    with pytest.warns(UserWarning, match="Part 3/3 of corpus is missing"):
        train_from("counts/1.counts", "new.counts")
    with pytest.warns(UserWarning, match="counts twice"):
        train_from("counts/whole.counts", "corpus")


# A checkpoint's digest covers its sources' paths, which Windows spells with backslashes.
same_paths = pytest.mark.skipif(os.name == "nt", reason="the release ran on POSIX")


@same_paths
def test_an_interrupted_count_resumes(cli):
    finished = cli(*release.COUNT, "interrupted/all.counts", "--resume", "--json")
    assert "Resuming after" in finished.stderr
    assert any("invalid UTF-8" in warning for warning in finished.warnings)
    assert finished.result["documents"] == 200
    assert train_from("interrupted/all.counts") == release.expected("recipes")["default"]
    assert [path.name for path in Path("interrupted").glob("*counts*")] == ["all.counts"]


@same_paths
def test_an_interrupted_encoding_resumes(cli):
    finished = cli(*release.ENCODE, "interrupted/ids.npy", "--resume", "--json")
    assert "Resuming after" in finished.stderr
    assert any("invalid UTF-8" in warning for warning in finished.warnings)
    assert shards_in("interrupted") == shards_in("encoded") != {}
    ours, released = (read_json(folder, "ids.npy.json") for folder in ("interrupted", "encoded"))
    for key in ("documents", "text_bytes", "tokens", "files"):
        assert ours[key] == released[key]


@same_paths
def test_finished_work_is_recognised_by_resume(cli):
    assert "complete" in cli(*release.COUNT, "counts/whole.counts", "--resume").stderr
    assert "complete" in cli(*release.ENCODE, "encoded/ids.npy", "--resume").stderr


@pytest.mark.parametrize("name", ["ids.npy.json", "plain.bin"])
def test_a_manifest_says_how_to_decode(cli, name):
    finished = cli("decode", "plain", f"encoded/{name}")
    document = Path("corpus/a.txt").read_bytes().split(b"<|endoftext|>")[-1]
    assert document in finished.stdout_bytes
    assert finished.stderr == ""


async def test_the_app_keeps_its_settings_and_a_users_theme():
    async with open_app() as user:
        assert user.app.current_theme.name == "paper"
        assert user.app.current_theme.primary == "#123456"
        await user.press("7")
        await user.see("▀")  # a run's curve, in blocks rather than braille
