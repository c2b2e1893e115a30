"""Verifies an export by loading its files in the library that will read them.

This happens before the files get their final names, so a faulty export is never left in place.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import Cancelled, ToktuiError, explain_os_error
from toktui.engine.base.files import user_path
from toktui.engine.exporting import auto_tokenizer, sources
from toktui.engine.exporting.request import Export
from toktui.engine.formats import hf
from toktui.engine.formats.base import MismatchError, Verification
from toktui.engine.formats.checks import AWKWARD_TEXTS, installed_version
from toktui.engine.formats.hf.checking import imposed_pattern
from toktui.engine.formats.parsing import read_bytes
from toktui.engine.hub import HUB_PREFIX
from toktui.engine.runs.loaded import Loaded
from toktui.rustbpe import _core

_MOST_ADDED_TOKENS = 20


def texts_to_try(loaded: Loaded, context: Context) -> list[str]:
    """The texts on which to compare ids: built-in hard cases, added tokens, some training text.

    A text that the tokenizer cannot encode is left out.
    """
    vocabulary = loaded.vocabulary
    added = [token.text for token in vocabulary.stages.always_matched[:_MOST_ADDED_TOKENS]]
    added += list(vocabulary.specials)[:_MOST_ADDED_TOKENS]
    own = sources.first_documents(loaded.run.recipe, context.stop) if loaded.run else []
    if loaded.run and not own:
        context.note("The run's sources are not at hand, so only built-in texts were compared.")
    texts, is_unmatched = [], False
    for text in (*AWKWARD_TEXTS, *added, "a " + " b".join(added), *own):
        try:
            vocabulary.encoder.encode(text)
            texts.append(text)
        except _core.TextError as error:
            is_unmatched |= error.kind == "unmatched"
    if is_unmatched:
        context.warn(
            "The pattern does not match all text. Where toktui reports such text, "
            "tiktoken drops it silently and Hugging Face keeps it."
        )
    return texts


def verify(
    export: Export,
    files: Sequence[Path],
    loaded: Loaded,
    texts: Sequence[str] | None,
    context: Context,
) -> Verification:
    """Raise if `files` encode `texts` differently from the tokenizer.

    `texts` is None with --no-verify.
    """
    if texts is None:
        return Verification(False, "Verification was turned off.")
    name = export.format.name
    remedy = "It was not written. `toktui export --no-verify` writes it anyway."
    context.check()
    with _as_readers_will_find(export, files) as found:
        try:
            return _try_in_libraries(export, found, loaded, texts, context)
        except MismatchError as error:
            raise ToktuiError(f"The {name} export is not faithful: {error}.", remedy) from None
        except ImportError as error:
            summary = f"Its library is installed but cannot be imported ({error})."
            return Verification(False, summary)
        except (Cancelled, MemoryError, OSError, KeyboardInterrupt):
            raise
        except BaseException as error:  # a panic in a Rust library is not an Exception
            cause = f"The {name} export fails in its library: {str(error).rstrip('.')}."
            raise ToktuiError(cause, remedy) from error


def _try_in_libraries(
    export: Export, files: Sequence[Path], loaded: Loaded, texts: Sequence[str], context: Context
) -> Verification:
    """Verify with the format's own library, and with transformers if that can load the export."""
    cannot_try = export.format is hf.FORMAT and not installed_version("transformers")
    if cannot_try and (pattern := imposed_pattern(loaded.vocabulary, export.path)):
        raise MismatchError(f"AutoTokenizer would load it with the pattern {pattern} and NFC")
    verification = export.format.verify(files, loaded.vocabulary, texts)
    folders = [file.parent for file in files if file.name == hf.TOKENIZER_NAME]
    if not (folders and export.format.is_folder and verification.verified):
        return verification
    original = sources.transformers_folder(_original_model(export, loaded))
    return verification.and_also(
        auto_tokenizer.verify(min(folders), loaded.vocabulary, texts, original, context)
    )


def _original_model(export: Export, loaded: Loaded) -> str | None:
    """The path or name of the model whose tokenizer the export should behave like.

    That is `--model`, or else the tokenizer that this one was extended or pruned from, or else the
    path that this one was read from.
    """
    if model := export.settings.model:
        return model if model.startswith(HUB_PREFIX) else str(user_path(model).absolute())
    if lineage := loaded.vocabulary.lineage:
        return lineage.source
    return str(loaded.path.absolute()) if loaded.path else None


@contextmanager
def _as_readers_will_find(export: Export, files: Sequence[Path]) -> Iterator[Sequence[Path]]:
    """Yield temporary copies of the files, laid out as they will be at the destination.

    Files already at the destination that affect loading are copied too.

    A model is too large to copy, so its files are yielded as they are.
    """
    if export.format.build:
        yield files
        return
    copied: Mapping[str, Path] = {file.name: file for file in files} | {
        str(file.relative_to(export.path)): file for file in export.format.read_beside(export.path)
    }
    try:
        with tempfile.TemporaryDirectory(prefix="toktui-") as scratch:
            copies = [Path(scratch, name) for name in copied]
            for copy, file in zip(copies, copied.values(), strict=True):
                copy.parent.mkdir(exist_ok=True)
                copy.write_bytes(file.read_bytes() if file in files else read_bytes(file))
            yield copies
    except OSError as error:
        raise explain_os_error(error, "verify the export in", tempfile.gettempdir()) from error
