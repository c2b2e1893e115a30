"""The parallel text of a comparison, without the lines that any of its tokenizers has seen."""

from dataclasses import replace
from itertools import accumulate, compress, groupby

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import listed, plural
from toktui.engine.runs.parallel import ParallelText, read_parallel
from toktui.engine.runs.seen import Seen
from toktui.rustbpe import _core

_BLOCK_CHARS = 8192
_WINDOW_BLOCKS = 3
"""A record recognises a long document by its first 16 KiB, or by some kilobytes in a row."""


def read_unseen_parallel(spec: str, seen: Seen, context: Context) -> ParallelText:
    """Leave out each language that is wholly seen. Any other seen line goes from all languages."""
    parallel = read_parallel(spec, context)
    seen_lines = {language: _seen_lines(parallel, language, seen) for language in parallel.lines}
    total = len(next(iter(parallel.lines.values())))
    kept = [language for language, lines in seen_lines.items() if len(lines) < total]
    dropped = {line for language in kept for line in seen_lines[language]}
    if len(kept) < 2 or len(dropped) == total:
        raise ToktuiError(
            f"The tokenizers were trained on the parallel text {spec}, so it would flatter them.",
            "Give translations that were kept out of training, or leave out --parallel.",
        )
    if lost := [language for language in parallel.lines if language not in kept]:
        context.warn(f"Leaving out {listed(lost)} of {spec}: the tokenizers were trained on it.")
    if dropped:
        context.note(f"Dropped {plural(len(dropped), 'line')} of {spec}, as seen in training.")
    lines = {
        language: [line for at, line in enumerate(parallel.lines[language]) if at not in dropped]
        for language in kept
    }
    return replace(parallel, lines=lines)


def _seen_lines(parallel: ParallelText, language: str, seen: Seen) -> set[int]:
    """A training may have read each line as a document, or a file of lines as one."""

    def find(texts: list[str]) -> list[bool]:
        return seen.documents.find(_core.Batch.from_strings(texts))

    lines = list(parallel.lines[language])
    found = {at for at, is_seen in enumerate(find(lines)) if is_seen}
    ends = list(accumulate(map(len, lines)))
    blocks = [list(ats) for _, ats in groupby(range(len(ends)), lambda i: ends[i] // _BLOCK_CHARS)]
    # The windows overlap, so that a seen passage is recognised wherever its ends fall.
    starts = range(max(len(blocks) - _WINDOW_BLOCKS, 0) + 1)
    windows = [range(blocks[at][0], blocks[at : at + _WINDOW_BLOCKS][-1][-1] + 1) for at in starts]
    flags = find([parallel.as_stored(language, each.start, each.stop) for each in windows])
    return found.union(*compress(windows, flags))
