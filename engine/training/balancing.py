"""`--balance`: searches for the shares of the sources that compress the worst language best.

A source's share is its weight in training. A language's cost is its number of tokens on a parallel
text, which says the same in every language. The dearest language has the highest cost.

Each round merges from the same word counts with other shares, and measures the costs. A language
that cost more than the others then gets a larger share.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.counts import Counts
from toktui.engine.counting.mixture import as_percents
from toktui.engine.runs.balance_report import BalanceReport
from toktui.engine.runs.parallel import LanguageCosts, ParallelText
from toktui.engine.runs.scoring import Scorer
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training.merging import Merged, merge
from toktui.engine.training.plan import Plan
from toktui.engine.training.progress import ROUND, BalanceDetail
from toktui.engine.training.search_text import about_overlap

_MOST_ROUNDS = 5
_POWER = 4  # a share grows by cost to this power, as doubling it saves only 10 to 20% of tokens
_LARGEST_STEP = 30
_EVEN = 1.02  # costs this close together differ by chance
_TIE = 1.005
_DEAR = 1.05
# A share rises only until a pair that occurs this often in its source would be merged. That keeps
# out pairs that occur once, even if the next round's frequencies differ a little.
_LEAST_OCCURRENCES = 1.5


@dataclass(frozen=True)
class _Round:
    mix: tuple[float, ...]
    merged: Merged
    tokens: dict[str, int]
    """Each language's tokens on the parallel text."""

    @property
    def occurrences(self) -> list[float]:
        """For each source, how often a pair must occur in that source alone to be merged."""
        last = self.merged.frequencies[-1] if self.merged.frequencies else 0
        return [last / scale for scale in self.merged.weights.scales]


def balance(counts: Counts, plan: Plan, threads: int, context: Context) -> tuple[Plan, Merged]:
    """Search for the best shares. Returns the plan with them, and the tokenizer they gave."""
    search = plan.search
    assert search
    assert search.parallel
    parallel, languages = search.parallel, search.languages
    context.notices += about_overlap(parallel, counts.seen)
    context.enter("balancing")
    mix = plan.recipe.mix or tuple(float(size) for size in counts.weights(()).text_bytes)
    rounds: list[_Round] = []
    news: tuple[str, ...] = ()
    while len(rounds) < _MOST_ROUNDS and mix not in (each.mix for each in rounds):
        context.report(len(rounds), _MOST_ROUNDS, "rounds")
        merged = merge(counts, plan.with_shares(mix), threads, context.muted())
        rounds.append(_Round(mix, merged, language_tokens(parallel, merged.vocabulary, context)))
        news += (_describe(len(rounds), rounds[-1]),)
        context.describe(BalanceDetail(news))
        context.note(news[-1])
        if _has_settled(rounds, languages):
            break
        mix = _next_mix(rounds[-1], rounds[0].merged.weights.shares, languages)
    context.report(len(rounds), len(rounds), "rounds")
    best = _best(rounds, languages)
    report = BalanceReport(
        text=parallel.name,
        rounds=len(rounds),
        before=rounds[0].tokens,
        after=best.tokens,
        short_of_text=_short_of_text(best, languages),
    )
    if report.short_of_text:
        context.warn(
            f"There is too little text in {', '.join(report.short_of_text)} to come down further. "
            "A larger share would make tokens of strings that occur once. Add text."
        )
    given = replace(
        plan.given,
        mix=best.mix,
        temperature=0.0,
        balance=None,
        searched_on=tuple(dict.fromkeys((*plan.given.searched_on, parallel.name))),
    )
    found = replace(plan.with_shares(best.mix), given=given, search=replace(search, report=report))
    return found, best.merged


def language_tokens(
    parallel: ParallelText, vocabulary: Vocabulary, context: Context
) -> dict[str, int]:
    tokens = parallel.costs(Scorer(vocabulary, context.stop)).tokens
    if lacking := [name for name, count in tokens.items() if not count]:
        cause = f"The tokenizer cannot encode all of {', '.join(lacking)} in {parallel.name}."
        raise ToktuiError(cause, "Balance a tokenizer that has a token for every byte.")
    return {name: count or 0 for name, count in tokens.items()}


def _has_settled(rounds: Sequence[_Round], languages: Sequence[str | None]) -> bool:
    """Whether the costs are even, or the last round hardly moved the dearest language."""
    now = _searched(rounds[-1], languages)
    dearest = [max(_searched(each, languages)) for each in rounds[-2:]]
    is_still = len(dearest) > 1 and max(dearest) <= _EVEN * min(dearest)
    return is_still or max(now) <= _EVEN * min(now)


def _next_mix(
    last: _Round, first_shares: Sequence[float], languages: Sequence[str | None]
) -> tuple[float, ...]:
    """The shares for the next round, as percentages: larger for the languages that cost more.

    The sources that are being balanced keep their total share, and the others keep their own.
    """
    mean = geometric_mean(_searched(last, languages))
    shares = last.merged.weights.shares
    wanted, ceilings = {}, {}
    for source, language in enumerate(languages):
        if language:
            step = (last.tokens[language] / mean) ** _POWER
            wanted[source] = shares[source] * min(max(step, 1 / _LARGEST_STEP), _LARGEST_STEP)
            ceilings[source] = shares[source] * last.occurrences[source] / _LEAST_OCCURRENCES
    moved = _divide(math.fsum(first_shares[source] for source in wanted), wanted, ceilings)
    return as_percents([moved.get(source, share) for source, share in enumerate(first_shares)])


def _divide(
    total: float, wanted: Mapping[int, float], ceilings: Mapping[int, float]
) -> dict[int, float]:
    """Divide `total` in the proportions of `wanted`, and pass on what exceeds a ceiling.

    If the ceilings together are below the total, each share exceeds its own by the same factor.
    """
    shares: dict[int, float] = {}
    for source in sorted(wanted, key=lambda each: ceilings[each] / wanted[each]):
        rest = math.fsum(value for each, value in wanted.items() if each not in shares)
        left = total - math.fsum(shares.values())
        shares[source] = min(left * wanted[source] / rest, ceilings[source])
    excess = total / math.fsum(shares.values())
    return {source: share * excess for source, share in shares.items()}


def _best(rounds: Sequence[_Round], languages: Sequence[str | None]) -> _Round:
    """The round whose dearest language is cheapest. Where that ties, the others decide."""
    safe = [each for each in rounds if not _scales_up_one_offs(each, rounds[0])]
    least = min(max(_searched(each, languages)) for each in safe)
    tied = (each for each in safe if max(_searched(each, languages)) <= _TIE * least)
    return min(tied, key=lambda each: sum(count**4 for count in _searched(each, languages)))


def _scales_up_one_offs(tried: _Round, first: _Round) -> bool:
    """Whether the search raised a source so far that one occurrence in it is enough to merge."""
    scales = zip(tried.merged.weights.scales, first.merged.weights.scales, strict=True)
    is_raised = (now > max(at_first, 1) * _TIE for now, at_first in scales)
    return any(up and needed <= 1 for up, needed in zip(is_raised, tried.occurrences, strict=True))


def _short_of_text(best: _Round, languages: Sequence[str | None]) -> tuple[str, ...]:
    """The costly languages that need more text, as a pair that occurs twice is merged already."""
    cheapest = min(_searched(best, languages))
    has_room = {name for name, n in zip(languages, best.occurrences, strict=True) if n > 2}
    dear = (name for name, count in best.tokens.items() if count > _DEAR * cheapest)
    return tuple(name for name in dear if name in languages and name not in has_room)


def _searched(tried: _Round, languages: Sequence[str | None]) -> list[int]:
    """The token counts of the languages being balanced, which may not include the reference."""
    return [count for name, count in tried.tokens.items() if name in languages]


def _describe(number: int, tried: _Round) -> str:
    costs = LanguageCosts(tried.tokens)
    dearest = f"{costs.worst_language} costs {costs.worst_cost:.2f} times {costs.reference}"
    return f"{ROUND} {number}: {dearest}, and the Gini coefficient is {costs.gini:.3f}."
