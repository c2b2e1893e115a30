"""--holdout takes the same documents however they are stored and read."""

import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.reading import SPLITTER, read
from support.sweeps import sweep
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.sources import Reader, ReadOptions, corpus_of_values, resolve, spooled
from toktui.rustbpe import _core


def divided(*sources, share=0.3, **keywords):
    return resolve(sources, ReadOptions(), Context(), holdout=share, **keywords)


@pytest.fixture(scope="module")
def documents():
    """Some are long enough to span batches, and those differ only far from their start."""
    rng = random.Random(0)
    lengths = rng.choices([3, 300, 3200, 30_000], [8, 4, 2, 1], k=150)
    return [
        "word " * min(length, 3000) + f"{index} " + "more " * length
        for index, length in enumerate(lengths)
    ]


@pytest.mark.parametrize("name", sweep(["a.txt", "a.txt.gz", "a.jsonl", "a.parquet"], quick=2))
@pytest.mark.parametrize(("batch_bytes", "parts"), [(4 << 20, 1), (20_000, 1), (9000, 7)])
def test_the_same_documents_are_held_out(write, documents, name, batch_bytes, parts):
    text = "<|endoftext|>".join(documents).encode()
    write("a.txt", text)
    write("a.txt.gz", gzip.compress(text, 1))
    write("a.jsonl", "\n".join(map(json.dumps, documents)))
    pq.write_table(pa.table({"text": documents}), "a.parquet", row_group_size=10)
    marks, corpus = _core.Batch.from_strings(documents).held_out(0.3), divided(name)
    for side, mark in ((corpus, 0), (corpus.held_out, 1)):
        results = [
            read(part, batch_bytes=batch_bytes, allow_empty=True) for part in side.parts(parts)
        ]
        expected = [one for one, its in zip(documents, marks, strict=True) if its == mark]
        assert [one for result in results for one in result.documents] == expected


def test_files_that_are_read_side_by_side_do_not_mix(write, documents):
    name = write("a.gz", gzip.compress("<|endoftext|>".join(documents).encode(), 1))
    report = Reader(
        divided(name, name, name), SPLITTER, Context(), threads=3, batch_bytes=9000
    ).run(id)
    once = read(divided(name)).report
    assert (report.documents, report.text_bytes) == (3 * once.documents, 3 * once.text_bytes)


def test_the_share_is_met_and_the_choice_never_changes():
    marks = _core.Batch.from_strings([f"row {index}" for index in range(100_000)]).held_out(0.01)
    assert 900 < sum(marks) < 1100
    assert [index for index in range(500) if marks[index]] == [
        33,
        272,
        297,
        307,
        371,
        379,
        399,
        453,
    ]


def test_documents_keep_their_places(write):
    path = write("a.jsonl", "\n".join(json.dumps(str(line)) for line in range(1, 50)))
    result = read(divided(path).held_out, locate=True)
    assert result.places == [f"a.jsonl, line {line}" for line in result.documents]


def test_values_are_divided_once_they_are_spooled():
    texts = [str(index) for index in range(100)]
    with spooled(corpus_of_values(iter(texts), ReadOptions(), holdout=0.3), Context()) as corpus:
        kept, held_out = read(corpus).documents, read(corpus.held_out).documents
    assert held_out and sorted(kept + held_out) == sorted(texts)


def test_what_cannot_be_divided_says_so(write):
    corpus = divided(write("a.txt", "one document"), share=1e-6)
    assert "--holdout took no document from a.txt" in read(corpus).warnings
    assert corpus.fingerprint() != divided("a.txt", share=0).fingerprint()
    with pytest.raises(ToktuiError, match="--holdout takes no text"):
        read(corpus.held_out)
    with pytest.raises(UsageError, match="--holdout and --validation"):
        divided("a.txt", validation=["a.txt"])
    with pytest.raises(UsageError, match="only word counts"):
        divided(write("a.counts", ""))
