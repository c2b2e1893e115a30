"""Counts, sizes and durations, as people type them and as they like to read them."""

import re
from collections.abc import Mapping, Sequence

from toktui.engine.base.display import visible
from toktui.engine.base.errors import UsageError

_QUANTITY = re.compile(
    r"(?P<whole>\d{1,3}(?:,\d{3})+|\d+(?:_\d+)*)(?:\.(?P<fraction>\d+))?"
    r"(?:e(?P<exponent>[+-]?\d{1,2}))?\s*(?P<unit>[a-z]*)",
    re.ASCII,
)
_LARGEST = 2**63 - 1
_COUNT_UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9, "t": 10**12}
_SIZE_UNITS = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgtp", start=1)
    for suffix, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}


def parse_count(text: str | int, field: str = "") -> int:
    """Read a whole number that is not negative, as in `1_000_000`, `1,000,000`, `1e9` or `2B`."""
    remedy = "Write it like 50000, 50_000, 5e4 or 50K."
    numerator, denominator = _parse(text, _COUNT_UNITS, "a count", remedy, field)
    if numerator % denominator:
        raise UsageError(f"{text!r} is not a whole number.", remedy, field)
    return numerator // denominator


def parse_megabytes(text: str | float, field: str = "") -> float:
    """Read megabytes, as in `0.5` or `1,000`. `500M` is refused: nobody means 500 million MB."""
    remedy = "Give a number of megabytes, such as 500 or 0.5."
    numerator, denominator = _parse(text, {"": 1}, "a plain number", remedy, field)
    return numerator / denominator


def parse_size(text: str | int, field: str = "") -> int:
    """Read a size as bytes. `8GB` and `8G` count in thousands, and `8GiB` in powers of two."""
    remedy = "Write it like 500MB, 8GB or 8GiB."
    numerator, denominator = _parse(text, _SIZE_UNITS, "a size", remedy, field)
    return numerator // denominator


def _parse(
    value: str | float, units: Mapping[str, int], kind: str, remedy: str, field: str
) -> tuple[int, int]:
    """Read a number and its suffix exactly, as a numerator and a denominator."""
    text = re.sub(r"^\.", "0.", str(value).strip().lower())
    if text.startswith("-") and _QUANTITY.fullmatch(text[1:]):
        raise UsageError(f"{value!r} is negative.", remedy, field)
    match = _QUANTITY.fullmatch(text) if len(text) < 100 else None
    if match is None or match["unit"] not in units:
        raise UsageError(f"{value!r} is not {kind}.", remedy, field)
    fraction = match["fraction"] or ""
    exponent = int(match["exponent"] or 0) - len(fraction)
    digits = int(match["whole"].replace(",", "") + fraction)
    numerator = digits * units[match["unit"]] * 10 ** max(exponent, 0)
    denominator = 10 ** max(-exponent, 0)
    if numerator > _LARGEST * denominator:
        raise UsageError(f"{value!r} is too large.", remedy, field)
    return numerator, denominator


def format_count(count: float) -> str:
    """Spell a count: exactly below 100,000 (`65,536`), else to three figures (`131K`, `1.25M`)."""
    if round(count) < 100_000:
        return f"{round(count):,}"
    return _scaled(count, ("", "K", "M", "B", "T"))


def format_bytes(size: float) -> str:
    """Spell a size, as in `512 B` or `1.25 MB`. Units are thousands, as in `parse_size`."""
    return _scaled(round(size), (" B", " kB", " MB", " GB", " TB", " PB"))


def format_amount(amount: float, unit: str) -> str:
    """Spell an amount of bytes or of another unit, as in `1.25 MB` or `4,096 merges`."""
    return format_bytes(amount) if unit == "bytes" else f"{format_count(amount)} {unit}"


def format_duration(seconds: float) -> str:
    """Spell a duration, as in `0.42 s`, `12.3 s`, `2 min 05 s` or `3 h 20 min`."""
    if round(seconds, 2) < 10:
        return f"{seconds:.2f} s"
    if round(seconds, 1) < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02} s"
    return f"{minutes // 60} h {minutes % 60:02} min"


def format_percent(percent: float) -> str:
    """Spell a percentage with about two figures, as in `24%`, `3.2%` or `0.04%`."""
    decimals = 0 if percent >= 9.95 else 1 if percent >= 0.095 else 2
    return f"{percent:.{decimals}f}%" if percent >= 0.005 else "under 0.01%"


def listed(names: Sequence[str], most: int = 5) -> str:
    """Spell names for a sentence, as in `a, b and c` or `a, b and 7 more`."""
    shown = [visible(name) for name in names]
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def plural(count: int, noun: str, many: str = "") -> str:
    """Spell a count with its noun, as in `1 file` or `12,000 files`."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def _scaled(value: float, suffixes: tuple[str, ...]) -> str:
    for suffix in suffixes[:-1]:
        if value < 999.5:
            return f"{value:.3g}{suffix}"
        value /= 1000
    return f"{float(f'{value:.3g}'):,g}{suffixes[-1]}"
