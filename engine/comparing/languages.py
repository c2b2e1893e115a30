"""Reads the parallel text of a comparison: the same lines, translated into several languages.

Lines that any of the tokenizers was trained on are left out. `records` tell which those are.
"""

from dataclasses import replace

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.units import listed, plural
from toktui.engine.runs.parallel import ParallelText, read_parallel
from toktui.engine.runs.screening import Records, screen_texts


def read_unseen_parallel(spec: str, records: Records, context: Context) -> ParallelText:
    """Read the parallel text `spec`, without the lines that a tokenizer was trained on.

    A language is dropped if all its lines were trained on. Otherwise each such line is dropped from
    every language, so that the languages still match.
    """
    parallel = read_parallel(spec, context)
    seen_lines = {each: _seen_lines(parallel, each, records) for each in parallel.lines}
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


def _seen_lines(parallel: ParallelText, language: str, records: Records) -> set[int]:
    """The indexes of one language's lines that any of the tokenizers was trained on.

    After a very large training, the record may know a small file only as one document. So the whole
    file is looked up too.
    """
    lines = parallel.lines[language]
    found = {at for at, is_seen in enumerate(screen_texts(lines, records).is_seen) if is_seen}
    if not found and screen_texts([parallel.as_stored(language)], records).seen_by:
        return set(range(len(lines)))
    return found
