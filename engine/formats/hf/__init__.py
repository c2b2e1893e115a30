"""Hugging Face's `tokenizer.json`, with the configuration that transformers reads beside it."""

from pathlib import Path

from toktui.engine.formats import llama_cpp, merge_lists
from toktui.engine.formats.base import Format, needs_merging
from toktui.engine.formats.hf import checking, reading, settings, stages
from toktui.engine.formats.hf.settings import CONFIG_NAME
from toktui.engine.formats.hf.writing import TOKENIZER_NAME, files, layout, tokenizer_json
from toktui.engine.formats.loader import Candidate, Loader, LoaderContext
from toktui.engine.formats.oniguruma import DialectError
from toktui.engine.tokenizer.vocabulary import Vocabulary

__all__ = ["CONFIG_NAME", "FORMAT", "LOADER", "TOKENIZER_NAME", "files", "layout", "tokenizer_json"]


def _read(file: Candidate, how: LoaderContext) -> Vocabulary:
    document = reading.parse(file.fields, file.path)
    # Read the settings beside the file only if it has the usual name. Otherwise the folder may hold
    # several tokenizers, and the settings may belong to another.
    beside = settings.TokenizerSettings()
    if file.path.name == TOKENIZER_NAME:
        beside = settings.read(file.path.parent, is_byte_level=reading.is_byte_level(document))
    vocabulary = reading.from_json(document, beside, file.path)
    for part in reading.left_out(document, file.path):
        how.context.note(f"toktui does not apply the {part} of {file.path}, but exports keep it.")
    return vocabulary


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if vocabulary.model.tokenizer_json:  # that file is written as it is
        return None
    symbols = [token.text for token in vocabulary.stages.always_matched if token.normalized]
    if vocabulary.stages.prefix_space == "sentencepiece" and symbols:
        return (
            "Hugging Face would put a space beside SentencePiece's user-defined symbols, such as "
            f"{symbols[0]!r} (start from the model's {TOKENIZER_NAME} instead)"
        )
    try:
        stages.write(vocabulary.stages)
    except DialectError as syntax:
        return f"`{syntax}` in the pattern means something else to Hugging Face's regex engine"
    obstacle = None if vocabulary.stages.metaspace else needs_merging(vocabulary)
    return obstacle or merge_lists.spelling_clash(vocabulary)


def _caveat(vocabulary: Vocabulary) -> str | None:
    specials = (
        "Hugging Face turns text that spells a special token into its id. "
        "To keep such text as text, pass split_special_tokens=True."
    )
    return f"{specials * bool(vocabulary.specials)} {llama_cpp.advice(vocabulary)}".strip() or None


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
from transformers import AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained({str(path)!r})"""


FORMAT = Format(
    name="hf",
    readers="transformers",
    holds="tokenizer.json and its config",
    default_name="hf-tokenizer",
    file_names=(TOKENIZER_NAME, CONFIG_NAME),
    write=lambda vocabulary: list(files(vocabulary).values()),
    read_beside=settings.overriding_files,
    verify=checking.verify,
    usage=_usage,
    obstacle=_obstacle,
    caveat=_caveat,
    warnings=checking.warnings,
)

LOADER = Loader(
    in_folders=(TOKENIZER_NAME,),
    file_names=(TOKENIZER_NAME, *settings.FILE_NAMES),
    recognises=lambda file: file.fields.get("model", b"").startswith(b"{"),
    read=_read,
)
