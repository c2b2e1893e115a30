"""Writes tests/fixtures/release/. It needs the Python of a build of commit 8823408:

    cd tests && /path/to/release/.venv/bin/python -m release.write_fixtures

It imports that commit's private modules, so it does not run on later ones.
"""

import csv
import json
import os
import pickle
import shutil
import signal
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from random import Random

import pyarrow
import pyarrow.parquet
import typer

import toktui
from support import release
from support.cli import Cli

# Model-written. Every character of release.PROBE occurs, so that an alphabet of characters has it.
WORDS = """
the a of and to in was farmer farmer's lantern lanterns river stone morning carried walked WEREN'T
lit they'll I'm The Then village bridge winter garden letters counting count(self): def return
import camelCase snake_case 7 42 2024 12345 3.14159 1,000 Привет, мир дорога 世界! 東京 안녕 café
cafe\u0301 ﬁn naïve 🙂 ... -- ?! (see) "quoted" <|bos|> x_y
""".split()  # noqa: SIM905
GAPS = [" "] * 20 + [". ", ", ", "\n", "\n\n", "\r\n", "  ", "\t", "\n    "]

THEME = """\
format_version = 1
dark = false

[colors]
background = "#fdf6e3"
surface = "#eee8d5"
foreground = "#333333"
muted = "#666666"
line = "#cccccc"
selection = "#dddddd"
primary = "#123456"
on-primary = "#ffffff"
accent = "#aa5500"
success = "#227722"
warning = "#996600"
error = "#aa2222"
token-text = "#111111"
series = ["#123456", "#aa5500"]
tokens = ["#ddeeff", "#ffeedd"]
"""

# The command saves after every few kilobytes, and is killed at the fourth call of one function.
KILLED = """
import os, signal
from toktui.cli import main
from toktui.engine.encoding import job as encoding
from toktui.engine.encoding.workspace import Workspace
from toktui.engine.scale import checkpoints, job as counting

checkpoints.FIRST_AFTER_SECONDS = checkpoints.WORK_PER_SAVING = 0
counting.SHARE_BYTES_A_THREAD = encoding.PART_BYTES_A_THREAD = 7000

def die_in(owner, name):
    original, calls = getattr(owner, name), iter(range(3))
    def call_or_die(*arguments):
        if next(calls, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments)
    setattr(owner, name, call_or_die)

die_in(counting, "count_share")
die_in(Workspace, "save")
main()
"""


def write_corpus(folder):
    random = Random(0)

    def texts(words=30):
        def text():
            return "".join(random.choice(WORDS) + random.choice(GAPS) for _ in range(words))

        return [text() for _ in range(50)]

    folder.mkdir()
    (folder / "a.txt").write_bytes(b"a bad \xff byte " + "<|endoftext|>".join(texts()).encode())
    records = [{"title": a, "text": b} for a, b in zip(texts(5), texts(), strict=True)]
    lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    (folder / "b.jsonl").write_bytes("".join(lines).encode())
    with (folder / "c.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts())])
    table = pyarrow.table({"text": texts()})
    pyarrow.parquet.write_table(table, folder / "d.parquet", row_group_size=10, compression="none")
    release.set_times(folder)


def write_runs(cli):
    cli("train", "corpus", "-v", 500, "--name", "plain")
    cli("train", "corpus", "-v", 400, "--name", "chars", "--preset", "tkn")
    mixed = ("corpus/a.txt", "corpus/b.jsonl", "--mix", "20,80", "--superword-from", 450)
    cli("train", *mixed, "-v", 500, "--name", "mixed", "--special", "<pad>")
    cli("train", "corpus/c.csv", "-v", 540, "--name", "extended", "--extend", "plain")
    cli("export", "extended", "--format", "new-tokens", "--out", "new_tokens.json")
    for name, out in release.EXPORTS.items():
        cli("export", "plain", "--format", name, "--out", f"exports/{out}")


def write_passes(cli):
    cli(*release.COUNT, "counts/whole.counts")
    for number in (1, 2, 3):
        cli(*release.COUNT, f"counts/{number}.counts", "--part", f"{number}/3")
    cli("count", "counts/1.counts", "counts/2.counts", "--out", "counts/sum.counts")
    cli(*release.ENCODE, "encoded/ids.npy")
    for name, flags in release.ENCODINGS.items():
        cli("encode", "plain", "corpus/a.txt", "--out", f"encoded/{name}", *flags)
    killed = {"command": [sys.executable, "-c", KILLED], "code": -signal.SIGKILL}
    cli(*release.COUNT, "interrupted/all.counts", **killed)
    cli(*release.ENCODE, "interrupted/ids.npy", **killed)


def write_pickles():
    texts = Path("corpus/b.jsonl").read_text(encoding="utf-8").splitlines()
    tokenizers = {
        "trained": toktui.train(["corpus"], vocab_size=400, out="pickles/run"),
        "loaded run": toktui.load("mixed"),
        "loaded file": toktui.load("exports/ranks.tiktoken"),
        "from iterator": toktui.RustBPETokenizer.train_from_iterator(texts, 400),
        "hugging face": toktui.HuggingFaceTokenizer.from_directory("exports/hf"),
    }
    shutil.rmtree("pickles/run")
    summaries = {name: release.summary(each) for name, each in tokenizers.items()}
    for name, tokenizer in tokenizers.items():
        Path("pickles", f"{name.replace(' ', '-')}.pkl").write_bytes(pickle.dumps(tokenizer))
    return {name.replace(" ", "-"): summary for name, summary in summaries.items()}


def write_app_files():
    Path("home/themes").mkdir()
    Path("home/themes/paper.toml").write_text(THEME, encoding="utf-8")
    import_module("toktui.tui.settings").Settings("paper", braille=False).save()


def flags():
    """For each command, every spelling of every flag. One that takes a value ends in `=`."""
    found = {}
    for name in import_module("toktui.cli.app").COMMANDS:
        app = typer.Typer(add_completion=False)
        app.command()(getattr(import_module(f"toktui.cli.commands.{name}"), name))
        found[name] = [
            spelling + ("" if option.is_flag else "=")
            for option in typer.main.get_command(app).params
            if option.param_type_name == "option"
            for spelling in (*option.opts, *option.secondary_opts)
        ]
    return found


def python_names():
    names = [*toktui.__all__, "__version__", "rustbpe.Tokenizer"]
    for owner in ("RustBPETokenizer", "HuggingFaceTokenizer", "rustbpe.Tokenizer"):
        members = dir(release.find_name(owner))
        names += [f"{owner}.{name}" for name in members if not name.startswith("_")]
    names.remove("RustBPETokenizer.from_loaded")  # it takes a private class
    return {name: release.parameters(release.find_name(name)) for name in names}


def json_keys(cli):
    return {
        name: sorted(release.key_paths(cli(*command.split(), "--json").result))
        for name, command in release.JSON_COMMANDS.items()
    }


def keep(work):
    """Copy the files, with the temporary folder's name replaced by one of the same length."""
    shutil.rmtree(release.FIXTURES, ignore_errors=True)
    for path in work.rglob("*"):
        if path.is_file():
            target = release.FIXTURES / path.relative_to(work)
            target.parent.mkdir(parents=True, exist_ok=True)
            neutral = "toktui-work".ljust(len(work.name), "_")
            target.write_bytes(path.read_bytes().replace(work.name.encode(), neutral.encode()))


def main():
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.chdir(work)
        os.environ.update(TOKTUI_HOME=str(work / "home"), TOKTUI_OFFLINE="1")
        cli = Cli(work)
        write_corpus(work / "corpus")
        write_runs(cli)
        write_passes(cli)
        write_app_files()
        runs = sorted(path.name for path in Path("home/runs").iterdir())
        expected = {
            "pickles": write_pickles(),
            "runs": {name: release.summary(toktui.load(name)) for name in runs},
            "recipes": {
                name: release.summary(release.train(options))
                for name, options in release.RECIPES.items()
            },
            "flags": flags(),
            "python": python_names(),
        }
        Path("home/latest").unlink()  # it holds an absolute path, so the tests write their own
        keep(work)
        expected["json"] = json_keys(cli)
    lines = (
        f" {json.dumps(topic)}: {{\n"
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n }"
        for topic, entries in expected.items()
    )
    (release.FIXTURES / "expected.json").write_text(
        "{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8"
    )


if __name__ == "__main__":
    main()
