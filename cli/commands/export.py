"""`toktui export`."""

from typing import Annotated, Any

from toktui.cli import options
from toktui.cli.options import count_option, option
from toktui.cli.output import Output
from toktui.cli.terminal import paint, say
from toktui.engine.base.context import Context
from toktui.engine.base.display import visible
from toktui.engine.base.units import format_bytes
from toktui.engine.exporting.job import Export, Exported, ExportJob
from toktui.engine.formats.table import FORMATS
from toktui.engine.runs.loading import load_tokenizer


def export(
    tokenizer: options.TokenizerArgument = "latest",
    *,
    format: Annotated[
        str, option("--format", "-f", help=f"One of {', '.join(FORMATS)}.", metavar="FORMAT")
    ],
    out: Annotated[
        str | None,
        option(
            "--out",
            "-o",
            help="The file or folder. Default: the usual name here, or nanochat's own folder.",
            metavar="PATH",
        ),
    ] = None,
    vocab_size: Annotated[
        int | None,
        count_option(
            "--vocab-size", "--vocab_size", "-v", help="Cut it to N ids, the same as training at N."
        ),
    ] = None,
    model: Annotated[
        str | None,
        option(
            "--model",
            help="For --format model: the base model's folder or hf:OWNER/NAME. "
            "Default: where the base tokenizer came from.",
            metavar="MODEL",
        ),
    ] = None,
    pad_to: Annotated[
        int | None,
        count_option("--pad-to", help="For --format model: round the rows up to a multiple of N."),
    ] = None,
    untested_model: Annotated[
        bool,
        option(
            "--untested-model",
            help="For --format model: prune a type of model on which pruning was not tested.",
        ),
    ] = False,
    pattern: options.RankPattern = None,
    no_verify: Annotated[
        bool, option("--no-verify", help="Write it without loading it in its library first.")
    ] = False,
    force: options.Force = False,
    offline: options.Offline = False,
    json: options.Json = False,
) -> None:
    """Write a tokenizer in another format, and verify it in the library that reads it."""
    output = Output(json)
    target = Export.to(format, out).with_settings(
        model=model, pad_to=pad_to, untested_model=untested_model or None
    )
    loaded = load_tokenizer(tokenizer, Context(offline=offline), pattern=pattern)
    output.notices(loaded.notices)
    job = ExportJob(
        loaded, [target], vocab_size=vocab_size, force=force, verify=not no_verify, offline=offline
    )
    (exported,) = output.follow(job, progress=bool(target.format.build))

    def show() -> None:
        show_exported(exported, loaded.label)
        say("")
        say(paint("# To load it:", "dim"))
        for line in exported.usage.splitlines():
            say(visible(line))  # not indented, so that it can be pasted

    output.result({"tokenizer": loaded.label, **exported_json(exported)}, show)


def show_exported(exported: Exported, label: str = "") -> None:
    verification = exported.verification
    facts = {
        "Wrote": [f"{path} ({format_bytes(size)})" for path, size in exported.files.items()],
        "Verified" if verification.verified else "Not verified": [verification.summary],
        "Note": [exported.caveat or ""],
    }
    Output().summary(
        f"Exported {f'{label} ' if label else ''}as {exported.format}, {exported.vocab_size:,} ids",
        [("" if row else name, line) for name in facts for row, line in enumerate(facts[name])],
    )


def exported_json(exported: Exported) -> dict[str, Any]:
    return {
        "format": exported.format,
        "path": str(exported.path),
        "files": [{"path": str(path), "bytes": size} for path, size in exported.files.items()],
        "vocab_size": exported.vocab_size,
        "verified": exported.verification.verified,
        "verification": exported.verification.summary,
        "note": exported.caveat,
        "usage": exported.usage,
    }
