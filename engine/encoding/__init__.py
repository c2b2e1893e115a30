"""Turning a corpus into files of token ids, and such files back into text.

`plan` settles what a request will do. `encoder` turns a batch into ids, and `reading` does that for
a whole corpus and hands the ids to a sink. `saving.encode` gives it a `writer` of files as the
sink, and `token_count.count_tokens` gives it none.
"""

from toktui.engine.encoding.decoding import decode_files
from toktui.engine.encoding.destination import ids_output
from toktui.engine.encoding.manifest import Encoded, IdFile
from toktui.engine.encoding.options import Delimiter, DelimiterPair, EncodeOptions
from toktui.engine.encoding.plan import EncodeRequest
from toktui.engine.encoding.reading import EncodeDetail
from toktui.engine.encoding.saving import encode
from toktui.engine.encoding.token_count import TokenCount, count_tokens

__all__ = [
    "Delimiter",
    "DelimiterPair",
    "EncodeDetail",
    "EncodeOptions",
    "EncodeRequest",
    "Encoded",
    "IdFile",
    "TokenCount",
    "count_tokens",
    "decode_files",
    "encode",
    "ids_output",
]
