"""Programs written against the release find every command, flag, JSON key and Python name."""

import json
import pickle
import threading

import pytest

import toktui
from support import release, release_2

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")

PYTHON_NAMES = release.expected("python") | release_2.expected("python")
del PYTHON_NAMES["RustBPETokenizer.tables"]  # no doc shows it

DOWNLOAD_KEYS = {
    *("event", "dataset", "folder", "held_out", "bytes", "received", "seconds"),
    *("files", "files[].name", "files[].bytes", "files[].fetched"),
}
PROGRESS_KEYS = {"event", "phase", "done", "total", "unit", "seconds", "phase_seconds"}


@pytest.mark.parametrize("command", release.expected("flags"))
def test_every_flag_is_accepted(cli, command):
    """An unknown flag is an error even beside `--help`, which spares running the command."""
    words = []
    for flag in release.expected("flags")[command]:
        words += [flag.removesuffix("="), "1"] if flag.endswith("=") else [flag]
    assert f"toktui {command}" in cli(command, *words, "--help", "-h").stdout


def test_an_unknown_flag_is_refused_even_beside_help(cli):
    assert "--no-such-flag" in cli("runs", "--no-such-flag", "--help", code=2).stderr


@pytest.mark.parametrize("word", ["--version", "-V", "--help", "-h", "help"])
def test_the_program_answers_for_itself(cli, word):
    assert "toktui" in cli(word).stdout


@pytest.mark.parametrize("name", release.JSON_COMMANDS)
def test_every_key_of_a_result_is_there(cli, name):
    result = cli(*release.JSON_COMMANDS[name].split(), "--json").result
    assert set(release.expected("json")[name]) - release.key_paths(result) == set()


def test_every_key_of_a_download_is_there(cli, loopback_hub):
    """The file stalls, so that there is progress to report."""
    loopback_hub.add_shards("fineweb-edu", 1)
    loopback_hub.faults["shard_00000.parquet"] = ["stall"]
    patience = threading.Timer(30, loopback_hub.resume.set)
    patience.start()
    with cli.start("download", "fineweb-edu", "-n", 1, "--json") as process:
        progress = json.loads(process.stdout.readline())
        loopback_hub.resume.set()
        result = json.loads(process.stdout.readlines()[-1])
    patience.cancel()
    assert progress.keys() >= {*PROGRESS_KEYS, "files_done", "files_total"}
    assert release.key_paths(result) >= DOWNLOAD_KEYS


@pytest.mark.parametrize("name", PYTHON_NAMES)
def test_a_python_name_takes_the_same_arguments(name):
    released = PYTHON_NAMES[name]
    now = release.parameters(release.find_name(name))
    positional = [each for each, kind, _ in released if kind in POSITIONAL]
    assert [each for each, kind, _ in now if kind in POSITIONAL][: len(positional)] == positional
    required = {each for each, _, optional in released if not optional}
    assert {each for each, kind, optional in now if not optional and "VAR" not in kind} <= required
    if not any(kind == "VAR_KEYWORD" for _, kind, _ in now):
        assert {each for each, kind, _ in released if "VAR" not in kind} <= {
            each[0] for each in now
        }


def test_the_names_are_still_exported():
    released = {name for name in PYTHON_NAMES if "." not in name}
    assert released - {"__version__"} <= set(toktui.__all__)


def test_train_takes_the_keywords_that_do_not_change_the_merges():
    """`release.RECIPES` has the others."""
    keywords = {"threads": 1, "max_memory": "8GB", "ray": None, "offline": True, "force": True}
    toktui.train("corpus", vocab_size=500, name="plain", **keywords)
    assert release.summary(toktui.load()) == release.expected("runs")["plain"]


def test_a_tokenizer_keeps_its_attributes():
    tokenizer = pickle.loads(pickle.dumps(toktui.load("plain")))
    assert tokenizer.bos_token_id == tokenizer.encode_special("<|bos|>")
    assert tokenizer(release.PROBE) == tokenizer.enc.encode_ordinary(release.PROBE)
    again = toktui.RustBPETokenizer(enc=tokenizer.enc, bos_token="<|bos|>")
    assert again.pattern == tokenizer.pattern
