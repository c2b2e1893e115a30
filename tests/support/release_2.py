"""What the second release, commit 65800f6, was asked to do.

`release/write_fixtures_2.py` runs these requests on that commit, and the tests run them on today's
code. They read the first release's corpus.
"""

import json
import shutil

from support import release

FIXTURES = release.FIXTURES.with_name("release-2")

# The flags of `train` for each run. `model` is a tiny model's folder in SentencePiece's style.
RUNS = {
    "plain": "corpus -v 500",
    "designed": "corpus -v 500 --pattern qwen2 --normalize nfc --digits 1 --whole-characters "
    "--no-specials --chat-template chatml --pad <pad> --reserve 2 --token lanterns "
    "--forbid river --holdout 10%",
    "mixed": "corpus/a.txt corpus/b.jsonl --mix 1,99 -v 900 --superword-from 800",
    "validated": "corpus/a.txt -v 400 --validation corpus/b.jsonl",
    "chars": "corpus -v 400 --preset tkn",
    "extended": "corpus/c.csv --extend plain --add 40",
    "adapted": "corpus/c.csv --extend model --add 40",
}

# Each export that can be loaded again: its run, its format, and its file or folder.
EXPORTS = [
    ("designed", "json", "designed.json"),
    ("designed", "hf", "designed"),
    ("adapted", "json", "adapted.json"),
    ("pruned", "json", "pruned.json"),
]

COUNT = ("count", "corpus", "--threads", 1, "--normalize", "nfc", "--out")
ENCODE = (*release.ENCODE[:-1], "--index", "megatron", "--doc-cap", 150, "--out")

ENCODINGS = {
    "plain.npy": (),
    "megatron.bin": ("--index", "megatron"),
    "datatrove.ds": (),
}


def stand_up(folder):
    """Copy the fixtures and their corpus into `folder`, the working directory of a test."""
    shutil.copytree(FIXTURES, folder, dirs_exist_ok=True)
    copy_corpus(folder)


def copy_corpus(folder):
    shutil.copytree(release.FIXTURES / "corpus", folder / "corpus", dirs_exist_ok=True)
    release.set_times(folder / "corpus")


def expected(topic):
    """What the release answered."""
    return json.loads((FIXTURES / "expected.json").read_bytes())[topic]
