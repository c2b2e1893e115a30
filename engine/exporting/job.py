"""Writing a tokenizer in other formats. A file gets its name only after it has been verified."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from toktui.engine.base.errors import Cancelled, ToktuiError, UsageError, explain_os_error
from toktui.engine.base.files import (
    check_not_input,
    check_writable,
    user_path,
    write_file,
    write_folder,
)
from toktui.engine.base.jobs import Job
from toktui.engine.base.outputs import Output, check_outputs
from toktui.engine.base.progress import Progress
from toktui.engine.exporting import auto_tokenizer, sources
from toktui.engine.formats import hf, nanochat, native
from toktui.engine.formats.base import (
    ExportSettings,
    Format,
    MismatchError,
    Verification,
    read_bytes,
)
from toktui.engine.formats.checks import AWKWARD_TEXTS
from toktui.engine.formats.table import find_format
from toktui.engine.hub import HUB_PREFIX
from toktui.engine.runs.folders import check_not_of_a_run
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.run import Run
from toktui.engine.tokenizer.cutting import cut_to_size
from toktui.engine.tokenizer.forcing import force_tokens
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core


@dataclass(frozen=True)
class Export:
    """A format, and where it goes."""

    format: Format
    path: Path
    settings: ExportSettings = field(default_factory=ExportSettings)

    @classmethod
    def to(
        cls, format_name: str, path: str | os.PathLike[str] | None = None, folder: Path = Path()
    ) -> Self:
        """With no `path`, the format's default name in `folder`, or nanochat's own folder.

        A `path` that ends in a slash is a folder, also for a format that is one file.
        """
        chosen = find_format(format_name)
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
        """Set the fields of `ExportSettings` that are not None."""
        given = {name: value for name, value in given.items() if value is not None}
        if given and not self.format.build:
            name = next(iter(given))
            cause = f"--{name.replace('_', '-')} does not apply to the {self.format.name} format."
            raise UsageError(cause, "Leave it out, or choose --format model.", name)
        return replace(self, settings=replace(self.settings, **given))

    @classmethod
    def parse(cls, spec: str, folder: Path = Path()) -> Self:
        """From `FORMAT` or `FORMAT=PATH`."""
        name, equals, path = spec.partition("=")
        if equals and not path:
            raise UsageError(f"--export {spec} has no path.", "Write FORMAT=PATH.", "export")
        return cls.to(name, path or None, folder)


@dataclass(frozen=True, kw_only=True)
class Exported:
    format: str
    path: Path
    files: dict[Path, int]
    """Each file and its size in bytes."""
    vocab_size: int
    verification: Verification
    caveat: str | None
    usage: str
    """Python that loads it."""


def check_exports(
    exports: Sequence[Export],
    vocabulary: Vocabulary,
    *,
    size: int = 0,
    force: bool = False,
    inputs: Callable[[], Iterable[Path]] = tuple,
) -> None:
    """Raise now what would stop these exports. Before training, give the `size` asked for.

    `inputs` lists the files that must not be written over. It is called only if an output exists.
    """
    claimed: set[Path] = set()
    for export in exports:
        chosen = export.format
        if obstacle := chosen.obstacle(vocabulary):
            raise ToktuiError(
                f"The {chosen.name} format cannot carry this tokenizer: {obstacle}.",
                "Choose another format; json holds any tokenizer.",
            )
        files = chosen.files(export.path, size or vocabulary.size)
        if os.path.lexists(export.path):
            check_not_input((export.path, *files), [*inputs(), *_origins(export, vocabulary)])
        for file in files:
            if file.resolve() in claimed:
                raise UsageError(f"Two exports would write {file}.", "Give each a path.", "export")
            claimed.add(file.resolve())
            if chosen.build:
                check_outputs([Output(export.path, is_folder=True, force=force)])
            else:
                check_writable(file, force=force)


def _origins(export: Export, vocabulary: Vocabulary) -> list[Path]:
    """The first tokenizer of a chain, however many steps ago, and what the format reads."""
    base = sources.tokenizer_files(vocabulary.lineage.source if vocabulary.lineage else None)
    return [*base, *export.format.inputs(vocabulary, export.settings)]


class ExportJob(Job[tuple[Exported, ...]]):
    title = "Exporting"

    def __init__(
        self,
        loaded: Loaded,
        exports: Sequence[Export],
        *,
        vocab_size: int | None = None,
        force: bool = False,
        verify: bool = True,
        offline: bool = False,
    ) -> None:
        super().__init__(offline=offline)
        self._run, self._tokenizer_files, self._path = loaded.run, loaded.files, loaded.path
        self._vocabulary = loaded.vocabulary if vocab_size is None else _cut(loaded, vocab_size)
        # TKN's files are named after the size that was asked for, even if the pairs ran out.
        asked = self._run and not self._run.recipe.add and self._run.recipe.vocab_size
        self._size = vocab_size or asked or self._vocabulary.size
        self._exports, self._force, self._verify = tuple(exports), force, verify
        self._done: list[Exported] = []
        to_write = [export for export in exports if not self._is_in_place(export, loaded)]
        check_exports(to_write, self._vocabulary, size=self._size, force=force, inputs=self._inputs)
        for export in to_write:
            check_not_of_a_run(export.path)
        self._to_write = to_write

    def snapshot(self) -> Progress:
        if step := self.context.step:  # a format that is large reports on its own work
            return step()
        done, total = len(self._done), len(self._exports)
        return replace(super().snapshot(), done=done, total=total, unit="formats")

    def _inputs(self) -> list[Path]:
        return [*self._tokenizer_files, *(sources.input_files(self._run) if self._run else ())]

    def _is_in_place(self, export: Export, loaded: Loaded) -> bool:
        """Whether it is the run's own `toktui.json`, which is never written over."""
        own = loaded.run and (loaded.run.path / native.FILE_NAME).resolve()
        if export.path.resolve() != own:
            return False
        if export.format is native.FORMAT and self._vocabulary is loaded.vocabulary:
            return True
        raise ToktuiError(f"{export.path} is the run's own tokenizer.", "Choose another path.")

    def _work(self) -> tuple[Exported, ...]:
        self.context.enter("exporting")
        texts = self._texts() if self._verify else []
        for export in self._exports:
            self._done.append(self._export(export, texts))
        return tuple(self._done)

    def _export(self, export: Export, texts: Sequence[str]) -> Exported:
        chosen, vocabulary = export.format, self._vocabulary
        try:
            sizes, verification = (self._build if chosen.build else self._write)(export, texts)
        finally:  # some concern the files that end up side by side, and some explain a failure
            for warning in chosen.warnings(vocabulary, export.path):
                self.context.warn(warning)
        return Exported(
            format=chosen.name,
            path=export.path,
            files=sizes,
            vocab_size=vocabulary.size,
            verification=verification,
            caveat=chosen.caveat(vocabulary),
            usage=chosen.usage(export.path, vocabulary),
        )

    def _write(self, export: Export, texts: Sequence[str]) -> tuple[dict[Path, int], Verification]:
        chosen = export.format
        paths = chosen.files(export.path, self._size)
        files = dict(zip(paths, chosen.write(self._vocabulary), strict=True))
        by_name = {file.name: content for file, content in files.items()}
        beside = {
            str(file.relative_to(export.path)): read_bytes(file)
            for file in chosen.read_beside(export.path)
        }
        with _copies(by_name | beside if self._verify else {}) as copies:
            verification = self._verified(export, copies, texts)
        if chosen.is_folder:
            write_folder(export.path, by_name, force=self._force)
        elif export in self._to_write:
            write_file(export.path, files[export.path], force=self._force)
        return {file: len(content) for file, content in files.items()}, verification

    def _build(self, export: Export, texts: Sequence[str]) -> tuple[dict[Path, int], Verification]:
        chosen = export.format
        assert chosen.build
        output = Output(export.path, is_folder=True, force=self._force)
        reads = [*self._inputs(), *_origins(export, self._vocabulary)]
        with self.context.outputs([output], reads) as outputs:
            staged = outputs[output]
            for earlier in chosen.superseded(export.path):
                staged.remove(earlier)
            staged.tree.mkdir()
            chosen.build(staged.tree, self._vocabulary, export.settings, self.context)
            self.context.enter("exporting")
            files = sorted(filter(Path.is_file, staged.tree.rglob("*")))
            verification = self._verified(export, files, texts)
            sizes = {export.path / f.relative_to(staged.tree): f.stat().st_size for f in files}
        return sizes, verification

    def _verified(self, export: Export, files: list[Path], texts: Sequence[str]) -> Verification:
        self.context.check()
        if not self._verify:
            return Verification(False, "Verification was turned off.")
        verification = _verify(export.format, partial(self._try, export, files, texts))
        self.context.check()
        return verification

    def _try(self, export: Export, files: list[Path], texts: Sequence[str]) -> Verification:
        vocabulary = self._vocabulary
        verification = export.format.verify(files, vocabulary, texts)
        folders = [file.parent for file in files if file.name == hf.TOKENIZER_NAME]
        if not (folders and export.format.is_folder and verification.verified):
            return verification
        folder, original = min(folders), sources.original_folder(self._origin(export))
        loaded = auto_tokenizer.verify(folder, vocabulary, texts, original, self.context)
        return verification.and_also(loaded)

    def _origin(self, export: Export) -> str | None:
        """The model that the export should behave like: its base, or where it was read from."""
        if model := export.settings.model:
            return model if model.startswith(HUB_PREFIX) else str(user_path(model).absolute())
        if lineage := self._vocabulary.lineage:
            return lineage.source
        return str(self._path.absolute()) if self._path else None

    def _texts(self) -> list[str]:
        """Awkward texts and the run's own, less those that the tokenizer cannot encode."""
        added = [token.text for token in self._vocabulary.stages.always_matched[:20]]
        added += list(self._vocabulary.specials)[:20]
        candidates = [*AWKWARD_TEXTS, *added, "a " + " b".join(added)]
        candidates += self._own_texts(self._run) if self._run else []
        texts, unmatched = [], False
        for text in candidates:
            try:
                self._vocabulary.encoder.encode(text)
                texts.append(text)
            except _core.TextError as error:
                unmatched |= error.kind == "unmatched"
        if unmatched:
            self.context.warn(
                "The pattern does not match all text. Where toktui reports such text, "
                "tiktoken drops it silently and Hugging Face keeps it."
            )
        return texts

    def _own_texts(self, run: Run) -> list[str]:
        texts = sources.first_documents(run.recipe, self.context.stop)
        if not texts:
            self.context.note(
                "The run's sources are not at hand, so only built-in texts were compared."
            )
        return texts


def _cut(loaded: Loaded, size: int) -> Vocabulary:
    """The run as it would be if it had been trained to this size."""
    vocabulary = cut_to_size(loaded.vocabulary, size)
    recipe = loaded.run.recipe if loaded.run else None
    if recipe and len(vocabulary.tokens) <= recipe.superword_from:  # no superword is left
        patterns = _core.PATTERNS.values()
        spanned = (
            each
            for each in (recipe.regex, *patterns)
            if _core.phrase_pattern(each) == vocabulary.pattern
        )
        vocabulary = vocabulary.with_stages(pattern=next(spanned, vocabulary.pattern))
    if recipe and recipe.token:
        vocabulary = force_tokens(vocabulary, recipe.token, size)
    return vocabulary


@contextmanager
def _copies(contents: dict[str, bytes]) -> Iterator[list[Path]]:
    """The files in a temporary folder, where a library can load them."""
    try:
        with tempfile.TemporaryDirectory(prefix="toktui-") as scratch:
            files = [Path(scratch, name) for name in contents]
            for file, content in zip(files, contents.values(), strict=True):
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(content)
            yield files
    except OSError as error:
        raise explain_os_error(error, "verify the export in", tempfile.gettempdir()) from error


def _verify(chosen: Format, attempt: Callable[[], Verification]) -> Verification:
    remedy = "It was not written. `toktui export --no-verify` writes it anyway."
    try:
        return attempt()
    except MismatchError as error:
        raise ToktuiError(f"The {chosen.name} export is not faithful: {error}.", remedy) from None
    except ImportError as error:
        return Verification(False, f"Its library is installed but cannot be imported ({error}).")
    except (Cancelled, MemoryError, OSError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in a Rust library is not an Exception
        cause = f"The {chosen.name} export fails in its library: {str(error).rstrip('.')}."
        raise ToktuiError(cause, remedy) from error
