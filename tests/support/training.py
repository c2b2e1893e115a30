"""Seeded texts to train on, and short ways to train."""

import json
import random
from functools import cache

import pyarrow as pa
import pyarrow.parquet as pq

from toktui.engine.recipe.keywords import make_recipe, make_resources
from toktui.engine.workflows.train import TrainRequest

SEPARATOR = "<|endoftext|>"
LATIN = "etaoinshrdlcumwfgypbvk"
HANGUL = "가나다라마바사아자차카타파하은는이을를에서"


@cache
def documents(count=200, *, seed=0, letters=LATIN, lexicon=3000):
    """Sentences whose words follow Zipf's law, with blank lines, CRLF and indentation."""
    rng = random.Random(seed)
    weights = [1 / rank for rank in range(1, len(letters) + 1)]
    words = ["".join(rng.choices(letters, weights, k=rng.randint(1, 9))) for _ in range(lexicon)]
    ranks = [1 / rank for rank in range(1, lexicon + 1)]
    ends = [". ", ", ", ".\n\n", "!\r\n", ":\n    ", " 1984 ", "'s é "]
    stream = iter(rng.choices(words, ranks, k=count * 120))
    return tuple(
        "".join(" ".join(next(stream) for _ in range(10)) + rng.choice(ends) for _ in range(12))
        for _ in range(count)
    )


def unspaced(size, seed=0):
    """Text in which nearly every word is new, as in Chinese or DNA."""
    bases = bytes(b"ACGT"[byte % 4] if byte > 5 else 10 for byte in range(256))
    return random.Random(seed).randbytes(size).translate(bases).decode()


def write(path, texts):
    """Write documents in the format that the name says."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"text": list(texts)}), path, row_group_size=32)
    elif path.suffix == ".jsonl":
        path.write_text(
            "".join(json.dumps({"text": text}) + "\n" for text in texts), encoding="utf-8"
        )
    else:
        path.write_bytes(SEPARATOR.join(texts).encode())
    return path


def job(*sources, threads=2, max_memory=None, outputs=None, **options):
    resources = make_resources(threads=threads, max_memory=max_memory)
    return TrainRequest(make_recipe(sources, **options), resources, **(outputs or {})).job()


def train(*sources, **options):
    return job(*sources, **options).result()


def learned(trained):
    """The new tokens, in order."""
    return list(trained.vocabulary.tokens[trained.run.first_merge_id :])
