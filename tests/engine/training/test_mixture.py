import random

import pytest

from support.training import HANGUL, documents, learned, train, write
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.mixture import Weights
from toktui.engine.recipe.keywords import with_options
from toktui.engine.runs.run_file import load_run
from toktui.engine.runs.screening import screen_texts
from toktui.engine.workflows.remix import RemixRequest


@pytest.fixture
def sources(tmp_path):
    texts = {"latin": documents(), "hangul": documents(seed=1, letters=HANGUL)}
    for name, own in texts.items():
        write(tmp_path / name / "shard_00000.parquet", own[:180])
        write(tmp_path / name / "shard_00001.parquet", own[180:])
    return [tmp_path / name for name in texts]


def test_weights_give_the_shares_without_overflow():
    rng = random.Random(0)
    for _ in range(300):
        sizes = [int(10 ** rng.uniform(0, 13)) for _ in range(rng.randint(1, 5))]
        parts = [rng.uniform(0.1, 100) for _ in sizes]
        shares = [part / sum(parts) for part in parts]
        weights = Weights.for_shares(sizes, shares)
        assert weights.shares == pytest.approx(shares, abs=1e-4)
        assert sum(map(int.__mul__, sizes, weights.factors)) < 2**62


def test_weight_two_equals_the_text_twice(tmp_path):
    first, second = documents(50), documents(80, seed=1)
    a, b = write(tmp_path / "a.txt", first), write(tmp_path / "b.txt", second)
    twice = write(tmp_path / "twice.txt", first + first + second)
    mix = [2 * len("".join(first).encode()), len("".join(second).encode())]
    assert learned(train(a, b, mix=mix, vocab_size=2000)) == learned(train(twice, vocab_size=2000))


def test_counts_past_32_bits_still_rank_pairs(tmp_path):
    tiny, large = write(tmp_path / "a.txt", ["xyz yz"]), write(tmp_path / "b.txt", documents())
    trained = train(tiny, large, mix="99.9993,0.0007", vocab_size=270)
    assert (
        Weights.for_shares([6, trained.run.sources[1].text_bytes], [0.999993, 0.000007]).factors[0]
        > 2**32
    )
    assert learned(trained)[0] == b"yz"
    assert trained.run.frequencies[0] == pytest.approx(trained.run.text_bytes / 3, rel=0.01)


@pytest.mark.parametrize(
    ("limit", "field", "expected"),
    [
        ({"sample_mb": 0.04}, "text_bytes", [30_000, 10_000]),
        ({"max_docs": 40}, "documents", [30, 10]),
    ],
)
def test_a_limit_is_spread_over_the_sources(sources, limit, field, expected):
    reports = train(*sources, mix="75,25", vocab_size=300, **limit).run.sources
    assert [getattr(report, field) for report in reports] == pytest.approx(expected, rel=0.01)
    assert [report.share for report in reports] == pytest.approx([0.75, 0.25], abs=1e-4)


def test_a_small_source_scaled_far_is_a_warning(tmp_path, sources):
    tiny = write(tmp_path / "tiny.txt", ["zqxj 안녕"] * 2)
    trained = train(sources[0], tiny, mix="90,10", vocab_size=500)
    assert b"zqxj" in learned(trained)
    assert "tiny.txt is scaled" in trained.run.warnings[0]
    assert not train(*sources, mix="50,50", vocab_size=500).run.warnings


def test_remixing_needs_no_files_and_equals_training(sources):
    direct = train(*sources, mix="10,90", vocab_size=700)
    first = train(*sources, vocab_size=700, outputs={"keep_counts": True})
    assert learned(first) == learned(train(*sources, vocab_size=700))
    for source in sources:
        source.rename(source.with_suffix(".gone"))
    recipes = (with_options(first.run.recipe, mix=mix) for mix in ("90,10", "10,90"))
    latin, hangul = (
        RemixRequest(first.kept, recipe, save=False).job().result() for recipe in recipes
    )
    assert hangul.vocabulary == direct.vocabulary
    assert all(score.held_out for score in hangul.scores)
    assert latin.scores[0].bytes_per_token > hangul.scores[0].bytes_per_token
    assert latin.scores[1].bytes_per_token < hangul.scores[1].bytes_per_token
    assert not hangul.run.path.exists()


def test_a_remix_has_seen_what_was_counted_and_not_what_was_held_out(sources):
    first = train(*sources, vocab_size=300, outputs={"keep_counts": True})
    recipe = with_options(first.run.recipe, mix="90,10")
    saved = load_run(RemixRequest(first.kept, recipe).job().result().run.path)
    texts = documents()
    assert screen_texts(texts, {"remix": saved.seen}).unseen == list(texts[180:])


def test_an_empty_source_stops_only_a_mixture(tmp_path, sources):
    empty = write(tmp_path / "empty.txt", [])
    trained = train(empty, *sources, vocab_size=300, outputs={"keep_counts": True})
    assert trained.vocabulary == train(*sources, vocab_size=300).vocabulary
    assert trained.scores == ()
    with pytest.raises(ToktuiError, match=r"empty\.txt"):
        train(empty, *sources, mix="1,1,1")
