"""Reading the files that a race's commands wrote, to compare or describe them."""

import hashlib
import json
from pathlib import Path
from typing import Any

from benchmarks.drivers.documents import batches_from_text
from benchmarks.race import Entry
from toktui.rustbpe import _core


def reported(entry: Entry, key: str) -> Any:
    """A value from the JSON that the entry's command wrote."""
    return json.loads(entry.outputs[0].read_bytes())[key]


def megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"


def phase_times(run: Path) -> str:
    seconds = json.loads((run / "run.json").read_bytes())["seconds"]
    return ", ".join(f"{phase} {time:.2f}" for phase, time in seconds.items() if time >= 0.005)


def _merged_tokens(path: Path) -> list[bytes]:
    if path.is_file():
        return [bytes.fromhex(line) for line in path.read_text(encoding="utf-8").split()]
    from toktui.engine.runs.loading import load_vocabulary

    return [token for token in load_vocabulary(path).tokens[256:] if token]


def merge_overlap(ours: Path, theirs: Path) -> float | None:
    """The share of tokens in common, or None if they are the same and in the same order."""
    first, second = _merged_tokens(ours), _merged_tokens(theirs)
    return None if first == second else len({*first} & {*second}) / max(len(first), len(second))


def same_values(first: Path, second: Path) -> bool:
    import numpy

    return bool(numpy.array_equal(numpy.load(first), numpy.load(second)))


def template_of(model: Path) -> str:
    from toktui.engine.runs.loading import load_vocabulary

    return load_vocabulary(model).chat_template or ""


def compression(tokenizer: Path, held_out: Path) -> str:
    """A character that has no token is dropped, as `tokenizers` drops it."""
    from toktui.engine.runs.loading import load_vocabulary

    encoder, tokens = load_vocabulary(tokenizer).corpus_encoder(skip_unknown=True), 0
    for documents in batches_from_text(held_out):
        tokens += sum(encoder.histogram(_core.Batch.from_strings(documents), _core.Stop()))
    return f"{tokens:,} held-out tokens"


def ids_digest(npy: Path) -> bytes:
    with npy.open("rb") as file:
        file.seek(10 + int.from_bytes(file.read(10)[8:], "little"))
        return hashlib.file_digest(file, "sha256").digest()
