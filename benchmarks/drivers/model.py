"""model.py CORPUS TOKENIZER_JSON OUT: encodes a text file to a .npy, with gigatoken."""

import sys

import awkward
import numpy as np
from documents import SEPARATOR
from gigatoken import TextFileSource, Tokenizer

if __name__ == "__main__":
    corpus, model, out = sys.argv[1:]
    tokenizer = Tokenizer(model)
    documents = tokenizer.encode_files(TextFileSource([corpus], separator=SEPARATOR))
    dtype = "uint16" if tokenizer.vocab_size <= 2**16 else "uint32"
    np.save(out, awkward.to_numpy(awkward.flatten(documents)).astype(dtype, copy=False))
