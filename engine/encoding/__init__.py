"""Corpora to files of token ids, and back."""

from toktui.engine.encoding.decoding import decode_files
from toktui.engine.encoding.destination import check_output, output_files
from toktui.engine.encoding.job import EncodeJob
from toktui.engine.encoding.manifest import Encoded, Shard
from toktui.engine.encoding.options import Delimiter, DelimiterPair, EncodeOptions
from toktui.engine.encoding.pass_job import EncodeProgress
from toktui.engine.encoding.token_count import TokenCount, TokenCountJob

__all__ = [
    "Delimiter",
    "DelimiterPair",
    "EncodeJob",
    "EncodeOptions",
    "EncodeProgress",
    "Encoded",
    "Shard",
    "TokenCount",
    "TokenCountJob",
    "check_output",
    "decode_files",
    "output_files",
]
