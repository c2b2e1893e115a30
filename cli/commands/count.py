"""`toktui count`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.options import option
from toktui.cli.output import Printer
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_bytes, format_count, format_duration, plural
from toktui.engine.counting.counter import CountDetail
from toktui.engine.counting.saved import describe_pattern, pattern_name
from toktui.engine.counting.saving import CountRequest, Saved, parse_part, save_counts
from toktui.engine.recipe.keywords import make_recipe, make_resources
from toktui.engine.recipe.reading import Limits, ReadOptions
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.summary import describe_word_cap


@with_flags(
    *("preset", "pattern", "digits", "normalize", "word_cap"),
    *(Limits, ReadOptions, "validation", Resources),
)
def count(
    sources: options.SourcesArgument,
    out: Annotated[Path, option("--out", help="A .counts file.", metavar="FILE")],
    part: Annotated[
        str | None,
        option("--part", help="Count only the Ith (from 1) of N disjoint parts.", metavar="I/N"),
    ] = None,
    resume: options.Resume = False,
    force: options.Force = False,
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Save a corpus's word counts, to train from again and again without reading it.

      toktui count corpus/ --out corpus.counts
      toktui train corpus.counts --vocab-size 32768

    Counts add up: give train the files of all the parts, from any number of machines.
    """
    recipe, resources = make_recipe(sources, **flags), make_resources(**flags)
    which = parse_part("1/1" if part is None else part)
    request = CountRequest(
        recipe=recipe, resources=resources, out=out, part=which, resume=resume, force=force
    )
    output = Printer(json)
    saved = output.follow(resources.job(partial(save_counts, request), "Counting"), _describe)
    output.result(_as_json(saved), lambda: _show(output, saved))


def _describe(progress: Progress) -> str:
    detail = progress.detail(CountDetail)
    if not (detail and detail.documents):
        return ""
    documents = plural(detail.documents, "document")
    words = detail.distinct_words
    return f"{documents}, {format_count(words)} distinct words" if words else documents


def _as_json(saved: Saved) -> dict[str, Any]:
    header = saved.header
    read = {name: value for name, value in asdict(header.read).items() if name != "estimated_bytes"}
    return {
        "path": str(saved.path),
        "size": saved.size,
        "pattern": pattern_name(header.pattern),
        "word_cap": header.word_cap,
        "part": "{}/{}".format(*header.part),
        "distinct_words": header.words,
        **read,
        "held_out": saved.held_out,
        "seconds": saved.seconds,
    }


def _show(output: Printer, saved: Saved) -> None:
    header, read = saved.header, saved.header.read
    cropped = f"{plural(read.cropped_chars, 'character')} of {read.cropped_documents:,} documents"
    skipped = [(read.skipped_files, "file"), (read.nulls + read.malformed, "row")]
    output.summary(
        f"Counted {plural(read.documents, 'document')} in {format_duration(saved.seconds)}",
        [
            ("Part", "{} of {}".format(*header.part) if header.part != (1, 1) else ""),
            ("Text", f"{format_bytes(read.text_bytes)}, {plural(read.chars, 'character')}"),
            ("Held out", saved.held_out.describe()),
            ("Cropped", cropped if read.cropped_documents else ""),
            ("Skipped", ", ".join(plural(number, noun) for number, noun in skipped if number)),
            (
                "Words",
                f"{header.words:,} distinct, by the pattern {describe_pattern(header.pattern)}",
            ),
            ("Word cap", describe_word_cap(header.word_cap)),
            ("File", f"{saved.path} ({format_bytes(saved.size)})"),
        ],
    )
