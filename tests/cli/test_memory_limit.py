"""`--max-memory` stops a command before it has passed the limit, and its advice works."""

import re

import numpy as np
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def random_words(tmp_path):
    """No word repeats, so the tables double often and few pairs are frequent."""
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (4_000_000, 9), "u1")
    letters[:, -1] = ord(" ")
    letters.tofile(tmp_path / "words.txt")
    return "words.txt"


def test_the_advised_sample_fits(cli, random_words):
    command = "train", random_words, "--headless", "-v", 16384, "--max-memory", "150MB"
    advice = re.search(r"--sample-mb ([\d.]+), which", cli(*command, code=1).stderr)
    cli(*command, "--sample-mb", advice[1])


def test_count_stops_by_its_forecast(cli, random_words):
    failed = cli("count", random_words, "--out", "a.counts", "--max-memory", "200MB", code=1)
    assert "would take about" in failed.stderr


@pytest.mark.parametrize(
    "command",
    [
        ("count", "--out", "a.counts"),
        ("train", "--headless"),
        ("train", "--headless", "--alphabet", "chars"),
        ("tune",),
    ],
)
def test_a_giant_row_is_refused_before_it_is_read(cli, tmp_path, command):
    (tmp_path / "a.jsonl").write_text(
        '{"text": "a"}\n{"text": "%s"}\n' % ("word " * 12_000_000), encoding="utf-8"
    )
    failed = cli(*command, "a.jsonl", "--max-memory", "150MB", code=1)
    assert "a.jsonl, line 2: a row of over" in failed.stderr
