"""The comparison of several tokenizers on the same texts."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from toktui.engine.base.context import Context
from toktui.engine.comparing import recipes
from toktui.engine.comparing.entrants import Entrant, load_entrants
from toktui.engine.comparing.languages import read_unseen_parallel
from toktui.engine.comparing.leaderboard import Leaderboard
from toktui.engine.comparing.measuring import Bench, Measured, forget_old_scores
from toktui.engine.comparing.request import CompareRequest
from toktui.engine.comparing.results import RUNTIMES, ComparedText, Entry
from toktui.engine.comparing.texts import SharedText, read_shared_texts
from toktui.engine.evaluation import bootstrap
from toktui.engine.formats import gguf, hf, ranks
from toktui.engine.sources import usable_threads
from toktui.engine.tokenizer.vocabulary import Vocabulary

_MOST_AT_ONCE = 4
"""How many tokenizers are scored at once. Each needs memory for itself and its bigram counts."""
_BYTES = ""
"""The key under which byte counts are resampled beside the token counts. No tokenizer has it."""


def compare(request: CompareRequest, context: Context) -> Leaderboard:
    context.enter("loading")
    entrants, records = load_entrants(request, context)

    context.enter("reading")
    spec = request.parallel
    parallel = read_unseen_parallel(spec, records, context) if spec else None
    texts = read_shared_texts(request, entrants, records, context)

    context.enter("scoring")
    scored = _score_all(request, entrants, texts, Bench(texts, parallel, context), context)
    forget_old_scores()
    draws = _draw(texts, {entry.tokenizer: measured for entry, measured in scored})
    differences = recipes.differences({each.name: each.run for each in entrants if each.run})
    entries = [
        replace(
            entry, draws=draws[entry.tokenizer], differs_by=differences.get(entry.tokenizer, {})
        )
        for entry, _ in scored
    ]
    return Leaderboard(
        ranking=_ranked(entries, texts),
        texts=tuple(map(_described, texts)),
        parallel=request.parallel,
        credit=parallel.credit if parallel else "",
    )


def _score_all(
    request: CompareRequest,
    entrants: Sequence[Entrant],
    texts: Sequence[SharedText],
    bench: Bench,
    context: Context,
) -> list[tuple[Entry, Measured]]:
    size = min(entrant.size for entrant in entrants) if request.equal_size else None
    done, total = 0, len(entrants) * bench.bytes
    lock = threading.Lock()

    def advance(amount: int) -> None:
        nonlocal done
        with lock:
            done += amount
            context.report(done, total)

    def score(entrant: Entrant) -> tuple[Entry, Measured]:
        context.check()
        vocabulary = entrant.vocabulary(size, context)
        measured = bench.measure(vocabulary, advance)
        return _entry(entrant, vocabulary, measured, texts), measured

    pool = ThreadPoolExecutor(min(usable_threads(request.resources.threads), _MOST_AT_ONCE))
    try:
        return list(pool.map(score, entrants))
    finally:
        pool.shutdown(cancel_futures=True)


def _entry(
    entrant: Entrant, vocabulary: Vocabulary, measured: Measured, texts: Sequence[SharedText]
) -> Entry:
    counts = list(zip(texts, measured.counts, strict=True))
    rates = [text.weight * count.tokens / text.bytes for text, count in counts if count.tokens]
    obstacles = (ranks.FORMAT.obstacle, hf.FORMAT.obstacle, gguf.why_llama_cpp_cannot_run)
    runtimes = zip(RUNTIMES, obstacles, strict=True)
    return Entry(
        tokenizer=entrant.name,
        run=entrant.run.name if entrant.run else None,
        vocab_size=vocabulary.size,
        tokens={text.name: count.tokens for text, count in counts},
        tokens_per_byte=math.fsum(rates) if len(rates) == len(texts) else None,
        bigram_bpb=measured.bigram_bpb,
        languages=measured.languages,
        runs_in=tuple(name for name, obstacle in runtimes if not obstacle(vocabulary)),
        findings=measured.findings,
        differs_by={},
        lossy=tuple(text.name for text, count in counts if count.is_lossy),
        training_text="known" if entrant.is_training_known else "not known",
    )


def _draw(
    texts: Sequence[SharedText], measured: dict[str, Measured]
) -> dict[str, dict[str, tuple[float, ...]]]:
    """Tokens per byte in each draw of the bootstrap, by tokenizer and then by text."""
    draws: dict[str, dict[str, tuple[float, ...]]] = {name: {} for name in measured}
    for at, text in enumerate(texts):
        counts = {name: each.counts[at].by_block for name, each in measured.items()}
        totals = bootstrap.resample({**counts, _BYTES: text.block_sums(text.sizes)})
        sizes = totals.pop(_BYTES, ())
        for name, tokens in totals.items():
            pairs = zip(tokens, sizes, strict=True)
            draws[name][text.name] = tuple(count / (size or 1) for count, size in pairs)
    return draws


def _ranked(entries: Sequence[Entry], texts: Sequence[SharedText]) -> tuple[Entry, ...]:
    """Sort the entries best first, and fill in how far each is behind the best.

    Of two with equal scores, the one with the smaller vocabulary comes first.
    """

    def overall_draws(entry: Entry) -> list[float]:
        if len(entry.draws) < len(texts):
            return []
        weighted = ([text.weight * rate for rate in entry.draws[text.name]] for text in texts)
        return list(map(math.fsum, zip(*weighted, strict=True)))

    ordered = sorted(entries, key=lambda each: (each.tokens_per_byte or math.inf, each.vocab_size))
    first, first_draws = ordered[0], overall_draws(ordered[0])

    def placed(entry: Entry) -> Entry:
        if not (entry.tokens_per_byte and first.tokens_per_byte):
            return entry
        behind = 100 * (entry.tokens_per_byte / first.tokens_per_byte - 1)
        margin = bootstrap.margin(overall_draws(entry), first_draws) if first_draws else 0
        interval = (behind - margin, behind + margin) if first_draws else None
        is_tie = entry is not first and behind <= margin
        return replace(entry, behind_percent=behind, behind_interval=interval, tie=is_tie)

    return tuple(map(placed, ordered))


def _described(text: SharedText) -> ComparedText:
    return ComparedText(
        name=text.name,
        weight=text.weight,
        bytes=text.bytes,
        documents=text.documents,
        dropped=text.dropped,
    )
