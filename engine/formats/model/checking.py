"""Reading an adapted model back: its tokenizer in its libraries, and its weights' shapes."""

from collections.abc import Sequence
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.formats import hf
from toktui.engine.formats.base import MismatchError, Verification
from toktui.engine.formats.hf.checking import verify as verify_tokenizer
from toktui.engine.formats.model import origin, settings
from toktui.engine.formats.model.embeddings import find_embeddings
from toktui.engine.formats.model.shards import Shard, shard_paths
from toktui.engine.tokenizer.vocabulary import Vocabulary


def verify(folder: Path, vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    files = settings.read_settings(folder)
    shards = [Shard.open(path) for path in shard_paths(folder)]
    rows = find_embeddings(shards, files[settings.CONFIG_FILE], "the export").rows
    if rows < vocabulary.size:
        raise MismatchError(f"its embeddings have {rows:,} rows for {vocabulary.size:,} ids")
    if not vocabulary.config.settings:
        read_back = origin.read_tokenizer(folder, vocabulary, Context(offline=True))
        vocabulary = origin.with_settings_of(read_back, vocabulary)
    written = [folder / hf.TOKENIZER_NAME]
    tokenizer = verify_tokenizer(written, vocabulary, texts)
    weights = f"safetensors reads the weights, with {rows:,} rows as {settings.CONFIG_FILE} says."
    return Verification(tokenizer.verified, f"{weights} {tokenizer.summary}")
