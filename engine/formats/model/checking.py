"""Verifying an adapted model: the shapes of its weights, and its tokenizer in `tokenizers`."""

from collections.abc import Sequence
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.formats import hf
from toktui.engine.formats.base import MismatchError, Verification
from toktui.engine.formats.hf.checking import verify as verify_tokenizer
from toktui.engine.formats.model import origin, settings
from toktui.engine.formats.model.contents import weight_files
from toktui.engine.formats.model.embeddings import find_embeddings
from toktui.engine.formats.model.weights import WeightFile
from toktui.engine.hub.model_files import CONFIG
from toktui.engine.tokenizer.vocabulary import Vocabulary


def verify(folder: Path, vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    files = settings.read_settings(folder)
    names = weight_files(origin.local_model(folder, "the export"))
    headers = [WeightFile.open(folder / name) for name in names]
    rows = find_embeddings(headers, files[CONFIG], "the export").rows
    if rows < vocabulary.size:
        raise MismatchError(f"its embeddings have {rows:,} rows for {vocabulary.size:,} ids")
    if not vocabulary.config.settings:
        read_back = origin.read_tokenizer(folder, vocabulary, Context(offline=True))
        vocabulary = origin.with_settings_of(read_back, vocabulary)
    written = [folder / hf.TOKENIZER_NAME]
    tokenizer = verify_tokenizer(written, vocabulary, texts)
    weights = f"safetensors reads the weights, with {rows:,} rows as {CONFIG} says."
    not_run = "The model itself was not run."
    return Verification(tokenizer.verified, f"{weights} {not_run} {tokenizer.summary}")
