"""Verifies an `hf` export in the `tokenizers` library, and warns of problems in loading it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from toktui.engine.base.units import plural
from toktui.engine.formats import spelling
from toktui.engine.formats.base import MismatchError, Verification
from toktui.engine.formats.checks import compare_ids, installed_version, not_installed
from toktui.engine.formats.hf import classes, processors, settings
from toktui.engine.formats.hf.writing import TOKENIZER_NAME, names_by_id
from toktui.engine.hub import model_files
from toktui.engine.tokenizer.library import INSTALL_HINT, Engine
from toktui.engine.tokenizer.vocabulary import Vocabulary

_LONGEST_TOKEN = 65_535
_PATTERN_OF_CLASS = {"Qwen2Tokenizer": "qwen2", "Qwen3_5Tokenizer": "qwen35"}


def verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    if not installed_version("tokenizers"):
        return not_installed("tokenizers", INSTALL_HINT)
    folder = next(file.parent for file in files if file.name == TOKENIZER_NAME)
    engine = Engine((folder / TOKENIZER_NAME).read_text(encoding="utf-8"))
    _check_added(engine, vocabulary)
    ids = compare_ids("tokenizers", engine.encode, vocabulary, texts)
    _check_decoding(engine, vocabulary, texts)
    _check_settings(settings.read(folder), vocabulary)
    summary = ids.summary + " It decodes them alike." * ids.verified
    if texts and not vocabulary.model.tokenizer_json:  # that file is written as it was read
        _check_wrapping(engine, vocabulary, texts[0])
        summary = summary.removesuffix(".") + ", and adds the right special tokens."
    return Verification(ids.verified, summary)


def _check_wrapping(engine: Engine, vocabulary: Vocabulary, text: str) -> None:
    sides = processors.wrapping(settings.processor_of(vocabulary))
    before, after = (list(map(engine.tokenizer.token_to_id, side)) for side in sides)
    theirs = engine.encode_with_specials(text)
    if theirs != [*before, *vocabulary.encoder.encode(text), *after]:
        raise MismatchError(f"tokenizers does not put {before} before a text and {after} after it")


def _check_added(engine: Engine, vocabulary: Vocabulary) -> None:
    theirs = {token.content: rank for rank, token in engine.added.items()}
    for rank, text in names_by_id(vocabulary).items():
        if theirs.get(text) != rank:
            raise MismatchError(f"tokenizers gives {text!r} the id {theirs.get(text)}, not {rank}")


def _check_decoding(engine: Engine, vocabulary: Vocabulary, texts: Sequence[str]) -> None:
    """Check that the library decodes ids as toktui does.

    Added tokens are left out, because the library's decoders garble some: see `warnings`.
    """
    added = set(vocabulary.named.values())
    for text in texts:
        ids = [rank for rank in vocabulary.encoder.encode(text) if rank not in added]
        ours, theirs = vocabulary.encoder.decode(ids).decode(errors="replace"), engine.decode(ids)
        # Decoders differ on whether they keep the space that was put before the text.
        if vocabulary.stages.metaspace:
            ours, theirs = ours.lstrip(" "), theirs.lstrip(" ")
        if ours != theirs:
            raise MismatchError(f"tokenizers decodes the ids of {text[:60]!r} to {theirs[:60]!r}")


def _check_settings(written: settings.TokenizerSettings, ours: Vocabulary) -> None:
    for role, text in settings.roles_of(ours).items():
        if (theirs := written.roles.get(role)) != text:
            raise MismatchError(f"its configuration has {theirs!r} as {role}, not {text!r}")
    if written.chat_template != settings.layout_of(ours):
        raise MismatchError("its configuration has another chat template")


def warnings(vocabulary: Vocabulary, folder: Path) -> Iterator[str]:
    yield from warnings_on_tokens(vocabulary)
    yield from _rivals(vocabulary, folder)


def warnings_on_tokens(vocabulary: Vocabulary) -> Iterator[str]:
    """Warnings about tokens that Hugging Face's libraries will mishandle."""
    if garbled := [text for text in vocabulary.named if _is_garbled(text, vocabulary)]:
        others = f" and {plural(len(garbled) - 1, 'other')}" if garbled[1:] else ""
        yield (
            f"tokenizers 0.2x decodes {garbled[0]!r}{others} wrongly, since it reads accented "
            "letters as bytes. The ids are right. ASCII names avoid it."
        )
    if (longest := max(map(len, vocabulary.ranks), default=0)) > _LONGEST_TOKEN:
        yield (
            f"A token has {longest:,} bytes, and tokenizers 1.x loads none over "
            f"{_LONGEST_TOKEN:,}. Use tokenizers 0.2x, or train on text without such runs."
        )
    kept = set(names_by_id(vocabulary).values())
    for text in (text for text in vocabulary.named if text not in kept):
        yield f"{text!r} is left out: its id has another name, and Hugging Face allows only one."


def _is_garbled(text: str, vocabulary: Vocabulary) -> bool:
    with suppress(UnicodeEncodeError):
        return vocabulary.model.alphabet == "bytes" and spelling.to_bytes(text) != text.encode()
    return False


def _rivals(vocabulary: Vocabulary, folder: Path) -> Iterator[str]:
    """A warning for each file in the folder that transformers will prefer to the export."""
    for name in (model_files.TEMPLATE, model_files.SPECIAL_TOKENS, model_files.ADDED_TOKENS):
        if (folder / name).exists():
            yield f"{folder / name} overrides the export. If it is another tokenizer's, remove it."
    if pattern := imposed_pattern(vocabulary, folder):
        yield (
            f"{folder / model_files.CONFIG} has a type of model for which AutoTokenizer "
            "puts Qwen's own pattern and NFC in place of this tokenizer's, and gives other ids. "
            f"Choose another folder, or train with --pattern {pattern} --normalize nfc."
        )


def imposed_pattern(vocabulary: Vocabulary, folder: Path) -> str | None:
    """The name of the split pattern that transformers would force on an export to this folder.

    It does so if the folder's `config.json` is that of certain Qwen models. Returns None if no
    pattern is forced, or if the tokenizer has that pattern and NFC anyway.
    """
    kind = str(settings.model_config(folder).get("model_type"))
    pattern = _PATTERN_OF_CLASS.get(classes.WHATEVER_IS_NAMED.get(kind, ""))
    is_its_own = (vocabulary.pattern_name, vocabulary.stages.normalization) == (pattern, "nfc")
    return None if is_its_own else pattern
