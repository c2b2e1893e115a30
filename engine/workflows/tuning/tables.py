"""A tuning's curves as tables, for a terminal or a notebook."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from toktui.engine.base.display import visible
from toktui.engine.base.tables import Cell, Group, ReportTable, Series, Tone, numbers
from toktui.engine.base.units import format_bytes, format_count, format_duration, plural

if TYPE_CHECKING:
    from toktui.engine.workflows.tuning.results import SamplePoint, Tuning


def tuning_tables(tuning: "Tuning") -> list[ReportTable]:
    run = [point for point in tuning.samples if not point.forecast]
    if not run:
        return []
    names, sizes = tuning.source_names, tuning.vocabulary_sizes
    scores = [point.bytes_per_token for point in sizes]
    by_size = [
        numbers("Tokens", (point.vocab_size for point in sizes)),
        numbers("Bytes/token", scores, ".3f"),
        Series("Diff %", [Cell(text) for text in _savings(scores)]),
        *_by_source(names, [point.by_source for point in sizes]),
    ]
    by_sample = [
        Series("Sample", [Cell(_amount(point)) for point in run]),
        *_by_source(names, [point.by_source for point in run]),
    ]
    trained_on = f"Trained on {format_bytes(run[-1].text_bytes)}."
    return [
        _samples(tuning, largest=run[-1]),
        *([ReportTable.of("Bytes per token in each source", by_sample)] if names else []),
        ReportTable.of("Which vocabulary size", by_size, [trained_on]),
    ]


def _samples(tuning: "Tuning", largest: "SamplePoint") -> ReportTable:
    points = tuning.samples
    tones: list[Tone] = [
        "good" if point == tuning.recommended else "muted" if point.forecast else "plain"
        for point in points
    ]

    def column(heading: str, texts: Iterable[str]) -> Series:
        return Series(heading, list(map(Cell, texts, tones)), is_numeric=bool(heading))

    series = [
        column("Sample", map(_amount, points)),
        column("Words", ("~" * p.forecast + format_count(p.words) for p in points)),
        column("Bytes/token", ("" if p.forecast else f"{p.bytes_per_token:.3f}" for p in points)),
        column("Diff %", _savings([point.bytes_per_token for point in points])),
        column("Shared", ("" if p.overlap is None else f"{p.overlap:.0%}" for p in points)),
        column("Time", (f"~{format_duration(point.seconds)}" for point in points)),
        column("Peak RAM", (f"~{format_bytes(point.memory)}" for point in points)),
        column("", ("recommended" if p == tuning.recommended else _remark(p) for p in points)),
    ]
    origin = "set aside from the source" if tuning.set_aside else "of held-out text"
    if not tuning.unseen:
        origin = "of text, including text that training has seen"
    if tuning.dropped:
        origin += f", after dropping {plural(tuning.dropped, 'document')} that training also met"
    notes = [
        f"Scored on {format_bytes(tuning.held_out_bytes)} {origin}.",
        f"Shared: its tokens that the {format_bytes(largest.text_bytes)} training has too.",
        "~ Estimated from phase timings and table sizes. "
        f"RAM limit: {format_bytes(tuning.memory_limit)}.",
    ]
    return ReportTable("How much text", [Group("", series[:1])], [Group("", series[1:])], notes)


def _by_source(names: Sequence[str], rows: Sequence[Sequence[float]]) -> list[Series]:
    return [
        numbers(visible(name), (row[index] for row in rows), ".3f")
        for index, name in enumerate(names)
    ]


def _amount(point: "SamplePoint") -> str:
    return "all " * point.whole + format_bytes(point.text_bytes)


def _savings(scores: Sequence[float | None]) -> list[str]:
    steps = pairwise([None, *scores])
    return [f"{1 - before / score:+.1%}" if before and score else "" for before, score in steps]


def _remark(point: "SamplePoint") -> str:
    return "does not fit" if not point.fits else "forecast" if point.forecast else ""
