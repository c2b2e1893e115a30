"""Writes the files for the `save` methods of the tokenizer classes."""

from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.outputs import Output


def replace_files(folder: Path, contents: dict[str, bytes]) -> None:
    """Write all of these files or none. Other files in the folder stay."""
    output = Output(folder, tuple(folder / name for name in contents), is_folder=True, force=True)
    with Context().outputs([output]) as staged:
        for name, content in contents.items():
            staged[output].write(folder / name, content)
