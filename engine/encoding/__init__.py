"""Turning a corpus into files of token ids, and such files back into text.

`plan` works out what a request will do. `encoder` turns a batch of documents into ids. `reading`
does that for a whole corpus, and hands the ids to a callback, the sink. `saving.encode` uses a
`writer` of files as the sink, and `token_count.count_tokens` uses no sink.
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
