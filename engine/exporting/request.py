"""What to export, in which formats, and where to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from toktui.engine.base.errors import UsageError
from toktui.engine.base.files import user_path
from toktui.engine.base.outputs import Output
from toktui.engine.exporting import recipe
from toktui.engine.formats import nanochat
from toktui.engine.formats.base import ExportSettings, Format
from toktui.engine.formats.table import FORMATS
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.kinds import COUNT, SWITCH
from toktui.engine.recipe.options import build, changed_options, option
from toktui.engine.runs.loaded import Loaded, LoadOptions

EXPORTS = {**FORMATS, recipe.FORMAT.name: recipe.FORMAT}
"""Every format that `--format` accepts, by its name."""


@dataclass(frozen=True)
class Export:
    """One export to make: the format, the path to write to, and the format's options."""

    format: Format
    path: Path
    settings: ExportSettings = field(default_factory=ExportSettings)

    @classmethod
    def to(
        cls, format_name: str, path: str | os.PathLike[str] | None = None, folder: Path = Path()
    ) -> Self:
        """Make an export in the named format, to `path`.

        Without `path`, it goes to the format's default name in `folder`, except that the nanochat
        format goes to nanochat's own folder. A `path` that ends in a slash is taken as a folder,
        even for a format that is one file.
        """
        if (chosen := EXPORTS.get(format_name)) is None:
            cause = f"There is no format {format_name!r}."
            raise UsageError(cause, f"Choose {', '.join(EXPORTS)}.", "format")
        if path is None:
            is_nanochat = chosen is nanochat.FORMAT
            return cls(
                chosen, nanochat.default_folder() if is_nanochat else folder / chosen.default_name
            )
        if path in ("", "-"):
            raise UsageError(f"An export cannot go to {path!r}.", "Give it a path.", "out")
        if os.fspath(path).endswith(("/", os.sep)) and not chosen.is_folder:
            return cls(chosen, user_path(path) / chosen.default_name)
        return cls(chosen, user_path(path))

    def with_settings(self, **given: Any) -> Self:
        """Set the format's own options, from flags or keywords. None means not given."""
        settings = build(ExportSettings, given)
        for name in () if self.format.build else changed_options(settings):
            cause = f"does not apply to the {self.format.name} format."
            raise invalid(name, cause, "Leave it out, or choose --format model.")
        return replace(self, settings=settings)

    @classmethod
    def parse(cls, spec: str, folder: Path = Path()) -> Self:
        """Read a value of `--export`: `FORMAT` or `FORMAT=PATH`."""
        name, equals, path = spec.partition("=")
        if equals and not path:
            raise UsageError(f"--export {spec} has no path.", "Write FORMAT=PATH.", "export")
        return cls.to(name, path or None, folder)

    def output(self, size: int, force: bool) -> Output:
        """The files that will be written for a tokenizer of `size` ids."""
        files = () if self.format.build else self.format.files(self.path, size)
        return Output(self.path, files, self.format.is_folder, force)


@dataclass(frozen=True, kw_only=True)
class ExportRequest(LoadOptions):
    tokenizer: str | Loaded
    exports: Sequence[Export]
    vocab_size: int | None = option(
        None, COUNT, "Options", "Vocabulary", "Cut it to N ids, the same as training at N.",
        aliases=("--vocab_size", "-v"),
    )  # fmt: skip
    no_verify: bool = option(
        False, SWITCH, "Options", "No verify", "Write it without loading it in its library first."
    )
    force: bool = option(False, SWITCH, "Options", "Force", "Replace output that exists already.")
