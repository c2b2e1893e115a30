"""`train --export` and `train --encode`, which run once the trained tokenizer is saved.

Both check their own output paths when they run. The checks here come before the training, so that a
mistake does not waste it. Their modules are imported only when needed, as most trainings ask for
neither.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.outputs import Output, Reads, check_outputs
from toktui.engine.counting import inputs
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.paths import TOKENIZER_FILE
from toktui.engine.runs.run import Run
from toktui.engine.training.plan import Plan
from toktui.engine.workflows.new_run import RunRequest

if TYPE_CHECKING:
    from toktui.engine.encoding import Encoded
    from toktui.engine.exporting.export import Exported
    from toktui.engine.exporting.request import Export


class FollowUps(NamedTuple):
    request: RunRequest
    export_specs: Sequence[str]
    encode: Path | None

    def files(self, plan: Plan) -> list[Path]:
        """The files that `--export` and `--encode` will write.

        The plan is needed because some of their names include the vocabulary's size.
        """
        exports, size = self._exports(self.request.run_path), plan.given.vocab_size
        exported = [file for each in exports for file in each.format.files(each.path, size)]
        return [*exported, *self._id_files()]

    def check_paths(self) -> None:
        """Raise if `--encode` cannot write its files, or an export replaces them or the run."""
        check_outputs(self._ids())
        request, folder = self.request, self.request.run_path
        for export in self._exports(folder):
            path = export.path.absolute()
            is_own_json = export.format.name == "json" and path.name == TOKENIZER_FILE
            replaces_folder = request.save and path == folder and not export.format.is_folder
            if replaces_folder or (path in request.run_files and not is_own_json):
                raise ToktuiError(f"{export.path} belongs to the run.", "Export to another path.")
            if path in map(Path.absolute, self._id_files()):
                cause = f"--export and --encode would both write {export.path}."
                raise UsageError(cause, "Give each a path of its own.", "encode")

    def check_formats(self, plan: Plan, context: Context, reads: Reads = ()) -> None:
        """Raise if a format cannot hold the planned tokenizer, or would replace one of `reads`."""
        if exports := self._exports(self.request.run_path):
            from toktui.engine.exporting.export import check_exports

            untrained, force = plan.finish(plan.start), self.request.force
            check_exports(exports, untrained, size=plan.recipe.vocab_size, force=force, reads=reads)
            for export in exports:
                export.format.check_ready(untrained, context)

    def check_sources(self, sources: Sequence[inputs.Input], reads: Reads) -> None:
        """Raise if the sources cannot be encoded, or the ids would replace one of `reads`."""
        if self.encode:
            inputs.require_text(sources, "--encode")
            check_outputs(self._ids(held_out=any(each.corpus.held_out for each in sources)), reads)

    def run(
        self, run: Run, sources: Sequence[inputs.Input], resources: Resources, context: Context
    ) -> tuple[tuple["Exported", ...], "Encoded | None"]:
        try:
            exported = self._export(run, context)
            # A .ds file names the folder from which nanotron will load the tokenizer.
            folder = next((each.path for each in exported if each.format == "hf"), run.path)
            tokenizer = replace(Loaded.from_run(run), path=folder)
            return exported, self._encode(tokenizer, sources, resources, context)
        except BaseException:
            if self.request.save:
                context.note(f"The run itself is saved, in {run.path}.")
            raise

    def _exports(self, run_path: Path) -> list["Export"]:
        if not self.export_specs:
            return []
        from toktui.engine.exporting.request import Export

        folder = run_path if self.request.save else Path()
        return [Export.parse(spec, folder) for spec in self.export_specs]

    def _export(self, run: Run, context: Context) -> tuple["Exported", ...]:
        if not (exports := self._exports(run.path)):
            return ()
        from toktui.engine.exporting.export import export
        from toktui.engine.exporting.request import ExportRequest

        loaded, force = Loaded.from_run(run), self.request.force
        return export(ExportRequest(tokenizer=loaded, exports=exports, force=force), context)

    def _ids(self, *, held_out: bool = False) -> list[Output]:
        if self.encode is None:
            return []
        from toktui.engine.encoding import ids_output

        return [ids_output(self.encode, held_out=held_out, force=self.request.force)]

    def _id_files(self) -> list[Path]:
        return [file for output in self._ids() for file in output.files]

    def _encode(
        self,
        tokenizer: Loaded,
        sources: Sequence[inputs.Input],
        resources: Resources,
        context: Context,
    ) -> "Encoded | None":
        if self.encode is None:
            return None
        context.enter("encoding")
        from toktui.engine.encoding import EncodeRequest, encode

        request = EncodeRequest(
            tokenizer=tokenizer,
            sources=inputs.as_one_corpus(sources),
            out=self.encode,
            resources=resources,
            force=self.request.force,
        )
        return encode(request, context)
