"""For `tune`: which sample sizes to try, when to stop, and which size to recommend.

It also measures compression at smaller vocabulary sizes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import harmonic_mean

from toktui.engine.tokenizer.cutting import cut_to_size
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training.plan import Plan
from toktui.engine.training.scoring import Probe
from toktui.engine.workflows.tuning.results import SamplePoint, VocabularyPoint
from toktui.rustbpe import _core

NO_GAIN = 0.001
"""A doubling that shortens the held-out text by less than this has gained nothing."""
CLOSE_ENOUGH = 0.0025

_LARGEST_FIRST_SIZE = 8_000_000
_LEAST_SIZES = 4


@dataclass(frozen=True)
class Extent:
    """The bytes of text in each source, as far as they are known, and the sources' shares."""

    sizes: Sequence[float]
    shares: Sequence[float]

    @property
    def total(self) -> int:
        return round(sum(self.sizes))

    def read_by(self, sample_bytes: int) -> int:
        """The bytes that a sample reads: each source's share, or all of a source that has less."""
        sources = zip(self.sizes, self.shares, strict=True)
        return round(sum(min(size, sample_bytes * share) for size, share in sources))


def sample_sizes(stored_bytes: int) -> Iterator[int]:
    """Yield sample sizes in bytes without end, each about twice the one before.

    The first is 8 MB, halved until it is at most a sixteenth of `stored_bytes` or about 2 kB.
    """
    size = float(_LARGEST_FIRST_SIZE)
    while size > max(stored_bytes / 2**_LEAST_SIZES, 2000):
        size /= 2
    while True:
        yield int(round(size, -3))
        size *= 2


def has_levelled_off(scores: Sequence[float]) -> bool:
    """Whether the last two doublings of the sample hardly improved compression.

    One doubling is not enough to tell, since it may have added only repetitive text.
    """
    if len(scores) < 3:
        return False
    before, last = scores[-2] / scores[-3] - 1, scores[-1] / scores[-2] - 1
    return abs(last) < NO_GAIN and abs(before) < 10 * NO_GAIN


def recommend(points: Sequence[SamplePoint], *, hit_limit: bool) -> tuple[SamplePoint, str]:
    """The smallest sample that compresses about as well as any, and a sentence on why."""
    choice, reason = _choose(points, hit_limit)
    if choice.text_bytes < choice.sample_mb * 1e6 * 0.99:
        reason += " --sample-mb is larger than that, since a source is short of its share."
    return choice, reason


def _choose(points: Sequence[SamplePoint], hit_limit: bool) -> tuple[SamplePoint, str]:
    run = [point for point in points if not point.forecast]
    best = max(point.bytes_per_token or 0 for point in run)
    choice = next(p for p in run if (p.bytes_per_token or 0) >= best * (1 - CLOSE_ENOUGH))
    # The largest sample must be well beyond the choice, to show that the gain has ended.
    if choice.text_bytes * 1.5 < run[-1].text_bytes:
        return choice, f"It compresses within {CLOSE_ENOUGH:.2%} of the best size."
    if len(run) == 1:
        return choice, "Only this size was run, so it is not known whether more text would help."
    if choice is not run[-1]:
        return run[-1], (
            f"The last step gained less than {CLOSE_ENOUGH:.2%}, "
            "but it added too little text to show that compression has levelled off."
        )
    if choice.whole:
        return choice, "Compression was still improving when the text ran out: more would help."
    if not all(point.fits for point in points[len(run) : len(run) + 1]):
        return choice, "Compression was still improving, but the next size does not fit in memory."
    if hit_limit:
        return choice, (
            "Compression was still improving when tuning reached the memory limit. "
            "Training needs less memory than tuning, so try a larger size that is forecast to fit."
        )
    return choice, "It is the largest size that was run, and compression was still improving."


def vocabulary_curve(
    plan: Plan,
    vocabulary: Vocabulary,
    probes: Sequence[tuple[Probe, float]],
    histograms: Sequence[list[int]],
    stop: _core.Stop,
) -> tuple[VocabularyPoint, ...]:
    """The bytes per token if the vocabulary were cut to each of several smaller sizes.

    `probes` has each source's held-out text and its weight. `histograms` has how often each token
    occurs in each of those texts.
    """
    specials = len(plan.trailing_specials)
    powers = (1 << power for power in range(6, 25))
    sizes = [size for size in powers if plan.start.size + specials < size < vocabulary.size]
    if plan.start.lineage:
        sizes = _steps_from(plan.start.size + specials, vocabulary.size)
    sizes.append(vocabulary.size)
    by_source: dict[int, list[float]] = {size: [] for size in sizes}
    for (probe, _), histogram in zip(probes, histograms, strict=True):
        if vocabulary.model.matching == "longest":  # a token does not fall apart into its halves
            tokens = [sum(probe.histogram(cut_to_size(vocabulary, size), stop)) for size in sizes]
        else:
            tokens = _tokens_without_last_merges(
                vocabulary, histogram, [n - specials for n in sizes]
            )
        for size, count in zip(sizes, tokens, strict=True):
            by_source[size].append(probe.batch.text_bytes / max(count, 1))
    shares = [share for _, share in probes]
    return tuple(
        VocabularyPoint(size, harmonic_mean(each, shares), tuple(each) if len(each) > 1 else ())
        for size, each in by_source.items()
    )


def _steps_from(base: int, end: int) -> list[int]:
    """The sizes to score for an extension: the base plus 125, 250, 500 tokens and so on."""
    return [base + added for added in (125 << n for n in range(18)) if base + added < end]


def _tokens_without_last_merges(
    vocabulary: Vocabulary, histogram: list[int], ends: Sequence[int]
) -> list[int]:
    """The number of tokens in the text at each size in `ends`, without encoding it again.

    Undoing a merge turns each use of its token into one use of each half.
    """
    uses, total = list(histogram), sum(histogram)
    totals, undone_from = [], len(vocabulary.tokens)
    for end in reversed(ends):
        for token in range(undone_from - 1, end - 1, -1):
            if token not in vocabulary.model.table.halves:  # a character, which falls back to bytes
                total += uses[token] * (len(vocabulary.tokens[token] or b" ") - 1)
            elif count := uses[token]:
                left, right = vocabulary.model.table.halves[token]
                uses[left] += count
                uses[right] += count
                total += count
        undone_from = min(end, undone_from)
        totals.append(total)
    return totals[::-1]


def with_overlaps(
    points: Sequence[SamplePoint], tokens: Sequence[frozenset[int]]
) -> tuple[SamplePoint, ...]:
    """Set each point's `overlap`, the fraction of its tokens that the last point has too.

    `tokens` has the hashes of the tokens that each point learned.
    """
    return tuple(
        replace(point, overlap=len(own & tokens[-1]) / len(own) if own else 1.0)
        for point, own in zip(points, tokens, strict=True)
    )
