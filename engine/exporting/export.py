"""Writes a tokenizer in other formats.

Each file is first staged, which means written under a temporary path. It gets its final name only
after it has been verified. A run is the saved result of one training or pruning.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.outputs import Reads, Staged, check_outputs
from toktui.engine.exporting import recipe, sources
from toktui.engine.exporting.request import Export, ExportRequest
from toktui.engine.exporting.verifying import texts_to_try, verify
from toktui.engine.formats import native
from toktui.engine.formats.base import Format, Verification
from toktui.engine.runs.cutting import cut_tokenizer
from toktui.engine.runs.folders import check_not_of_a_run
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class Exported:
    tokenizer: str
    """The label of the tokenizer that was exported."""
    format: str
    path: Path
    files: dict[Path, int]
    """Each file and its size in bytes."""
    vocab_size: int
    verification: Verification
    caveat: str | None
    usage: str
    """Python code that loads the export."""


def export(request: ExportRequest, context: Context) -> tuple[Exported, ...]:
    """Check all the exports, and then write each in turn. If one fails, the earlier ones stay."""
    loaded = load_tokenizer(request.tokenizer, context, pattern=request.pattern)
    context.enter("exporting")
    if request.vocab_size is not None:
        loaded = replace(loaded, vocabulary=cut_tokenizer(loaded, request.vocab_size))
    size = request.vocab_size or _size_asked_for(loaded)
    to_write = [each for each in request.exports if not _is_in_place(each, loaded, request)]
    for each in to_write:
        _refuse(each.format, recipe.obstacle(loaded) if each.format is recipe.FORMAT else None)
    reads = sources.protected_files(loaded, to_write)
    check_exports(to_write, loaded.vocabulary, size=size, force=request.force, reads=reads)
    for each in to_write:
        check_not_of_a_run(each.path)
    has_tokens = any(each.format is not recipe.FORMAT for each in request.exports)
    texts = texts_to_try(loaded, context) if has_tokens and not request.no_verify else None
    done: list[Exported] = []
    for each in request.exports:
        context.report(len(done), len(request.exports), "formats")
        try:
            output = each.output(size, request.force)
            if each.format is recipe.FORMAT:
                with context.outputs([output], reads) as staged:
                    files = {each.path: staged[output].path(each.path)}
                    verification = recipe.write(
                        loaded, each.path, files[each.path], request.vocab_size, context
                    )
            elif each in to_write:
                maps_weights = context.memory.unenforced if each.format.build else nullcontext
                with context.outputs([output], reads) as staged, maps_weights():
                    files = _write(each, loaded.vocabulary, staged[output], context)
                    verification = verify(each, list(files.values()), loaded, texts, context)
            else:
                files = {each.path: each.path}
                verification = verify(each, [each.path], loaded, texts, context)
        finally:  # warn last, as warnings look at the finished folder and may explain a failure
            for warning in each.format.warnings(loaded.vocabulary, each.path):
                context.warn(warning)
        done.append(_describe(each, loaded, files, verification))
    context.report(len(done), len(done), "formats")
    return tuple(done)


def check_exports(
    exports: Sequence[Export],
    vocabulary: Vocabulary,
    *,
    size: int = 0,
    force: bool = False,
    reads: Reads = (),
) -> None:
    """Raise any error that would stop these exports, before anything is written.

    Before training, the vocabulary is not yet complete, so pass the requested size as `size`.
    """
    size = size or vocabulary.size
    taken: set[Path] = set()
    for each in exports:
        _refuse(each.format, each.format.obstacle(vocabulary))
        for file in each.format.files(each.path, size):
            if file.resolve() in taken:
                raise UsageError(f"Two exports would write {file}.", "Give each a path.", "export")
            taken.add(file.resolve())
        ancestors = sources.ancestor_files(vocabulary, each) if os.path.lexists(each.path) else []
        check_outputs([each.output(size, force)], [*reads, *ancestors])


def _refuse(chosen: Format, obstacle: str | None) -> None:
    if obstacle:
        raise ToktuiError(
            f"The {chosen.name} format cannot carry this tokenizer: {obstacle}.",
            "Choose another format; json holds any tokenizer.",
        )


def _write(
    target: Export, vocabulary: Vocabulary, staged: Staged, context: Context
) -> dict[Path, Path]:
    """Write an export's files. Return where each is staged, by its final path."""
    if build := target.format.build:
        for earlier in target.format.superseded(target.path):
            staged.remove(earlier)
        staged.tree.mkdir()
        build(staged.tree, vocabulary, target.settings, context)
        context.enter("exporting")
        built = sorted(filter(Path.is_file, staged.tree.rglob("*")))
        return {target.path / file.relative_to(staged.tree): file for file in built}
    files = {final: staged.path(final) for final in staged.output.files}
    for file, content in zip(files.values(), target.format.write(vocabulary), strict=True):
        file.write_bytes(content)
    return files


def _describe(
    target: Export, loaded: Loaded, files: Iterable[Path], verification: Verification
) -> Exported:
    """Describe a finished export. Its files must be in place, since this looks at them."""
    return Exported(
        tokenizer=loaded.label,
        format=target.format.name,
        path=target.path,
        files={file: file.stat().st_size for file in files},
        vocab_size=loaded.vocabulary.size,
        verification=verification,
        caveat=target.format.caveat(loaded.vocabulary),
        usage=target.format.usage(target.path, loaded.vocabulary),
    )


def _size_asked_for(loaded: Loaded) -> int:
    """The vocabulary size that training was asked for, even if it ran out of pairs to merge.

    The `tkn` formats put this number in their file names.
    """
    recipe = loaded.run and loaded.run.training_recipe
    asked = recipe and not recipe.add and recipe.vocab_size
    return asked or loaded.vocabulary.size


def _is_in_place(target: Export, loaded: Loaded, request: ExportRequest) -> bool:
    """Whether the export is the run's own `toktui.json`, which is verified and never rewritten."""
    if not loaded.run or target.path.resolve() != (loaded.run.path / native.FILE_NAME).resolve():
        return False
    if target.format is native.FORMAT and request.vocab_size in (None, loaded.run.vocab_size):
        return True
    raise ToktuiError(f"{target.path} is the run's own tokenizer.", "Choose another path.")
