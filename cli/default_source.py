"""What `train` and `tune` read when they are given no source."""

from toktui.cli.output import Output
from toktui.engine.hub.datasets import default_source


def sources_or_default(sources: list[str] | None, output: Output) -> list[str]:
    if sources:
        return sources
    source = default_source()
    what = "this Python's standard library" if source == "sample" else "which is downloaded"
    output.note(f"No source was given, so this reads {source}, {what}.")
    return [source]
