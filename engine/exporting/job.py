"""Writing a tokenizer in other formats. A file gets its name only after it has been verified."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError, explain_os_error
from toktui.engine.base.files import check_writable, write_file, write_folder
from toktui.engine.base.jobs import Job
from toktui.engine.base.progress import Progress
from toktui.engine.formats import find_format, nanochat, native
from toktui.engine.formats.base import Format, MismatchError, Verification
from toktui.engine.formats.checks import AWKWARD_TEXTS
from toktui.engine.recipe.recipe import Recipe
from toktui.engine.runs.folders import Run
from toktui.engine.runs.loading import Loaded
from toktui.engine.tokenizer.cutting import cut_to_size
from toktui.engine.tokenizer.vocabulary import Vocabulary
from toktui.rustbpe import _core

_OWN_SOURCES = 8
_OWN_DOCUMENTS = 200
_OWN_BYTES = 300_000
_OWN_DOCUMENT_CHARS = 10_000


@dataclass(frozen=True)
class Export:
    """A format, and where it goes."""

    format: Format
    path: Path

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
        typed = os.path.expanduser(path)  # noqa: PTH111  (Path's raises for an unknown user)
        if path in ("", "-"):
            raise UsageError(f"An export cannot go to {path!r}.", "Give it a path.", "out")
        if typed.endswith(("/", os.sep)) and not chosen.is_folder:
            return cls(chosen, Path(typed, chosen.default_name))
        return cls(chosen, Path(typed))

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
    exports: Sequence[Export], vocabulary: Vocabulary, *, size: int = 0, force: bool = False
) -> None:
    """Raise now what would stop these exports. Before training, give the `size` asked for."""
    claimed: set[Path] = set()
    for export in exports:
        if obstacle := export.format.obstacle(vocabulary):
            raise ToktuiError(
                f"The {export.format.name} format cannot carry this tokenizer: {obstacle}.",
                "Choose another format; json holds any tokenizer.",
            )
        for file in export.format.files(export.path, size or vocabulary.size):
            if file.absolute() in claimed:
                raise UsageError(f"Two exports would write {file}.", "Give each a path.", "export")
            claimed.add(file.absolute())
            check_writable(file, force=force)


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
    ) -> None:
        super().__init__()
        self._run = loaded.run
        self._vocabulary = loaded.vocabulary if vocab_size is None else _cut(loaded, vocab_size)
        # TKN's files are named after the size that was asked for, even if the pairs ran out.
        self._size = vocab_size or (
            self._run.recipe.vocab_size if self._run else self._vocabulary.size
        )
        self._exports, self._force, self._verify = tuple(exports), force, verify
        self._done: list[Exported] = []
        to_write = [export for export in exports if not self._is_in_place(export, loaded)]
        check_exports(to_write, self._vocabulary, size=self._size, force=force)
        self._to_write = to_write

    def snapshot(self) -> Progress:
        done, total = len(self._done), len(self._exports)
        return replace(super().snapshot(), done=done, total=total, unit="formats")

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
        files = dict(
            zip(chosen.files(export.path, self._size), chosen.write(vocabulary), strict=True)
        )
        by_name = {file.name: content for file, content in files.items()}
        self.context.check()
        verification = Verification(False, "Verification was turned off.")
        if self._verify:
            verification = _verify(chosen, by_name, vocabulary, texts)
        self.context.check()
        if chosen.is_folder:
            write_folder(export.path, by_name, force=self._force)
            for rival in filter(Path.exists, (export.path / name for name in chosen.rivals)):
                self.context.warn(
                    f"{rival} is from another tokenizer and overrides this one. Remove it."
                )
        elif export in self._to_write:
            write_file(export.path, files[export.path], force=self._force)
        return Exported(
            format=chosen.name,
            path=export.path,
            files={file: len(content) for file, content in files.items()},
            vocab_size=vocabulary.size,
            verification=verification,
            caveat=chosen.caveat(vocabulary),
            usage=chosen.usage(export.path, vocabulary),
        )

    def _texts(self) -> list[str]:
        """Awkward texts and the run's own, less those that the tokenizer cannot encode."""
        specials = list(self._vocabulary.specials)[:20]
        candidates = [*AWKWARD_TEXTS, *specials, "a " + " b".join(specials)]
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
        texts = _first_documents(run.recipe, self.context.stop)
        if not texts:
            self.context.note(
                "The run's sources are not at hand, so only built-in texts were compared."
            )
        return texts


def _first_documents(recipe: Recipe, stop: _core.Stop) -> list[str]:
    """A little of each source. Training has given the warnings of reading already."""
    from toktui.engine.sources import read_texts, resolve

    context = Context(offline=True, stop=stop)
    sources = [source for source in recipe.sources if source != "-"][:_OWN_SOURCES]
    texts = []
    for source in sources:
        with suppress(ToktuiError):
            corpus = resolve([source], recipe.reading, context)
            if corpus.rereadable:
                texts += read_texts(
                    corpus,
                    context,
                    max_docs=_OWN_DOCUMENTS,
                    max_bytes=_OWN_BYTES // len(sources),
                    doc_cap=_OWN_DOCUMENT_CHARS,
                )
    return texts


def _cut(loaded: Loaded, size: int) -> Vocabulary:
    vocabulary = cut_to_size(loaded.vocabulary, size)
    recipe = loaded.run.recipe if loaded.run else None
    if recipe and len(vocabulary.tokens) <= recipe.superword_from:  # no superword is left
        patterns = _core.PATTERNS.values()
        spanned = (
            each
            for each in (recipe.regex, *patterns)
            if _core.phrase_pattern(each) == vocabulary.pattern
        )
        return replace(vocabulary, pattern=next(spanned, vocabulary.pattern))
    return vocabulary


def _verify(
    chosen: Format, contents: dict[str, bytes], vocabulary: Vocabulary, texts: Sequence[str]
) -> Verification:
    remedy = "It was not written. `toktui export --no-verify` writes it anyway."
    try:
        with tempfile.TemporaryDirectory(prefix="toktui-") as scratch:
            files = [Path(scratch, name) for name in contents]
            for file in files:
                file.write_bytes(contents[file.name])
            return chosen.verify(files, vocabulary, texts)
    except MismatchError as error:
        raise ToktuiError(f"The {chosen.name} export is not faithful: {error}.", remedy) from None
    except OSError as error:
        raise explain_os_error(error, "verify the export in", tempfile.gettempdir()) from error
    except ImportError as error:
        return Verification(False, f"Its library is installed but cannot be imported ({error}).")
    except MemoryError:
        raise
    except BaseException as error:  # a panic in a Rust library is not an Exception
        cause = f"The {chosen.name} export fails in its library: {str(error).rstrip('.')}."
        raise ToktuiError(cause, remedy) from error
