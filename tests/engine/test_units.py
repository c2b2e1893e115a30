from random import Random

import pytest

from toktui.engine.base import units
from toktui.engine.base.errors import UsageError


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("0", 0),
        (7, 7),
        (" 1_000_000 ", 10**6),
        ("1,000,000", 10**6),
        ("1e9", 10**9),
        ("1.5E+3", 1500),
        ("500M", 5 * 10**8),
        ("2B", 2 * 10**9),
        ("4.1m", 4_100_000),
        ("32 k", 32_000),
        ("9007199254740993", 2**53 + 1),
    ],
)
def test_counts_are_exact(text, count):
    assert units.parse_count(text) == count


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a count"),
        ("1,5", "not a count"),
        ("1,00,000", "not a count"),
        ("1__0", "not a count"),
        ("nan", "not a count"),
        ("8GB", "not a count"),
        ("9" * 5000, "not a count"),
        ("-1", "negative"),
        ("1.5", "not a whole number"),
        ("1e30", "too large"),
    ],
)
def test_bad_counts_name_their_fault_and_field(text, cause):
    with pytest.raises(UsageError, match=cause) as caught:
        units.parse_count(text, "max_chars")
    assert caught.value.field == "max_chars"


def test_sizes_tell_thousands_from_powers_of_two():
    sizes = [units.parse_size(text) for text in ("8GB", "8g", "8 GiB", "1.5kB", "2B", "100")]
    assert sizes == [8 * 10**9, 8 * 10**9, 8 * 2**30, 1500, 2, 100]


def test_numbers_may_be_fractions():
    numbers = [units.parse_megabytes(text) for text in (".5", "0.001", 1e-05, "2,000")]
    assert numbers == [0.5, 0.001, 1e-05, 2000]


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (units.format_count(65_536), "65,536"),
        (units.format_count(131_072), "131K"),
        (units.format_count(999_999), "1M"),
        (units.format_count(2 * 10**9), "2B"),
        (units.format_count(1234 * 10**12), "1,230T"),
        (units.format_bytes(0), "0 B"),
        (units.format_bytes(1_250_000), "1.25 MB"),
        (units.format_amount(4096, "merges"), "4,096 merges"),
        (units.format_duration(0.416), "0.42 s"),
        (units.format_duration(9.999), "10.0 s"),
        (units.format_duration(59.99), "1 min 00 s"),
        (units.format_duration(12_000), "3 h 20 min"),
        (units.plural(1, "file"), "1 file"),
        (units.plural(1200, "match", "matches"), "1,200 matches"),
    ],
)
def test_formats(shown, expected):
    assert shown == expected


def test_what_is_shown_can_be_typed_back():
    random = Random(0)
    edges = [10**power + step for power in range(18) for step in (-1, 0, 1)]
    for number in [*edges, *(int(10 ** random.uniform(0, 17)) for _ in range(200))]:
        assert units.parse_count(units.format_count(number)) == pytest.approx(number, rel=0.006)
        assert units.parse_size(units.format_bytes(number)) == pytest.approx(number, rel=0.006)
