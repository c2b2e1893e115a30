"""`--word-cap`, against the naive counter and trainer."""

import gzip
import random
from functools import cache, partial
from pathlib import Path

import pytest

from support import naive
from support.sweeps import sweep
from support.training import HANGUL, SEPARATOR, documents, learned, train, write
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.counter import Counting, count
from toktui.engine.counting.counts_file import open_local
from toktui.engine.counting.inputs import find_inputs, split_of
from toktui.engine.counting.saving import CountRequest, save_counts
from toktui.engine.passes import reading
from toktui.engine.recipe.keywords import make_recipe, make_resources
from toktui.engine.sources import Reader
from toktui.rustbpe import _core


@pytest.fixture(autouse=True)
def small_batches(tmp_path, monkeypatch):
    """Batches end inside windows, and a window may span several."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reading, "Reader", partial(Reader, batch_bytes=20_000))


@cache
def texts():
    """Short documents, copies, and long ones. Normalising changes the length of one."""
    short = documents(40)
    mixed = "".join(documents(60, seed=2, letters=HANGUL + "ﬁ½e\u0301"))
    return (*short[:20], "".join(documents(300, seed=1)), *short, "buy now! " * 20_000, mixed)


def expected(word_cap, of=None, **options):
    splitter = split_of(make_recipe([], **options)).splitter
    return naive.count(of or texts(), splitter.split, word_cap)


def counted(*sources, threads=3, **options):
    recipe, context = make_recipe(sources, **options), Context()
    found = find_inputs(recipe, context)
    counts = count(found, [split_of(recipe)], make_resources(threads=threads), context)
    return [dict(counter.words()) for counter in counts.counters[0]]


def saved(source, out, part=(1, 1), **options):
    request = CountRequest(recipe=make_recipe([source], **options), out=Path(out), part=part)
    return save_counts(request, Context()).path


def words_in(*files):
    counter = _core.Counter(_core.Splitter(_core.PATTERNS["nanochat"]))
    for file in files:
        open_local(file).add_to(counter, Context())
    return dict(counter.words())


def test_a_word_counts_at_most_so_often_in_each_window():
    write(Path("a.jsonl"), [" spam" * 10, " spam" * 2, " eggs" * 30_000])
    assert counted("a.jsonl", word_cap=3) == [{b" spam": 3 + 2, b" eggs": 3 * 3}]


@pytest.mark.parametrize("name", sweep(["a.txt", "a.jsonl", "a.parquet", "a.txt.gz"], quick=2))
@pytest.mark.parametrize("threads", [1, 4])
def test_counts_do_not_depend_on_file_type_or_threads(name, threads):
    if name.endswith(".gz"):
        Path(name).write_bytes(gzip.compress(SEPARATOR.join(texts()).encode()))
    else:
        write(Path(name), texts())
    assert counted(name, threads=threads, word_cap=2) == [expected(2)]


@pytest.mark.parametrize(
    "options",
    [{"normalize": "nfkc"}, {"pattern": "clean"}, {"pattern": r"regex:\s?\S+|\s"}],
    ids=str,
)
def test_any_split_is_capped(options):
    write(Path("a.txt"), texts())
    assert counted("a.txt", word_cap=1, **options) == [expected(1, **options)]


def test_long_documents_of_several_files_are_read_side_by_side():
    long = ["".join(documents(150, seed=seed)) for seed in range(3)]
    for number, text in enumerate(long):
        Path(f"{number}.txt.gz").write_bytes(gzip.compress(text.encode()))
    assert counted("0.txt.gz", "1.txt.gz", "2.txt.gz", word_cap=2) == [expected(2, long)]


@pytest.mark.parametrize("parts", [2, 7])
def test_the_parts_of_a_corpus_add_up_to_the_whole(parts):
    write(Path("a.txt"), texts())
    files = [saved("a.txt", f"{n}.counts", (n, parts), word_cap=2) for n in range(1, parts + 1)]
    assert words_in(*files) == expected(2)


def test_a_pause_gives_the_counts_of_a_sample_and_changes_nothing_after_it():
    write(Path("a.txt"), texts())
    recipe, context = make_recipe(["a.txt"], word_cap=2), Context()
    arguments = find_inputs(recipe, context), [split_of(recipe)], make_resources(threads=3)
    with Counting(*arguments, context, pausing=True) as counting:
        for size in sorted(random.Random(0).sample(range(1000, 500_000), 5)):
            counting.advance(size)
            so_far = dict(counting.counts().counters[0][0].words())
            assert [so_far] == counted("a.txt", word_cap=2, sample_mb=size / 1e6)
        counting.advance(None)
        assert dict(counting.counts().counters[0][0].words()) == expected(2)


def test_the_merges_are_those_of_the_naive_trainer():
    few = [*documents(20, lexicon=60), "zqzq " * 20_000]
    write(Path("a.txt"), few)
    merges = naive.train(expected(2, few), 40)
    assert learned(train("a.txt", vocab_size=305, word_cap=2)) == naive.tokens(merges)[256:]
    assert b"zq" in learned(train("a.txt", vocab_size=305))
    assert b"zq" not in naive.tokens(merges)


def test_phrases_are_capped_too():
    write(Path("a.txt"), [*documents(60), "click here to win\n" * 2000])
    tokens = partial(train, "a.txt", vocab_size=700, superword_from=600)
    assert any(b"here to" in token for token in learned(tokens()))
    assert not any(b"here to" in token for token in learned(tokens(word_cap=1)))


def test_a_counts_file_records_its_cap_and_training_takes_it_over():
    write(Path("a.txt"), texts())
    assert open_local(saved("a.txt", "a.counts", word_cap=2)).header.word_cap == 2
    trained = train("a.counts", vocab_size=500)
    assert trained.run.recipe.word_cap == 2
    assert learned(trained) == learned(train("a.txt", vocab_size=500, word_cap=2))


def test_counts_with_another_cap_are_refused():
    write(Path("a.txt"), documents(20))
    write(Path("b.txt"), documents(20, seed=1))
    saved("a.txt", "a.counts", word_cap=2)
    saved("b.txt", "b.counts")
    with pytest.raises(ToktuiError, match="with --word-cap 2, and this needs --word-cap 3"):
        train("a.counts", vocab_size=300, word_cap=3)
    with pytest.raises(ToktuiError, match="with no --word-cap, and this needs --word-cap 3"):
        train("b.counts", vocab_size=300, word_cap=3)
    with pytest.raises(ToktuiError, match="different word caps"):
        train("b.counts", "a.counts", vocab_size=300)
