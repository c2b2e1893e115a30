"""Writes tests/fixtures/release-2/. It needs the Python of a build of commit 65800f6:

    cd tests && /path/to/release/.venv/bin/python -m release.write_fixtures_2

It imports that commit's private modules, so it does not run on later ones.
"""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import toktui
from support import models, release, release_2

from . import write_fixtures as first

# The command saves after every few kilobytes, and is killed as it saves for the fourth time.
KILLED = """
import os, signal
from toktui.cli import main
from toktui.engine.counting import checkpoints, job as counting
from toktui.engine.encoding import job as encoding
from toktui.engine.passes.workspace import Workspace

checkpoints.FIRST_AFTER_SECONDS = checkpoints.WORK_PER_SAVING = 0
counting.PART_BYTES_A_THREAD = encoding.PART_BYTES_A_THREAD = 7000
original, calls = Workspace.writing, iter(range(3))

def write_or_die(*arguments):
    if next(calls, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments)

Workspace.writing = write_or_die
main()
"""


def cli(*arguments, program=("-m", "toktui"), code=0):
    command = [sys.executable, *program, *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert finished.returncode == code, finished.stderr


def write_runs():
    models.write_tokenizer(Path("model"), models.byte_fallback_tokenizer)
    for name, flags in release_2.RUNS.items():
        cli("train", *flags.split(), "--name", name, "--headless")
    cli("prune", "extended", "corpus/b.jsonl", "-v", 420, "--name", "pruned")
    for run, name, out in release_2.EXPORTS:
        cli("export", run, "--format", name, "--out", f"exports/{out}")
    cli("export", "pruned", "--format", "id-map", "--out", "id_map.json")
    cli("export", "extended", "--format", "new-tokens", "--out", "new_tokens.json")


def write_passes():
    cli(*release_2.COUNT, "counts/whole.counts")
    for number in (1, 2, 3):
        cli(*release_2.COUNT, f"counts/{number}.counts", "--part", f"{number}/3")
    cli("count", "counts/1.counts", "counts/2.counts", "--out", "counts/sum.counts")
    cli(*release_2.ENCODE, "encoded/ids.bin")
    for name, flags in release_2.ENCODINGS.items():
        cli("encode", "plain", "corpus/a.txt", "--out", f"encoded/{name}", *flags)
    killed = {"program": ("-c", KILLED), "code": -signal.SIGKILL}
    cli(*release_2.COUNT, "interrupted/all.counts", **killed)
    cli(*release_2.ENCODE, "interrupted/ids.bin", **killed)


def write_pickles():
    texts = Path("corpus/b.jsonl").read_text(encoding="utf-8").splitlines()
    tokenizers = {
        **{name: toktui.load(name) for name in ("designed", "adapted", "pruned", "chars")},
        "unsaved": toktui.train(texts=texts, vocab_size=400, save=False),
        "loaded-folder": toktui.load("exports/designed"),
        "from-iterator": toktui.RustBPETokenizer.train_from_iterator(texts, 400),
        "hugging-face": toktui.HuggingFaceTokenizer.from_directory("exports/designed"),
    }
    Path("pickles").mkdir()
    for name, tokenizer in tokenizers.items():
        Path("pickles", f"{name}.pkl").write_bytes(pickle.dumps(tokenizer))
    return {name: release.summary(each) for name, each in tokenizers.items()}


def keep(work):
    """Copy the files, with the temporary folder's name replaced by one of the same length."""
    shutil.rmtree(release_2.FIXTURES, ignore_errors=True)
    neutral = "toktui-work".ljust(len(work.name), "_")
    for path in work.rglob("*"):
        if path.is_file() and path.parent.name != "corpus":
            target = release_2.FIXTURES / path.relative_to(work)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(path.read_bytes().replace(work.name.encode(), neutral.encode()))


def main():
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.chdir(work)
        os.environ.update(TOKTUI_HOME=str(work / "home"), TOKTUI_OFFLINE="1")
        release_2.copy_corpus(work)
        write_runs()
        write_passes()
        settings = import_module("toktui.tui.settings").Settings
        settings("light", models=("hf:owner/name",), baselines=("o200k",)).save()
        runs = sorted(path.name for path in Path("home/runs").iterdir())
        from_counts = release.train({"sources": ["counts/whole.counts"], "vocab_size": 500})
        expected = {
            "pickles": write_pickles(),
            "runs": {name: release.summary(toktui.load(name)) for name in runs},
            "counts": {"whole": release.summary(from_counts)},
            "flags": first.flags(),
            "python": first.python_names(),
        }
        Path("home/latest").unlink()  # it holds an absolute path
        keep(work)
    lines = (
        f" {json.dumps(topic)}: {{\n"
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n }"
        for topic, entries in expected.items()
    )
    content = "{\n" + ",\n".join(lines) + "\n}\n"
    (release_2.FIXTURES / "expected.json").write_text(content, encoding="utf-8")


if __name__ == "__main__":
    main()
