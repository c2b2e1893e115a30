"""What the release was asked to do, and how its answers are summed up.

`release/write_fixtures.py` runs these on the release, and the tests on today's code. Both use
only the command line and the public Python names.
"""

import hashlib
import inspect
import json
import os
import shutil
from pathlib import Path

import toktui
import toktui.rustbpe  # noqa: F401  (so that it can be looked up as an attribute of `toktui`)

FIXTURES = Path(__file__).parents[1] / "fixtures" / "release"

PROBE = (
    "The farmer's 12345 lanterns WEREN'T lit.\r\n\n  def count(self):\n\t\treturn 3.14159  \n"
    "Привет, 世界! cafe\u0301 café ﬁn 🙂 <|bos|>"
)

RECIPES = {
    "default": {},
    **{name: {"pattern": name} for name in ("rustbpe", "gpt2", "gpt4", "o200k")},
    "regex": {"pattern": r"regex:\s*\S+|\s+"},
    **{f"preset {name}": {"preset": name} for name in ("nanochat", "tinystories", "tkn", "none")},
    "chars": {"alphabet": "chars"},
    "specials": {"special": ["<|a|>", "<pad>"], "no_specials": True},
    "min_frequency": {"min_frequency": 40},
    "max_token_bytes": {"max_token_bytes": 4},
    "superword_from": {"superword_from": 450},
    "max_chars": {"max_chars": 9000},
    "doc_cap": {"doc_cap": 50},
    "max_docs": {"max_docs": 30},
    "sample_mb": {"sample_mb": 0.02},
    "on_error": {"on_error": "skip"},
    "validation": {"validation": "corpus/b.jsonl"},
    "mix": {"sources": ["corpus/a.txt", "corpus/b.jsonl"], "mix": [20, 80]},
    "extend": {"sources": ["corpus/c.csv"], "extend": "home/runs/plain", "vocab_size": 700},
    "text_column": {"sources": ["corpus/b.jsonl"], "text_column": "title"},
    "text_separator": {"sources": ["corpus/a.txt"], "text_separator": "\n"},
    "input_format": {"sources": ["corpus/b.jsonl"], "input_format": "text"},
}

JSON_COMMANDS = {
    "train": "train corpus -v 400 --out new --export hf --encode new.npy",
    "tune": "tune corpus -v 400",
    "eval": "eval home/runs/plain --against home/runs/extended --data corpus --file corpus/a.txt",
    "inspect": "inspect home/runs/plain",
    "inspect --text": "inspect home/runs/plain --text lanterns",
    "export": "export home/runs/plain --format tiktoken --out new.tiktoken",
    "encode": "encode home/runs/plain corpus --out new.bin --shard-tokens 10000",
    "count": "count corpus --out new.counts",
    "runs": "runs",
}

COUNT = ("count", "corpus", "--threads", 1, "--out")
ENCODE = ("encode", "home/runs/plain", "corpus", "--shard-tokens", 6000, "--threads", 1, "--out")

ENCODINGS = {
    "plain.npy": (),
    "plain.bin": ("--dtype", "uint32", "--delimiter-position", "after"),
    "llmc.bin": ("--header", "llmc"),
}

# Each export that can be loaded again, and its file or folder.
EXPORTS = {
    "nanochat": "nanochat",
    "hf": "hf",
    "tiktoken": "ranks.tiktoken",
    "pickle": "encoding.pkl",
    "json": "toktui.json",
}


def stand_up(folder):
    """Copy the fixtures into `folder`, which then serves as the working directory.

    A checkpoint knows its sources by relative path, size and time, and git keeps no times.
    """
    shutil.copytree(FIXTURES, folder, dirs_exist_ok=True)
    set_times(folder / "corpus")


def set_times(corpus):
    for path in corpus.iterdir():
        os.utime(path, (1_700_000_000, 1_700_000_000))


def train(options):
    return toktui.train(**{"sources": ["corpus"], "vocab_size": 600, **options}, save=False)


def summary(tokenizer):
    """A digest of a tokenizer's tokens in order, its specials, and the ids that it gives a text."""
    size = tokenizer.get_vocab_size()
    tokens = [tokenizer.decode_single_token_bytes(token_id) for token_id in range(size)]
    return {
        "size": size,
        "tokens": hashlib.sha256(repr(tokens).encode()).hexdigest(),
        "specials": " ".join(sorted(tokenizer.get_special_tokens())),
        "ids": " ".join(map(str, tokenizer.encode(PROBE))),
    }


def key_paths(value, path=""):
    """Every key in a JSON value, as `files[].name`."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    paths = {key: f"{path}.{key}".removeprefix(".") for key in value}
    return set(paths.values()).union(*(key_paths(value[key], paths[key]) for key in value))


def find_name(dotted):
    """The object that a name such as `rustbpe.Tokenizer.encode` stands for in `toktui`."""
    found = toktui
    for name in dotted.split("."):
        found = getattr(found, name)
    return found


def parameters(function):
    """Each parameter's name, kind and whether it is optional. Nothing for a plain attribute."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return []
    return [
        [each.name, each.kind.name, each.default is not each.empty]
        for each in signature.parameters.values()
    ]


def expected(topic):
    """What the release answered."""
    return json.loads((FIXTURES / "expected.json").read_bytes())[topic]
