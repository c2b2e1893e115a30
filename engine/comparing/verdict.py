"""Sums up a comparison of tokenizers in a few plain sentences."""

import math
from collections.abc import Sequence
from functools import cached_property

from toktui.engine.base.units import format_percent, listed
from toktui.engine.comparing.results import Entry, Standings
from toktui.engine.evaluation import bootstrap
from toktui.engine.evaluation.names import short_labels

_SAME_SIZE = 0.01
"""Vocabulary sizes within this fraction count as equal, so a few special tokens do not matter."""
_NOTABLY_LARGER = 1.2
_BIGRAM_STEP = 0.001
_GINI_STEP = 0.005


def labels(standings: Standings) -> dict[str, str]:
    return short_labels({entry.tokenizer: entry.run for entry in standings.ranking})


def verdict(standings: Standings) -> list[str]:
    """Up to three sentences: which is best, where it is weak, and what speaks for the others."""
    scored = [entry for entry in standings.ranking if entry.tokens_per_byte]
    if not scored:
        return ["None of the tokenizers can encode all of the text."]
    named = labels(standings)
    if len(scored) == 1:
        rate = f"{scored[0].bytes_per_token:.3f} bytes per token"
        return [
            f"{named[scored[0].tokenizer]} has {rate}, and there is no other to rank it against."
        ]
    judge = _Judge(scored, named)
    said = [judge.winner(), judge.weakness(), judge.runner_up(), judge.second_opinion()]
    if all(said):
        said[2:] = [f"{said[2].removesuffix('.')}, and {said[3][0].lower()}{said[3][1:]}"]
    return list(filter(None, said))


def same_size(first: Entry, second: Entry) -> bool:
    return math.isclose(first.vocab_size, second.vocab_size, rel_tol=_SAME_SIZE)


def _is_fairer(entry: Entry, other: Entry) -> bool:
    """Whether `entry` has both a cheaper worst language and a lower Gini coefficient.

    The coefficient alone will not do: it can rise when one language merely gets cheaper.
    """
    if entry.gini is None or other.gini is None:
        return entry.gini is not None
    is_worst_cheaper = (entry.worst_cost or 0) < (other.worst_cost or 0)
    return is_worst_cheaper and other.gini - entry.gini > _GINI_STEP


class _Judge:
    """Writes the verdict's sentences. It takes two or more scored entries, best first."""

    def __init__(self, entries: Sequence[Entry], labels: dict[str, str]) -> None:
        self._entries, self._labels = entries, labels
        self._first, self._second = entries[:2]

    def name(self, entry: Entry) -> str:
        return self._labels[entry.tokenizer]

    def winner(self) -> str:
        first, name = self._first, self.name(self._first)
        tied = [self.name(entry) for entry in self._entries if entry.tie]
        beaten = next((entry for entry in self._entries[1:] if not entry.tie), None)
        if tied:
            sentence = f"{listed([name, *tied], most=4)} are tied for best"
        elif first.behind_interval is None:
            sentence = f"{name} leads, on too little text to rule out chance"
        else:
            sentence = f"{name} is best"
        if beaten:
            saving = bootstrap.saving(first.tokens_per_byte or 0, beaten.tokens_per_byte or 0)
            sentence += f", with {format_percent(saving)} fewer tokens than {self.name(beaten)}"
            if (times := first.vocab_size / beaten.vocab_size) >= _NOTABLY_LARGER:
                sentence += f", but {times:.1f} times its size (see --equal-size)"
        if first.lossy:
            sentence += f", though {name} does not decode to the same text"
        return f"{sentence}."

    @cached_property
    def _widest_gap(self) -> tuple[float, str, Entry]:
        """The most that any entry saves against the best on one text: (percent, text, entry)."""
        first, *others = self._entries
        gaps = ((each.saving_on(t, first), t, each) for t in first.tokens for each in others)
        return max(gaps, key=lambda gap: gap[0])

    def weakness(self) -> str:
        first = self._first
        weak = []
        if len(first.tokens) > 1:
            saving, text, rival = self._widest_gap
            if saving > 0:
                fewer = f"{format_percent(saving)} fewer"
                weak.append(
                    f"is weakest on {listed([text])}, where {self.name(rival)} needs {fewer} tokens"
                )
            else:
                weak.append("is beaten on none of the texts")
        if language := first.worst_language:
            language, unit = listed([language]), listed([first.costs.reference or ""])
            if first.worst_cost is None:
                weak.append(f"cannot encode {language}")
            elif language != unit:
                weak.append(f"pays most for {language}, at {first.worst_cost:.1f} times {unit}")
        subject = self.name(first) if self._second.tie else "It"
        return f"{subject} {', and '.join(weak)}." if weak else ""

    def runner_up(self) -> str:
        first, second = self._first, self._second
        merits = []
        texts = [text for text in first.tokens if second.saving_on(text, first) > 0]
        _, weakest, rival = self._widest_gap
        is_said_already = texts == [weakest] and rival is second
        if texts and not is_said_already:
            merits.append(f"does better on {listed(texts, most=3)}")
        is_size_said = not second.tie and first.vocab_size / second.vocab_size >= _NOTABLY_LARGER
        if second.vocab_size < first.vocab_size and not (same_size(first, second) or is_size_said):
            merits.append("is smaller")
        if _is_fairer(second, first):
            merits.append("is fairer to languages")
        if runtimes := [name for name in second.runs_in if name not in first.runs_in]:
            merits.append(f"also runs in {listed(runtimes)}")
        return f"The runner-up, {self.name(second)}, {listed(merits)}." if merits else ""

    def second_opinion(self) -> str:
        """A sentence if bigram bits per byte favour another tokenizer than token counts do.

        Only tokenizers of the same vocabulary size are compared, and the first such case is named.
        """
        rest = [entry for entry in self._entries if entry.bigram_bpb and not entry.lossy]
        while rest:
            leader = rest[0]
            peers = [entry for entry in rest if same_size(entry, leader)]
            favourite = min(peers, key=lambda entry: entry.bigram_bpb or 0)
            ours, theirs = favourite.bigram_bpb or 0, leader.bigram_bpb or 0
            if theirs - ours >= _BIGRAM_STEP:
                return (
                    f"Bigram bits disagree: at {leader.vocab_size:,} ids they favour "
                    f"{self.name(favourite)} over {self.name(leader)}."
                )
            rest = [entry for entry in rest if not same_size(entry, leader)]
        return ""
