"""encode.py PACKAGE CORPUS EXPORTS REGEX THREADS DTYPE OUT: encodes a text file to a .npy."""

import base64
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from documents import SEPARATOR, batches_from_text

# rustbpe's split, in the one spelling for which tokenizers 1.x has a fast path.
FAST_SPELLING = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def gigatoken(corpus: Path, exports: Path, regex: str, threads: int, dtype: str) -> Any:
    import awkward
    from gigatoken import TextFileSource, Tokenizer

    tokenizer = Tokenizer.from_tiktoken(exports / "ranks.tiktoken", pretokenizer="olmo3")
    documents = tokenizer.encode_files(TextFileSource([str(corpus)], separator=SEPARATOR))
    return awkward.to_numpy(awkward.flatten(documents)).astype(dtype, copy=False)


def tokenizers(corpus: Path, exports: Path, regex: str, threads: int, dtype: str) -> Any:
    from tokenizers import Tokenizer

    description = json.loads((exports / "hf" / "tokenizer.json").read_bytes())
    description["pre_tokenizer"]["pretokenizers"][0]["pattern"] = {"Regex": FAST_SPELLING}
    encoder = Tokenizer.from_str(json.dumps(description)).compile()
    batches = (encoder.encode_batch(batch) for batch in batches_from_text(corpus) if batch)
    return join(
        [join([np.from_dlpack(e.ids_dlpack) for e in each], dtype) for each in batches], dtype
    )


def tiktoken(corpus: Path, exports: Path, regex: str, threads: int, dtype: str) -> Any:
    from tiktoken import Encoding

    lines = map(bytes.split, (exports / "ranks.tiktoken").read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    encoding = Encoding("peer", pat_str=regex, mergeable_ranks=ranks, special_tokens={})

    def encode(texts: list[str]) -> Any:
        return join([encoding.encode_to_numpy(t, disallowed_special=()) for t in texts], dtype)

    parts: list[Any] = []
    with ThreadPoolExecutor(threads) as pool:
        for batch in batches_from_text(corpus):
            parts += pool.map(encode, (batch[at : at + 64] for at in range(0, len(batch), 64)))
    return join(parts, dtype)


def join(arrays: list[Any], dtype: str) -> Any:
    return np.concatenate(arrays, dtype=dtype, casting="unsafe")


if __name__ == "__main__":
    package, corpus, exports, regex, threads, dtype, out = sys.argv[1:]
    np.save(out, globals()[package](Path(corpus), Path(exports), regex, int(threads), dtype))
