import json
import re
import shlex
import signal
import sys

import numpy as np
import pytest

from support.cli import ENDLESS, InProcessCli
from support.training import SEPARATOR, documents, unspaced, write
from toktui.engine.runs import folders

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "corpus.txt", documents()).name


def files_under(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def test_a_fresh_machine_trains_on_the_sample_and_lists_the_run(cli):
    assert "no run yet" in cli("runs").stdout
    finished = cli("train", "--headless", "-v", 1024, "--sample-mb", 1)
    assert "reads sample" in finished.stderr
    assert re.search(r"^\[\d\d:\d\d:\d\d\] ", finished.stderr, re.MULTILINE)
    assert "\x1b" not in finished.stdout + finished.stderr
    for fact in ("1,024 tokens", "characters", "Cropped", "Skipped", "merging", "Peak RAM"):
        assert fact in finished.stdout
    assert "toktui export sample-1k --format nanochat" in finished.stdout
    assert "toktui export sample-1k --format hf" in finished.stdout
    assert "sample-1k" in cli("runs").stdout
    (row,) = cli("runs", "--json").result["runs"]
    assert (row["name"], row["latest"]) == ("sample-1k", True)


def test_json_reports_progress_and_a_command_that_repeats_the_run(cli, source, home):
    finished = cli(
        "train", source, "--json", "--vocab_size", "1e3", "--doc_cap", 300, "--special=<a b>"
    )
    result, progress = finished.result, finished.events[-2]
    assert (result["vocab_size"], result["merges"], result["cropped_documents"]) == (1000, 734, 200)
    assert progress["last_merge"]["frequency"] == folders.find_run("latest").frequencies[-1]
    InProcessCli(home)(*shlex.split(result["command"])[1:], "--name", "again")
    assert folders.find_run("again").vocabulary == folders.find_run(result["name"]).vocabulary


def test_exports_go_to_the_run_or_where_they_are_told(cli, source, tmp_path, nanochat_base):
    exports = ("--export", "json", "--export", "pickle", "--export", "nanochat")
    cli("train", source, "-v", 400, "--out", "run", *exports, "--export", "npy=bytes.npy")
    assert files_under(tmp_path / "run") == ["run.json", "seen.bin", "tokenizer.pkl", "toktui.json"]
    assert files_under(nanochat_base) == ["token_bytes.pt", "tokenizer.pkl"]
    assert np.load(tmp_path / "bytes.npy").shape == (400,)


@pytest.mark.parametrize("piped", [False, True])
def test_one_command_does_the_tinystories_tools_whole_job(cli, tmp_path, piped):
    text = SEPARATOR.join([*documents(), "Ω"])
    (tmp_path / "stories.txt").write_bytes(text.encode())
    cli(
        *("train", "-" if piped else "stories.txt", "--preset", "tinystories", "-v", 500),
        *("--sample-mb", 0.05, "--export", "bpe-json=bpe.json", "--encode", "ids.npy"),
        stdin=text if piped else b"",
    )
    vocab = json.loads((tmp_path / "bpe.json").read_text(encoding="utf-8"))["vocab"]
    ids = np.load(tmp_path / "ids.npy")
    assert (ids.dtype, vocab["499"]) == (np.uint16, "<MASK>")
    assert "".join(vocab[str(token)] for token in ids) == text


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["-v", 100], 2, "at least 265"),
        (["--name", "a", "--out", "b"], 2, "Give one of them"),
        (["--export", "yaml"], 2, "yaml"),
        (["--input-format", "xml"], 2, "xml"),
        (["--export", "gpt2"], 1, "cannot carry"),
        (["--preset", "tkn", "--export", "tiktoken"], 1, "cannot carry"),
        (["--export", "pickle=corpus.txt"], 1, "--force"),
        (["--export", "npy=a.npy", "--encode", "a.npy"], 2, "both write"),
        (["--out", "corpus.txt/run"], 1, "Cannot write"),
        (["--encode", "corpus.txt/a.npy"], 1, "Cannot write"),
        (["--max-memory", "10MB"], 1, "Raise --max-memory"),
    ],
)
def test_mistakes_are_found_before_any_text_is_read(cli, source, home, flags, code, message):
    assert message in cli("train", "-", *flags, stdin=ENDLESS, code=code).stderr
    assert not home.exists()


@posix
def test_a_full_disk_leaves_nothing_half_written(cli, source, home):
    import resource

    def shrink_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    finished = cli("train", source, "-v", 4000, code=1, preexec_fn=shrink_disk)
    assert "Cannot write" in finished.stderr
    assert not list(home.rglob("*"))


@pytest.mark.slow
@posix
@pytest.mark.parametrize("phase", ["counting", "merging"])
def test_ctrl_c_exits_130_and_leaves_nothing(cli, tmp_path, home, phase):
    source = "-" if phase == "counting" else write(tmp_path / "a.txt", [unspaced(20_000_000)])
    with cli.start("train", source, "--json", "-v", 500_000) as process:
        next(line for line in process.stdout if json.loads(line).get("phase") == phase)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not home.exists()


@pytest.mark.parametrize("flags", [[], ["--superword-from", 500], ["b.txt", "--mix", "1,1"]])
@pytest.mark.slow
def test_the_sample_that_a_memory_error_names_fits(cli, tmp_path, home, flags):
    write(tmp_path / "a.txt", [unspaced(40_000_000)])
    write(tmp_path / "b.txt", documents() * 50)
    command = ("train", "a.txt", *flags, "-v", 1000, "--max-memory", "250MB", "--threads", 2)
    advice = re.search(r"--sample-mb ([\d.]+)", cli(*command, code=1).stderr)
    assert not home.exists()
    result = cli(*command, "--sample-mb", advice[1], "--json").result
    assert 250e6 / 4 < result["peak_memory"] <= 250e6


def test_counts_of_characters_train_as_their_text(cli, source):
    cli("count", source, "--pattern", "whitespace", "--out", "a.counts")
    for name in (source, "a.counts"):
        cli("train", name, "--preset", "tinystories", "--sample-mb", 0, "-v", 300, "--name", name)
    assert folders.find_run("a.counts").vocabulary == folders.find_run(source).vocabulary
    assert "needs text" in cli("train", "a.counts", "--encode", "a.npy", code=2).stderr


def test_a_suffix_on_megabytes_is_refused_rather_than_read_as_no_limit(cli):
    assert "number of megabytes" in cli("train", "sample", "--sample-mb", "500M", code=2).stderr


def test_the_log_names_saving_once(cli):
    assert cli("train", "sample", "-v", 300, "--sample-mb", 0.1).stderr.count("] saving") == 1


def test_nanochat_is_not_advised_for_a_tokenizer_that_it_cannot_carry(cli):
    finished = cli("train", "-", "-v", 270, "--normalize", "nfc", stdin="low lower lowest newer")
    assert "nanochat" not in finished.stdout
    assert "Export it:" in finished.stdout


def test_compare_is_the_next_step_once_there_are_other_runs(cli):
    def comparison(name, *flags):
        printed = cli("train", "sample", "-v", 300, "--sample-mb", 0.1, "--name", name, *flags)
        found = re.search(r"Compare it: +toktui (.*)", printed.stdout)
        assert re.search(rf"toktui eval {name}\n", printed.stdout)
        return found and found[1]

    assert comparison("a", "--holdout", "5%") is None
    assert comparison("b", "--holdout", "10%") == "compare b a --data SOURCE"
    assert comparison("c", "--holdout", "5%") == "compare c a"
    assert len(cli("compare", "c", "a", "--sample-mb", 0.1, "--json").result["ranking"]) == 2
