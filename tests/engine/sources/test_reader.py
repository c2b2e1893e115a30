"""Cuts, parts, limits, stages, errors and cancelling."""

import collections
import gzip
import json
import os
import pickle
import random
import threading
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.reading import SPLITTER, Collector, corpus_of, read
from support.sweeps import sweep
from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, UsageError
from toktui.engine.base.jobs import Job
from toktui.engine.sources import NO_LIMITS, Limits, Reader, RowTooLongError, spooled, with_lines
from toktui.rustbpe import _core

needs_fifo = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
PIECES = ["a", "word", " ", "  ", "\n", "\n", "\n\n", "é", "12", "!", "ab", "aba", "<|e|>", "'s"]


def random_text(rng, pieces=300):
    return "word " + "".join(rng.choices(PIECES, k=rng.randrange(pieces)))


def words_of(documents):
    return collections.Counter(word.encode() for one in documents for word in SPLITTER.split(one))


def count(corpora, limits=NO_LIMITS, batch_bytes=64):
    counter, job, documents = _core.Counter(SPLITTER, 3), Context(), 0
    for corpus in corpora:
        reader = Reader(corpus, SPLITTER, job, limits, 3, allow_empty=True, batch_bytes=batch_bytes)
        documents += reader.run(lambda located: counter.add(located.batch, job.stop)).documents
    return dict(counter.words()), documents


@pytest.mark.parametrize("separator", ["\n\n", "\n", "aba", "<|e|>", "", "a" * 40])
@pytest.mark.parametrize("seed", sweep(range(12), quick=2))
def test_cuts_and_parts_change_no_word(write, tiny_windows, separator, seed):
    rng = random.Random(seed)
    text = random_text(rng) + "a" * 90 + random_text(rng)
    documents = text.split(separator) if separator else [text]
    documents = documents if documents[-1] else documents[:-1]
    expected = words_of(documents), len(documents)
    plain = corpus_of(write("a.txt", "\ufeff" * (seed % 2) + text), text_separator=separator)
    packed = corpus_of(write("a.gz", gzip.compress(text.encode())), text_separator=separator)
    for corpus in (plain, packed):
        batch_bytes = rng.randrange(1, 100)
        assert read(corpus, batch_bytes=batch_bytes).documents == documents
        parts = corpus.parts(rng.randrange(1, 40))
        assert count(parts, batch_bytes=batch_bytes) == expected
        capped = words_of(one[:25] for one in documents), len(documents)
        assert count(parts, Limits(doc_cap=25), batch_bytes) == capped


@pytest.fixture
def mixed(write, tiny_windows):
    """A folder with every kind of file, and its documents in order."""
    rng = random.Random(1)
    groups = [[random_text(rng, 60) for _ in range(30)] for _ in range(6)]
    write("f/0.txt", "<|endoftext|>".join(groups[0]))
    write("f/1.jsonl", "\n".join(json.dumps({"text": one}) for one in groups[1]))
    pq.write_table(pa.table({"text": groups[2]}), "f/2.parquet", row_group_size=4)
    write("f/3.txt.gz", gzip.compress("<|endoftext|>".join(groups[3]).encode()))
    write("f/4.json", json.dumps(groups[4]))
    for index, document in enumerate(groups[5]):
        write(f"f/5/{index:02}.md", document)
    return corpus_of("f"), [document for group in groups for document in group]


@pytest.mark.parametrize("number", [1, 2, 7, 50])
def test_parts_hold_everything_once(mixed, number):
    corpus, documents = mixed
    parts = pickle.loads(pickle.dumps(corpus.parts(number)))
    assert len(parts) == number
    assert sum(part.size for part in parts) == corpus.size
    assert count(parts) == (words_of(documents), len(documents))
    nested = [inner for part in corpus.parts(3) for inner in part.parts(number)]
    assert count(nested) == (words_of(documents), len(documents))


@pytest.mark.parametrize("seed", sweep(range(15), quick=4))
def test_limits_cut_as_nanochat_does(mixed, seed):
    corpus, documents = mixed
    rng = random.Random(seed)
    doc_cap, max_chars = rng.randrange(1, 100), rng.randrange(1, 4000)
    expected, total = [], 0
    for document in documents:
        expected.append(document[:doc_cap])
        if (total := total + len(expected[-1])) > max_chars:
            break
    limits = Limits(doc_cap=doc_cap, max_chars=max_chars)
    result = read(corpus, limits=limits, batch_bytes=rng.choice([40, 900]))
    assert result.documents == expected
    assert result.report.limited == (total > max_chars)
    lengths = [len(one) for one in documents[: len(expected)] if len(one) > doc_cap]
    assert result.report.cropped_documents == len(lengths)
    assert result.report.cropped_chars == sum(lengths) - doc_cap * len(lengths)
    most = rng.randrange(1, 200)
    assert read(corpus, limits=Limits(max_docs=most), batch_bytes=40).documents == documents[:most]


@pytest.mark.parametrize("limits", [NO_LIMITS, Limits(max_docs=100, doc_cap=50)])
@pytest.mark.parametrize("batch_bytes", [40, 4000])
def test_stages_pause_where_a_sample_would_end(mixed, limits, batch_bytes):
    corpus, _ = mixed
    collector = Collector(locate=True)
    with Reader(
        corpus, SPLITTER, Context(), limits, 3, ordered=True, batch_bytes=batch_bytes
    ) as reader:
        for size in (300, 301, 310, 2000, 3500):
            assert reader.run(collector, until_bytes=size).text_bytes <= size
            sample = Limits(**vars(limits) | {"sample_mb": size / 1e6})
            assert "".join(collector.documents) == "".join(read(corpus, limits=sample).documents)
            assert not reader.finished
        report = reader.run(collector)
    whole = read(corpus, limits=limits, locate=True, batch_bytes=batch_bytes)
    assert reader.finished
    assert (collector.documents, report) == (whole.documents, whole.report)
    assert collector.places == whole.places


def test_text_with_no_cut_is_one_document(write):
    text = "ACGT" * 50_000
    assert read(write("a.txt", text), batch_bytes=1000).documents == [text]
    own = _core.Splitter(r"[\s\S]")
    assert (
        read(write("b.txt", "a b " * 50_000), batch_bytes=1000, splitter=own).report.documents == 1
    )


def test_damage_beyond_a_limit_does_not_matter(write):
    good, bad = write("a.txt", "a<|endoftext|>b<|endoftext|>c"), write("b.parquet", "PAR1")
    assert read(good, bad, limits=Limits(max_docs=2)).documents == ["a", "b"]


def test_a_consumers_text_error_names_the_document(write):
    corpus, job = corpus_of(write("a.jsonl", '"ab"\n"a!b"\n')), Context()
    splitter = _core.Splitter("[a-z]+")
    counter = _core.Counter(splitter)
    with pytest.raises(ToktuiError, match=r"a.jsonl, line 2: .*!.* matches every character"):
        Reader(corpus, splitter, job).run(lambda located: counter.add(located.batch, job.stop))


def test_a_failing_consumer_releases_those_waiting_their_turn(mixed):
    def consume(located):
        if located.index >= 5:
            raise OSError("full")
        with located.turn():
            pass

    with pytest.raises(OSError, match="full"):
        Reader(mixed[0], SPLITTER, Context(), threads=4, ordered=True, batch_bytes=40).run(consume)


def test_a_file_that_shrinks_is_noticed(write):
    corpus = corpus_of(write("a.txt", "word " * 100_000))
    write("a.txt", "word " * 50_000)
    with pytest.raises(ToktuiError, match=r"a\.txt shrank"):
        read(corpus, batch_bytes=100_000)


def test_the_estimate_respects_limits(write):
    corpus = corpus_of(write("a.txt", "word<|endoftext|>" * 60_000))
    for limits, expected in [(NO_LIMITS, 240_000), (Limits(max_docs=30_000), 120_000)]:
        reader = Reader(corpus, SPLITTER, Context(), limits, 1, ordered=True, batch_bytes=1 << 16)
        with reader:
            estimate = reader.run(len_of_batch, until_bytes=40_000).estimated_bytes
        assert estimate == pytest.approx(expected, rel=0.05)


def len_of_batch(located):
    return len(located.batch)


@pytest.fixture
def pipe():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDWR), "wb", 0) as end:
        yield end


def write_later(end, data, *, close):
    def work():
        end.write(data)
        if close:
            end.close()

    threading.Thread(target=work, daemon=True).start()


@needs_fifo
def test_a_silent_pipe_can_be_cancelled(pipe):
    job = Job(lambda job: Reader(corpus_of("pipe"), SPLITTER, job).run(len_of_batch)).start()
    assert not job.wait(0.1)
    job.cancel()
    assert job.wait(10)
    assert isinstance(job.error, Cancelled)


@needs_fifo
def test_a_limit_ends_a_pipe_that_stays_open(pipe):
    write_later(pipe, b"a<|endoftext|>" * 8000, close=False)
    assert read("pipe", limits=Limits(max_docs=2), batch_bytes=1000).documents == ["a", "a"]


@needs_fifo
def test_a_pipe_can_be_spooled_but_not_divided(pipe):
    write_later(pipe, b'{"text": "a"}\n' * 50_000, close=True)
    corpus = corpus_of("pipe")
    with pytest.raises(UsageError, match="pipe cannot be divided"):
        corpus.parts(2)
    with spooled(corpus, Context()) as copy:
        assert read(copy).documents == read(copy).documents == ["a"] * 50_000


@needs_fifo
def test_without_limits_a_slow_file_holds_up_no_other(pipe, write):
    corpus, seen = corpus_of("pipe", write("a.txt.gz", gzip.compress(b"later"))), []

    def consume(located):
        seen.extend(located.batch.texts())
        job.cancel()

    job = Job(lambda job: Reader(corpus, SPLITTER, job, threads=2).run(consume))
    finished = job.start().wait(10)
    job.cancel()
    assert (finished, seen) == (True, ["later"])


@pytest.mark.parametrize(
    ("name", "batch_bytes"), [("a.txt", 100), ("a.jsonl", 100), ("a.jsonl", 4 << 20)]
)
def test_a_file_that_grows_or_is_rewritten_is_noticed(write, name, batch_bytes):
    content = '"word"\n' * 100
    for changed in (content + '"more"\n', content.upper()):
        os.utime(write(name, content), (1, 1))
        corpus = corpus_of(name)
        write(name, changed)
        assert "changed while it was read" in read(corpus, batch_bytes=batch_bytes).warnings


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.json", "a.csv", "a.txt", "a.arrow"])
def test_a_row_that_cannot_fit_is_refused_before_it_is_held(write, name):
    row = "x" * 30_000_000
    if name == "a.arrow":
        with pa.ipc.new_stream(name, (table := pa.table({"text": [row]})).schema) as writer:
            writer.write_table(table)
    else:
        content = f'text\n"a"\n"{row}"\n' if name == "a.csv" else f'{{"text": "{row}"}}\n'
        write(name, gzip.compress(content.encode(), 1) if ".gz" in name else content)
    tracemalloc.start()
    try:
        with pytest.raises(RowTooLongError, match=f"{name}.*--max-memory"):
            read(name, batch_bytes=1 << 20, max_row_bytes=1 << 20)
        assert tracemalloc.get_traced_memory()[1] < len(row) / 2
    finally:
        tracemalloc.stop()


def test_places_are_data_that_become_lines(mixed):
    corpus, places = mixed[0], []

    def note(located):
        batch = located.batch
        with located.turn():
            places.extend(map(located.place, range(batch.continues, len(batch))))

    Reader(corpus, SPLITTER, Context(), threads=3, ordered=True, batch_bytes=40).run(note)
    named = list(map(str, with_lines(places, corpus.options, Context().check)))
    assert named == read(corpus, locate=True).places
    assert named[31].endswith("1.jsonl, line 2") and named[61].endswith("2.parquet, row 2")
