"""`--forbid`: takes words out of the counts, after counting and before merging."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from toktui.engine.base.errors import ToktuiError
from toktui.engine.counting.counts import Counts, LeftOut
from toktui.engine.recipe.forbidden import texts_and_regexes
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core


def without_forbidden(
    counts: Counts, entries: Sequence[str], stop: _core.Stop, *, release: bool = False
) -> Counts:
    """The word counts without the words that the `--forbid` entries match.

    With `release`, the tables of `counts` are replaced in place, which saves memory.
    """
    if not entries:
        return counts
    texts, regexes = texts_and_regexes(entries)
    counters = counts.counters if release else [list(level) for level in counts.counters]
    left_out = []
    for level in counters:
        for index, counter in enumerate(level):
            level[index], _, *amounts = counter.without(texts, regexes, stop)
            left_out.append(LeftOut(*amounts))
    for source, counter in zip(counts.inputs, counters[0], strict=True):
        if not counter.text_bytes():
            raise ToktuiError(f"--forbid leaves no word of {source.name}.", "Forbid less.")
    # The first level counts words. A second counts the same text again, as phrases.
    return replace(counts, counters=counters, left_out=tuple(left_out[: len(counts.inputs)]))


def unmatchable(entries: Sequence[str], split: Vocabulary) -> Iterator[str]:
    """Yield a warning for each `--forbid` text that no word can contain, as the pattern cuts it."""
    for text in texts_and_regexes(entries)[0]:
        try:
            alone, *in_context = map(split.splitter.split, (text, f"a{text}", f"{text}a"))
        except _core.TextError:
            continue
        normal = "".join(alone)
        if len(alone) > 1 and not any(normal in word for each in in_context for word in each):
            yield (
                f"--forbid {text!r} can match no word, because the pattern cuts it into {alone}. "
                "Forbid the pieces that you mean."
            )
