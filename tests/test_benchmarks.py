"""The benchmark runs, and its checks can fail. Nothing here is timed, and no peer is installed."""

import subprocess
import sys
from pathlib import Path

import pytest

import toktui
from support.encoding import make_documents, write_text
from support.models import write_tokenizer

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the benchmark needs wait4")


@pytest.fixture
def benchmark(tmp_path):
    def run(*arguments):
        corpus = write_text(tmp_path / "tiny.txt", make_documents(200))
        command = [sys.executable, "-m", "benchmarks", corpus, "--work", tmp_path / "work"]
        command += ["--repeat", "1", "--vocab-size", "400", *arguments]
        return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")

    return run


def install_as_rustbpe(work, script):
    folder = work / "peers" / "rustbpe-0.1.0-pyarrow"
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "python").write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
    (folder / "bin" / "python").chmod(0o755)
    (folder / "ready").touch()


def test_the_real_rustbpe_gives_identical_merges(tmp_path, benchmark):
    install_as_rustbpe(tmp_path / "work", f'exec "{sys.executable}" "$@"')
    finished = benchmark("--cases", "train", "--peers", "rustbpe")
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("identical merges") == 2
    assert "floor: reading Parquet" in finished.stdout


def test_other_merges_are_a_fault(tmp_path, benchmark):
    install_as_rustbpe(tmp_path / "work", 'echo 6162 > "$7"')
    finished = benchmark("--cases", "train", "--peers", "rustbpe")
    assert finished.returncode == 1
    assert "DIFFERENT merges" in finished.stdout


@pytest.mark.slow
def test_transformers_runs_in_the_cases_like_and_chat(tmp_path, benchmark):
    pytest.importorskip("transformers")
    folder = tmp_path / "work" / "peers" / "transformers-5.27.1-jinja2-tokenizers==0.23.3"
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "python").write_text(
        f'#!/bin/sh\n"{sys.executable}" "$@"\n', encoding="utf-8"
    )
    (folder / "bin" / "python").chmod(0o755)
    (folder / "ready").touch()
    write_tokenizer(tmp_path / "model")
    finished = benchmark("--cases", "like", "--model", tmp_path / "model")
    assert finished.stdout.count("held-out tokens") == 2, finished.stderr
    finished = benchmark("--cases", "chat", "--conversations", "50")
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("identical ids and masks") == 2


@pytest.mark.slow
def test_other_ids_for_a_model_are_a_fault(tmp_path, benchmark):
    folder = tmp_path / "work" / "peers" / "gigatoken-0.10.0"
    (folder / "bin").mkdir(parents=True)
    script = "import numpy, sys; numpy.save(sys.argv[-1], [1])"
    (folder / "bin" / "python").write_text(
        f'#!/bin/sh\n"{sys.executable}" -c "{script}" "$@"\n', encoding="utf-8"
    )
    (folder / "bin" / "python").chmod(0o755)
    (folder / "ready").touch()
    model = ROOT / "tests" / "fixtures" / "run-v1"
    finished = benchmark("--cases", "models,superwords", "--peers", "gigatoken", "--model", model)
    assert finished.returncode == 1
    assert "DIFFERENT ids" in finished.stdout
    assert "| superwords |" in finished.stdout


@pytest.mark.slow
def test_other_results_from_python_are_a_fault(tmp_path, benchmark):
    (tmp_path / "a.txt").write_text(" ".join(make_documents(20)), encoding="utf-8")
    toktui.train(tmp_path / "a.txt", vocab_size=300).export("hf", tmp_path / "hf", verify=False)
    folder = tmp_path / "work" / "peers" / "snaptokens-0.2.6"
    (folder / "bin").mkdir(parents=True)
    # This peer is toktui itself, except that it reports other results for decoding.
    script = f"""#!/bin/sh
"{sys.executable}" "$1" toktui "$3" "$4" "$5" "$6"
[ "$4" != decode ] || echo '{{"seconds": 1, "digest": ""}}' > "$6"
"""
    (folder / "bin" / "python").write_text(script, encoding="utf-8")
    (folder / "bin" / "python").chmod(0o755)
    (folder / "ready").touch()
    finished = benchmark("--cases", "python", "--peers", "snaptokens", "--model", tmp_path / "hf")
    assert finished.returncode == 1
    assert finished.stdout.count("identical results") == 3
    assert finished.stdout.count("DIFFERENT results") == 1
