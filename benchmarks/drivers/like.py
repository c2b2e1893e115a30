"""like.py MODEL CORPUS SIZE OUT: transformers' train_new_from_iterator, saved in the folder OUT."""

import sys
from pathlib import Path

from documents import batches_from_text
from transformers import PreTrainedTokenizerFast

if __name__ == "__main__":
    model, corpus, size, out = sys.argv[1:]
    base = PreTrainedTokenizerFast(tokenizer_file=model)
    batches = batches_from_text(Path(corpus))
    base.train_new_from_iterator(batches, int(size), show_progress=False).save_pretrained(out)
