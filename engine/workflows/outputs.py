"""Where a training's results go. All of it is checked before any text is read."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.files import user_path
from toktui.engine.base.outputs import check_outputs
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs import folders
from toktui.engine.runs.run import RUN_FILES, TOKENIZER_FILE, Run
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.engine.training.plan import Plan

if TYPE_CHECKING:
    from toktui.engine.exporting.request import Export


class Outputs:
    def __init__(
        self,
        recipe: Recipe,
        *,
        name: str | None,
        out: Path | None,
        exports: Sequence[str],
        encode: Path | None,
        force: bool,
        save: bool,
    ) -> None:
        if name is not None and out is not None:
            cause = "--name and --out both say where the run goes."
            raise UsageError(cause, "Give one of them.", "name")
        self.encode = encode and user_path(encode)
        self.force, self.save = force, save
        self._export_specs = tuple(exports)
        self._stem = _default_name(recipe)
        self._chosen = folders.named_run_path(name) if name is not None else out
        if save:
            folders.check_run_writable(self.run_path(), force=force)
        self._encoded_files: list[Path] = []
        if self.encode:
            from toktui.engine.encoding import ids_output

            check_outputs([ids := ids_output(self.encode, force=force)])
            self._encoded_files = list(ids.files)
        self._check_apart()

    @property
    def phases(self) -> tuple[str, ...]:
        wanted = {"saving": self.save, "exporting": self._export_specs, "encoding": self.encode}
        return tuple(phase for phase, is_wanted in wanted.items() if is_wanted)

    def run_path(self) -> Path:
        """Without a name, the first free one as of now."""
        if self._chosen is None:
            return folders.fresh_run_path(self._stem)
        return user_path(self._chosen).absolute()

    def save_run(self, run: Run, tokenizer_file: bytes, context: Context) -> Run:
        while True:
            try:
                folders.save_run(
                    run, tokenizer_file, context, force=self.force and self._chosen is not None
                )
            except ToktuiError:
                if (free := self.run_path()) == run.path:
                    raise
                # Another training took the name just now.
                run = replace(run, path=free).holding(run.vocabulary, run.seen)
            else:
                return run

    def exports(self, run_path: Path) -> list["Export"]:
        if not self._export_specs:
            return []
        from toktui.engine.exporting.request import Export

        return [
            Export.parse(spec, run_path if self.save else Path()) for spec in self._export_specs
        ]

    def check_exports(self, plan: Plan, context: Context) -> None:
        """Formats are particular about patterns and specials, which only the plan knows."""
        if exports := self.exports(self.run_path()):
            from toktui.engine.exporting.export import check_exports

            untrained = plan.finish(plan.start)
            check_exports(exports, untrained, size=plan.recipe.vocab_size, force=self.force)
            for export in exports:
                export.format.check_ready(untrained, context)

    def check_held_out_ids(self) -> None:
        """Once the sources turn out to have held-out text, check where `--encode` will put it."""
        if self.encode:
            from toktui.engine.encoding import ids_output

            check_outputs([ids_output(self.encode, force=self.force, held_out=True)])

    def check_hides_no_model(self, base: Vocabulary) -> None:
        """In one folder, a run's tokenizer is read in preference to a model's."""
        if not (self.save and base.lineage and (folder := self.run_path()).exists()):
            return
        from toktui.engine.formats.model.settings import model_folder

        source = Path(base.lineage.source)
        if source.is_absolute() and (model := model_folder(source)) and model.samefile(folder):
            cause = f"{folder} holds the base model, and a run there would hide its tokenizer."
            raise UsageError(cause, "Choose another folder.", "out")

    def files(self, size: int) -> list[Path]:
        """All that will be written. Some formats name their files after the vocabulary's size."""
        folder = self.run_path()
        outputs = [folder / name for name in RUN_FILES] if self.save else []
        for export in self.exports(folder):
            outputs += export.format.files(export.path, size)
        return [*outputs, *self._encoded_files]

    def _check_apart(self) -> None:
        folder = self.run_path()
        taken = {folder, *(folder / name for name in RUN_FILES)} if self.save else set()
        for export in self.exports(folder):
            path = export.path.absolute()
            is_own_json = export.format.name == "json" and path.name == TOKENIZER_FILE
            if (
                path in taken
                and not is_own_json
                and not (export.format.is_folder and path == folder)
            ):
                raise ToktuiError(f"{export.path} belongs to the run.", "Export to another path.")
            if path in map(Path.absolute, self._encoded_files):
                cause = f"--export and --encode would both write {export.path}."
                raise UsageError(cause, "Give each a path of its own.", "encode")


def _default_name(recipe: Recipe) -> str:
    """Such as `corpus-64k`. No one of several sources lends its name to them all."""
    source, size = recipe.sources[0], recipe.vocab_size
    parts = [part for part in re.split(r"[/\\]", source) if re.fullmatch(r"[^*?\[]*\w.*", part)]
    stem = "stdin" if source == "-" else (parts or ["run"])[-1].lstrip(".").split(".")[0]
    stem = "mix" if len(recipe.sources) > 1 else stem[:40]
    if recipe.add:
        return f"{stem}+{recipe.add}"
    return f"{stem}-{size}" if size % 1024 else f"{stem}-{size // 1024}k"
