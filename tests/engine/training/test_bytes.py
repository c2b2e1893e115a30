"""Byte-level training from files, against the published rustbpe."""

import gzip
from collections import Counter

import pytest
import rustbpe

from support import naive
from support.training import SEPARATOR, documents, job, learned, train, unspaced, write
from toktui.engine.base import memory
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.counting.counter import CountDetail
from toktui.engine.runs import folders
from toktui.engine.tokenizer.cutting import cut_to_size
from toktui.engine.training import budget
from toktui.engine.training.progress import ExpectedPhases, MergeDetail
from toktui.rustbpe import _core


def oracle(texts, merges, pattern="nanochat"):
    tokenizer = rustbpe.Tokenizer()
    tokenizer.train_from_iterator(iter(texts), 256 + merges, pattern=_core.PATTERNS[pattern])
    return [bytes(token) for token, _ in tokenizer.get_mergeable_ranks()[256:]]


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.parquet"])
@pytest.mark.parametrize("threads", [1, 2, 7])
def test_merges_equal_rustbpes_for_any_file_type_and_threads(tmp_path, name, threads):
    trained = train(write(tmp_path / name, documents()), vocab_size=1265, threads=threads)
    assert learned(trained) == oracle(documents(), 1000)
    assert {b".\n\n", b"!\r\n"} < set(learned(trained))
    assert trained.vocabulary.specials["<|bos|>"] == 1256
    assert (trained.run.documents, trained.run.chars) == (200, sum(map(len, documents())))


@pytest.mark.parametrize("pattern", ["rustbpe", "gpt2", "gpt4", "o200k", "multilingual"])
def test_each_pattern_equals_rustbpe(tmp_path, pattern):
    trained = train(write(tmp_path / "a.txt", documents()), vocab_size=565, pattern=pattern)
    assert learned(trained) == oracle(documents(), 300, pattern)


def test_the_file_is_the_same_for_any_order_of_the_sources(tmp_path):
    parts = [write(tmp_path / f"{n}.txt", documents()[n::3]) for n in range(3)]
    folders = [train(*order, vocab_size=800).run.path for order in (parts, parts[::-1])]
    assert len({(folder / "toktui.json").read_bytes() for folder in folders}) == 1


def test_limits_cut_as_nanochat_does_and_are_reported(tmp_path):
    source = write(tmp_path / "a.parquet", documents())
    trained = train(source, vocab_size=565, doc_cap=100, max_chars=5000)
    assert learned(trained) == oracle([text[:100] for text in documents()[:51]], 300)
    (report,) = trained.run.sources
    assert (report.cropped_documents, report.limited) == (51, True)
    assert report.cropped_chars == sum(len(text) - 100 for text in documents()[:51])


def test_the_last_shard_is_left_out_unless_validation_is_given(tmp_path):
    for index in range(2):
        write(tmp_path / "data" / f"shard_{index:05}.parquet", documents()[index::2])
    other = write(tmp_path / "other.txt", ["held out"])
    assert train(tmp_path / "data", vocab_size=300).run.documents == 100
    assert train(tmp_path / "data", vocab_size=300, validation=other).run.documents == 200


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preset": "tinystories"},
        {"preset": "tkn"},
        {"superword_from": 400},
        {"max_token_bytes": 3},
    ],
)
def test_a_cut_equals_training_at_that_size(tmp_path, options):
    source = write(tmp_path / "a.txt", documents())
    large, small = (train(source, vocab_size=size, **options).vocabulary for size in (900, 500))
    assert cut_to_size(large, 500) == small


@pytest.mark.parametrize("cap", [1, 2, 16])
def test_no_token_is_longer_than_the_cap(tmp_path, cap):
    source = write(tmp_path / "a.txt", ["hello world", "-" * 200])
    tokens = train(source, max_token_bytes=cap).vocabulary.tokens
    assert max(map(len, tokens)) == cap


@pytest.mark.parametrize(("floor", "cap"), [(1, 0), (3, 0), (1, 2), (2, 4)])
def test_merges_and_frequencies_equal_the_naive_trainers(tmp_path, floor, cap):
    texts = [*documents(3, letters="ab"), "aaaa abab bc a aaa"]
    splitter = _core.Splitter(_core.PATTERNS["nanochat"])
    words = Counter(word.encode() for text in texts for word in splitter.split(text))
    expected = naive.train(words, 200, min_frequency=floor, max_token_bytes=cap)
    source = write(tmp_path / "a.txt", texts)
    trained = train(source, vocab_size=465, min_frequency=floor, max_token_bytes=cap)
    assert list(trained.vocabulary.tokens) == naive.tokens(expected)
    assert list(trained.run.frequencies) == [frequency for *_, frequency in expected]


def test_min_frequency_stops_at_the_first_rarer_pair(tmp_path):
    source = write(tmp_path / "a.txt", documents())
    everything, frequent = train(source), train(source, min_frequency=20)
    kept = sum(frequency >= 20 for frequency in everything.run.frequencies)
    assert learned(frequent) == learned(everything)[:kept]


def test_running_out_of_pairs_is_a_warning_with_the_real_size(tmp_path):
    run = train(write(tmp_path / "a.txt", ["hello world"] * 2), vocab_size=32_768).run
    assert run.vocab_size == 274
    assert "274 tokens, not 32,768" in run.warnings[0]


def test_a_special_that_is_also_a_word_leaves_no_gap(tmp_path):
    source = write(tmp_path / "a.txt", ["the"] * 9)
    vocabulary = train(source, special="the", no_specials=True).vocabulary
    assert (vocabulary.tokens[-1], vocabulary.specials) == (b"the", {"the": 258})


def test_a_giant_word_is_learned_from_and_its_document_named(tmp_path):
    source = write(tmp_path / "a.jsonl", [*documents(5), unspaced(10_500_000).replace("\n", "")])
    run = train(source, vocab_size=400).run
    assert run.vocab_size == 400
    assert "a.jsonl, line 6" in run.warnings[0]


def test_a_million_spaces(tmp_path):
    trained = train(write(tmp_path / "a.txt", [" " * 1_000_000 + "x"]), vocab_size=275)
    assert learned(trained) == [b" " * 2**n for n in range(1, 11)]


def test_combining_marks_suggest_the_multilingual_pattern(tmp_path):
    source = write(tmp_path / "a.txt", ["हिन्दी भाषा"] * 5)
    assert "--pattern multilingual" in train(source, vocab_size=270).run.warnings[0]
    whole = train(source, pattern="multilingual")
    assert "हिन्दी".encode() in learned(whole)
    assert not any("combining" in warning for warning in whole.run.warnings)


@pytest.mark.parametrize(
    ("sources", "named"),
    [
        (["all/english.jsonl", "all/hindi"], "all/hindi"),
        (["all/english.jsonl", "all/hindi/a.txt"], "all/hindi/a.txt"),
        (["all/english.jsonl", "all/hindi/*.txt"], "all/hindi/*.txt"),
        (["all"], "all/hindi/a.txt"),
    ],
)
def test_marks_are_found_in_a_small_source_beside_a_large(tmp_path, monkeypatch, sources, named):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "all/english.jsonl", documents())
    write(tmp_path / "all/hindi/a.txt", ["हिन्दी भाषा " * 80])
    (warning,) = train(*sources, vocab_size=300).run.warnings
    assert f"{named} are combining marks" in warning


@pytest.mark.parametrize(("action", "text"), [("replace", "ab\ufffdcd \ufffd"), ("skip", "abcd ")])
def test_bad_bytes_are_repaired_counted_and_placed(tmp_path, action, text):
    (tmp_path / "bad.txt").write_bytes(b"ab\xffcd \xe2\x82")
    trained = train(tmp_path / "bad.txt", on_error=action, min_frequency=1)
    assert learned(trained) == oracle([text], 100)
    assert trained.run.sources[0].repaired == 2
    assert "bad.txt" in trained.run.warnings[0]


def test_utf16_trains_as_its_text(tmp_path):
    (tmp_path / "a.txt").write_bytes(SEPARATOR.join(documents(20)).encode("utf-16"))
    assert learned(train(tmp_path / "a.txt", vocab_size=365)) == oracle(documents(20), 100)


def test_nulls_are_skipped_and_counted(tmp_path):
    (report,) = train(write(tmp_path / "a.parquet", ["ab", None, "cd"])).run.sources
    assert (report.documents, report.skipped_documents) == (2, 1)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", b"", {}, r"a\.txt.*empty"),
        ("a.txt", b"ab\xff", {"on_error": "fail"}, r"a\.txt.*\b2\b"),
        (
            "a.txt",
            b"one 2",
            {"pattern": "regex:[a-z ]+", "alphabet": "chars"},
            r"2.*a\.txt|a\.txt.*2",
        ),
        ("a.jsonl", b'{"title": "a", "body": "b"}\n', {}, "title.*body"),
        ("a.txt.gz", gzip.compress(b"some text " * 999, mtime=0)[:-20], {}, r"a\.txt\.gz"),
        ("a.parquet", b"PAR1" + bytes(99), {}, r"a\.parquet"),
    ],
    ids=["empty", "bad byte", "unmatched", "no column", "cut gzip", "cut parquet"],
)
def test_bad_input_is_explained_and_leaves_no_run(tmp_path, name, content, options, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ToktuiError, match=message):
        train(tmp_path / name, **options)
    assert not folders.list_runs()


@pytest.mark.parametrize("phase", ["counting", "indexing", "merging", "saving"])
def test_cancelling_in_any_phase_leaves_nothing(tmp_path, home, phase):
    training = job(write(tmp_path / "a.txt", documents()))
    enter = training.context.enter

    def enter_then_cancel(name):
        enter(name)
        if name == phase:
            training.cancel()

    training.context.enter = enter_then_cancel
    with pytest.raises(Cancelled):
        training.result()
    assert training.phase == phase
    assert not home.exists()


def test_the_last_progress_agrees_with_the_run(tmp_path):
    training = job(write(tmp_path / "a.txt", documents()), vocab_size=400)
    trained, progress = training.result(), training.context.progress
    counted, merged = progress.detail(CountDetail), progress.detail(MergeDetail)
    assert tuple(trained.run.seconds) == ("starting", *progress.detail(ExpectedPhases).names)
    assert (merged.merges_done, merged.merges_total, counted.documents) == (135, 135, 200)
    assert counted.distinct_words == trained.run.distinct_words > 1000
    last = merged.latest[-1]
    assert (last.id, last.token) == (390, trained.vocabulary.tokens[390])
    assert last.frequency == trained.run.frequencies[-1]


@pytest.mark.slow
def test_the_watchdog_stops_what_the_forecast_let_through(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "merging_memory", lambda *_, **__: 0)
    source = write(tmp_path / "a.txt", [unspaced(30_000_000)])
    with pytest.raises(ToktuiError, match=r"Training reached .* --sample-mb"):
        train(source, max_memory=memory.resident() + 200_000_000)
    assert not folders.list_runs()
