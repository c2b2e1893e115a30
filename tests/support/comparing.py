"""Texts of invented words in three scripts, and runs to compare on them."""

import json
from pathlib import Path
from random import Random

import toktui

LATIN, GREEK, HINDI = "aeiostnr", "αειοστνρ", ["क", "म", "र", "का", "मि", "रु"]


def documents(letters, count, seed, ending=""):
    """Documents of invented words. The words depend only on the letters."""
    words, random = Random(0), Random(seed)
    lexicon = ["".join(words.choices(letters, k=words.randint(2, 6))) for _ in range(150)]
    return [" ".join(random.choices(lexicon, k=30)) + ending for _ in range(count)]


def write(name, texts):
    Path(name).parent.mkdir(exist_ok=True)
    lines = (json.dumps({"text": text}) + "\n" for text in texts)
    Path(name).write_text("".join(lines), encoding="utf-8")
    return name


def write_corpora():
    """For each of two scripts, a text to train on, and one in `new/` that nothing has seen."""
    for name, letters in (("latin", LATIN), ("greek", GREEK)):
        write(f"{name}.jsonl", documents(letters, 200, 1))
        write(f"new/{name}.jsonl", documents(letters, 60, 2))


def write_parallel(lines):
    Path("parallel").mkdir()
    texts = {"eng": documents(LATIN, lines, 4), "ell": documents(GREEK, lines, 4)}
    for language, each in texts.items():
        Path(f"parallel/{language}.txt").write_bytes("".join(f"{x}\r\n" for x in each).encode())
    return texts


def train(name, source="latin.jsonl", vocab_size=400, **options):
    return toktui.train(source, name=name, vocab_size=vocab_size, **options)


def by_name(board):
    return {entry.tokenizer: entry for entry in board.ranking}
