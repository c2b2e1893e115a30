"""`toktui count`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from toktui.cli import options
from toktui.cli.options import option
from toktui.cli.output import Output
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_bytes, format_count, format_duration, plural
from toktui.engine.counting.job import CountJob, CountProgress, Saved, parse_part
from toktui.engine.counting.saved import pattern_name
from toktui.engine.recipe.keywords import make_recipe, make_resources
from toktui.engine.tokenizer.patterns import PATTERN_NAMES

_PATTERN_HELP = f"How text splits: {', '.join(PATTERN_NAMES)} or regex:EXPR. Default: nanochat."
_PRESET_HELP = "Take the pattern and limits of nanochat, tinystories, tkn or none."
_VALIDATION_HELP = "Held-out text, which is left out. Default: a folder's last shard."


def count(
    sources: options.SourcesArgument,
    out: Annotated[Path, option("--out", help="A .counts file.", metavar="FILE")],
    pattern: Annotated[
        str | None, option("--pattern", help=_PATTERN_HELP, metavar="PATTERN")
    ] = None,
    preset: Annotated[str | None, option("--preset", help=_PRESET_HELP, metavar="NAME")] = None,
    part: Annotated[
        str | None,
        option("--part", help="Count only the Ith (from 1) of N disjoint parts.", metavar="I/N"),
    ] = None,
    resume: Annotated[
        bool, option("--resume", help="Go on from the last checkpoint of a stopped run.")
    ] = False,
    ray: Annotated[
        str | None,
        option(
            "--ray",
            help="Count on a Ray cluster: auto, local or its address.",
            metavar="ADDRESS",
            panel=options.RESOURCES,
        ),
    ] = None,
    force: options.Force = False,
    json: options.Json = False,
    input_format: options.InputFormat = None,
    text_column: options.TextColumn = None,
    text_separator: options.TextSeparator = None,
    on_error: options.OnError = None,
    validation: Annotated[
        str | None,
        option("--validation", help=_VALIDATION_HELP, metavar="SOURCE", panel=options.READING),
    ] = None,
    max_chars: options.MaxChars = None,
    doc_cap: options.DocCap = None,
    sample_mb: options.SampleMb = None,
    max_docs: options.MaxDocs = None,
    threads: options.Threads = 0,
    max_memory: options.MaxMemory = None,
    offline: options.Offline = False,
) -> None:
    """Save a corpus's word counts, to train from again and again without reading it.

      toktui count corpus/ --out corpus.counts
      toktui train corpus.counts --vocab-size 32768

    Counts add up: give train the files of all the parts, from any number of machines.
    """
    recipe = make_recipe(
        sources,
        pattern=pattern,
        preset=preset,
        input_format=input_format,
        text_column=text_column,
        text_separator=text_separator,
        on_error=on_error,
        validation=validation,
        max_chars=max_chars,
        doc_cap=doc_cap,
        sample_mb=sample_mb,
        max_docs=max_docs,
    )
    resources = make_resources(threads=threads, max_memory=max_memory, ray=ray, offline=offline)
    share = parse_part("1/1" if part is None else part)
    job = CountJob(recipe, resources, out, part=share, resume=resume, force=force)
    output = Output(json)
    saved = output.follow(job, _describe)
    output.result(_as_json(saved), lambda: _show(output, saved))


def _describe(progress: Progress) -> str:
    if not isinstance(progress, CountProgress) or not progress.documents:
        return ""
    documents = plural(progress.documents, "document")
    words = progress.distinct_words
    return f"{documents}, {format_count(words)} distinct words" if words else documents


def _as_json(saved: Saved) -> dict[str, Any]:
    header = saved.header
    read = {name: value for name, value in asdict(header.read).items() if name != "estimated_bytes"}
    return {
        "path": str(saved.path),
        "size": saved.size,
        "pattern": pattern_name(header.pattern),
        "part": "{}/{}".format(*header.part),
        "distinct_words": header.words,
        **read,
        "seconds": saved.seconds,
    }


def _show(output: Output, saved: Saved) -> None:
    header, read = saved.header, saved.header.read
    cropped = f"{plural(read.cropped_chars, 'character')} of {read.cropped_documents:,} documents"
    skipped = [(read.skipped_files, "file"), (read.nulls + read.malformed, "row")]
    output.summary(
        f"Counted {plural(read.documents, 'document')} in {format_duration(saved.seconds)}",
        [
            ("Part", "{} of {}".format(*header.part) if header.part != (1, 1) else ""),
            ("Text", f"{format_bytes(read.text_bytes)}, {plural(read.chars, 'character')}"),
            ("Cropped", cropped if read.cropped_documents else ""),
            ("Skipped", ", ".join(plural(number, noun) for number, noun in skipped if number)),
            ("Words", f"{header.words:,} distinct, by the pattern {pattern_name(header.pattern)}"),
            ("File", f"{saved.path} ({format_bytes(saved.size)})"),
        ],
    )
