"""Corpora to files of token ids, and back."""

from toktui.engine.encoding.decoding import decode_files
from toktui.engine.encoding.destination import check_output
from toktui.engine.encoding.job import EncodeJob, EncodeProgress
from toktui.engine.encoding.manifest import Encoded, Shard
from toktui.engine.encoding.options import Delimiter, EncodeOptions

__all__ = [
    "Delimiter",
    "EncodeJob",
    "EncodeOptions",
    "EncodeProgress",
    "Encoded",
    "Shard",
    "check_output",
    "decode_files",
]
