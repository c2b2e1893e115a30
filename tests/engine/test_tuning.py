import gzip

import pytest

from support.sweeps import sweep
from support.training import HANGUL, documents, train, write
from toktui.engine.base.errors import Cancelled, ToktuiError
from toktui.engine.counting.budget import MemoryLimitError
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.workflows.train import TrainRequest
from toktui.engine.workflows.tuning.curves import recommend
from toktui.engine.workflows.tuning.results import SamplePoint, TuningSoFar
from toktui.engine.workflows.tuning.tune import TuneRequest

TEXTS = documents(1500, lexicon=30_000)


def tune(*sources, **options):
    return TuneRequest(make_recipe(sources, **options)).job().result()


def bytes_per_token(vocabulary, texts):
    tokens = sum(map(len, vocabulary.encoder.encode_batch(texts)))
    return len("".join(texts).encode()) / tokens


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "data" / "shard_00000.parquet", TEXTS[:1400])
    write(tmp_path / "data" / "shard_00001.parquet", TEXTS[1400:])
    return tmp_path / "data"


@pytest.mark.parametrize("options", [{}, {"superword_from": 2000}, {"preset": "tinystories"}])
def test_each_point_is_what_training_with_its_recipe_gives(folder, options):
    tuning = tune(folder, vocab_size=3000, **options)
    assert len(tuning.samples) >= 4
    assert tuning.samples[-1].whole
    trainings = [TrainRequest(tuning.recipe_for(point)).job().result() for point in tuning.samples]
    for point, trained in zip(tuning.samples, trainings, strict=True):
        own, largest = (
            set(t.vocabulary.tokens[t.run.first_merge_id :]) for t in (trained, trainings[-1])
        )
        assert point.bytes_per_token == pytest.approx(
            bytes_per_token(trained.vocabulary, TEXTS[1400:])
        )
        assert point.overlap == len(own & largest) / len(own)
        assert point.words == trained.run.distinct_words


@pytest.mark.parametrize("options", [{}, {"preset": "tinystories"}, {"extend": "latest"}])
def test_the_vocabulary_curve_is_what_training_at_each_size_gives(folder, options):
    train(folder, vocab_size=400)
    tuning = tune(folder, vocab_size=3000, **options)
    largest = [point for point in tuning.samples if not point.forecast][-1]
    assert len(tuning.vocabulary_sizes) >= 4
    for point in tuning.vocabulary_sizes:
        vocabulary = (
            TrainRequest(tuning.recipe_for(largest, point.vocab_size)).job().result().vocabulary
        )
        assert point.bytes_per_token == pytest.approx(bytes_per_token(vocabulary, TEXTS[1400:]))


def test_it_stops_once_more_text_gains_nothing(tmp_path):
    source = write(tmp_path / "a.txt", documents(50) * 400)
    tuning = tune(source, vocab_size=1000, validation=write(tmp_path / "b.txt", documents(60)[50:]))
    assert tuning.samples[-1].whole
    assert tuning.samples[-1].forecast
    assert tuning.recommended in tuning.samples[:2]


def test_sizes_beyond_the_sample_are_forecast(folder):
    tuning = tune(folder, vocab_size=3000, sample_mb=0.14)
    run, whole = train(folder, vocab_size=3000).run, tuning.samples[-1]
    assert max(point.text_bytes for point in tuning.samples if not point.forecast) == 140_000
    assert (whole.forecast, whole.whole, whole.fits) == (True, True, True)
    assert whole.text_bytes == pytest.approx(run.text_bytes, rel=0.1)
    assert whole.words == pytest.approx(run.distinct_words, rel=0.35)
    assert tuning.recipe_for(whole).sample_mb == 0


@pytest.mark.parametrize("name", sweep(["a.txt", "a.jsonl", "a.parquet", "a.txt.gz"], quick=1))
def test_text_that_it_sets_aside_is_not_trained_on(tmp_path, name):
    source = write(tmp_path / name, TEXTS)
    if name.endswith(".gz"):
        source.write_bytes(gzip.compress(source.read_bytes()))
    tuning = tune(source)
    assert tuning.held_out_bytes > 10_000
    total = len("".join(TEXTS).encode())
    assert tuning.samples[-1].text_bytes + tuning.held_out_bytes == total


def test_a_mixture_is_scored_by_its_shares(tmp_path, folder):
    hangul = documents(1500, letters=HANGUL)
    write(tmp_path / "ko" / "shard_00000.parquet", hangul[:1400])
    write(tmp_path / "ko" / "shard_00001.parquet", hangul[1400:])
    tuning = tune(folder, tmp_path / "ko", mix="3,1", vocab_size=2000)
    vocabulary = TrainRequest(tuning.recipe_for(tuning.samples[1])).job().result().vocabulary
    latin, korean = (bytes_per_token(vocabulary, texts[1400:]) for texts in (TEXTS, hangul))
    assert tuning.samples[1].bytes_per_token == pytest.approx(1 / (0.75 / latin + 0.25 / korean))
    assert tuning.samples[1].by_source == pytest.approx((latin, korean))
    largest = [point for point in tuning.samples if not point.forecast][-1]
    assert tuning.vocabulary_sizes[-1].by_source == largest.by_source
    assert tuning.source_names == (str(folder), str(tmp_path / "ko"))


@pytest.mark.parametrize("sample_mb", [0, 0.25, 2])
def test_a_mixture_reports_the_sizes_that_it_read(tmp_path, sample_mb):
    """The short source has the large share, so most samples take less than their size."""
    sources = write(tmp_path / "a.jsonl", TEXTS[:1000]), write(tmp_path / "b.jsonl", TEXTS[-60:])
    held_out = write(tmp_path / "c.jsonl", TEXTS[1000:1100])
    tuning = tune(*sources, mix="10,90", vocab_size=600, validation=held_out, sample_mb=sample_mb)
    total = len("".join(TEXTS[:1000] + TEXTS[-60:]).encode())
    assert tuning.samples[-1].text_bytes == pytest.approx(total, rel=0.1 if sample_mb else 0)
    assert tuning.recommended.sample_mb <= max(total / 1e6, sample_mb)
    for point in tuning.samples:
        read = TrainRequest(tuning.recipe_for(point)).job().result().run.text_bytes
        assert point.text_bytes == pytest.approx(read, abs=0.1 * read if point.forecast else 40)


@pytest.mark.slow
def test_memory_leaves_out_what_the_program_around_it_holds(folder):
    before = tune(folder, vocab_size=600).samples[-1].memory
    ballast = b"x" * 300_000_000
    after = tune(folder, vocab_size=600).samples[-1].memory
    assert abs(after - before) < len(ballast) / 4


def interrupted_after_two_samples(folder, interrupt):
    job = TuneRequest(make_recipe(folder, vocab_size=3000)).job()
    describe = job.context.describe

    def describe_then_interrupt(detail):
        describe(detail)
        if isinstance(detail, TuningSoFar) and not detail.tuning.samples[1].forecast:
            interrupt(job)

    job.context.describe = describe_then_interrupt
    return job


def test_the_watchdog_ends_the_sweep_but_keeps_its_points(folder):
    excess = MemoryLimitError("Too much.", "")
    job = interrupted_after_two_samples(folder, lambda job: job.context.abort(excess))
    tuning = job.result()
    measured = [point for point in tuning.samples if not point.forecast]
    expected = tune(folder, vocab_size=3000).samples[:2]
    assert [p.bytes_per_token for p in measured] == [p.bytes_per_token for p in expected]
    assert tuning.recommended in measured
    assert "memory limit" in tuning.reason
    assert "to stay within" in job.notices[-1].text


def test_cancelling_the_sweep_gives_no_result(folder):
    job = interrupted_after_two_samples(folder, lambda job: job.cancel())
    with pytest.raises(Cancelled):
        job.result()


def test_too_little_text_is_explained(tmp_path):
    with pytest.raises(ToktuiError, match="too little text"):
        tune(write(tmp_path / "a.txt", ["hello"]))


@pytest.mark.parametrize("is_whole", [True, False])
@pytest.mark.parametrize(
    ("scores", "is_improving"),
    [((5.094, 5.093), False), ((5.094, 5.095), False), ((5.094,), False), ((5.0, 5.1), True)],
)
def test_only_a_real_gain_is_called_an_improvement(scores, is_improving, is_whole):
    costs = {"sample_mb": 0, "words": 1, "seconds": 1, "memory": 1, "fits": True}
    points = [
        SamplePoint(text_bytes=size, bytes_per_token=score, whole=is_whole, **costs)
        for size, score in zip((800, 1000), scores, strict=False)
    ]
    choice, reason = recommend(points, hit_limit=False)
    assert choice is points[-1]
    assert ("still improving" in reason) == is_improving
