"""`toktui export`."""

from functools import partial
from typing import Annotated, Any

from toktui.cli import options
from toktui.cli.flags import with_flags
from toktui.cli.options import option
from toktui.cli.output import Printer
from toktui.cli.terminal import paint, say
from toktui.engine.base.display import visible
from toktui.engine.base.units import format_bytes
from toktui.engine.exporting import export as engine
from toktui.engine.exporting.export import Exported
from toktui.engine.exporting.request import EXPORTS, Export, ExportRequest
from toktui.engine.formats.base import ExportSettings
from toktui.engine.recipe.keywords import make_resources
from toktui.engine.recipe.options import read_options


@with_flags(ExportRequest, ExportSettings, "offline")
def export(
    tokenizer: options.TokenizerArgument = "latest",
    *,
    format: Annotated[
        str, option("--format", "-f", help=f"One of {', '.join(EXPORTS)}.", metavar="FORMAT")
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
    json: options.Json = False,
    **flags: Any,
) -> None:
    """Write a tokenizer in another format, and verify it in the library that reads it."""
    output = Printer(json)
    target = Export.to(format, out).with_settings(**flags)
    request = ExportRequest(
        tokenizer=tokenizer, exports=[target], **read_options(ExportRequest, flags)
    )
    job = make_resources(**flags).job(partial(engine.export, request))
    (exported,) = output.follow(job, progress=bool(target.format.build))

    def show() -> None:
        show_exported(exported, exported.tokenizer)
        say("")
        say(paint("# To load it:", "dim"))
        for line in exported.usage.splitlines():
            say(visible(line))  # not indented, so that it can be pasted

    output.result({"tokenizer": exported.tokenizer, **exported_json(exported)}, show)


def show_exported(exported: Exported, label: str = "") -> None:
    verification = exported.verification
    facts = {
        "Wrote": [f"{path} ({format_bytes(size)})" for path, size in exported.files.items()],
        "Verified" if verification.verified else "Not verified": [verification.summary],
        "Note": [exported.caveat or ""],
    }
    Printer().summary(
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
