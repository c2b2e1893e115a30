"""Integer weights for the sources' word counts, which give each source its share of the text."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

_PRECISION = math.lcm(*range(1, 17))  # so that simple ratios come out exact
_LARGEST_TOTAL = 1 << 60
_LEAST_PART = 1e-12


class Weights(NamedTuple):
    """For each source, the bytes that were read and the factor that multiplies its counts."""

    text_bytes: tuple[int, ...]
    factors: tuple[int, ...]

    @classmethod
    def for_shares(cls, text_bytes: Sequence[int], shares: Sequence[float]) -> Self:
        """Choose the weights for these shares. With no shares, every source has the same weight."""
        if not shares:
            return cls(tuple(text_bytes), (1,) * len(text_bytes))
        per_byte = [share / size for share, size in zip(shares, text_bytes, strict=True)]
        unit = max(min(per_byte) / _PRECISION, sum(shares) / _LARGEST_TOTAL)
        factors = [max(round(each / unit), 1) for each in per_byte]
        common = math.gcd(*factors)
        return cls(tuple(text_bytes), tuple(factor // common for factor in factors))

    @property
    def unit(self) -> float:
        """The mean factor: the weighted count that stands for one occurrence of a word."""
        return sum(self._weighted) / sum(self.text_bytes)

    @property
    def shares(self) -> tuple[float, ...]:
        return tuple(size / sum(self._weighted) for size in self._weighted)

    @property
    def scales(self) -> tuple[float, ...]:
        """Each source's factor, rescaled so that the weighted text is as large as the text read."""
        return tuple(factor / self.unit for factor in self.factors)

    def weighted(self, frequency: int) -> int:
        """Convert a minimum frequency to weighted counts. 1 means no minimum, and stays 1."""
        if frequency <= 1:
            return 1
        return min(-(-frequency * sum(self._weighted) // sum(self.text_bytes)), (1 << 63) - 1)

    @property
    def _weighted(self) -> list[int]:
        return [size * factor for size, factor in zip(self.text_bytes, self.factors, strict=True)]


def tempered(sizes: Sequence[int], temperature: float) -> tuple[float, ...]:
    """Shares in proportion to each size to the power 1/`temperature`."""
    if temperature == 1:
        return tuple(map(float, sizes))
    parts = ((size / max(sizes)) ** (1 / temperature) for size in sizes)
    return as_percents([max(part, _LEAST_PART) for part in parts])


def as_percents(parts: Sequence[float]) -> tuple[float, ...]:
    """Convert to percentages with four significant digits, so that every processor agrees."""
    return tuple(float(f"{100 * part / math.fsum(parts):.4g}") for part in parts)
