"""chat.py MODEL CHATS OUT: encodes conversations with transformers, to a .npy and its mask."""

import json
import sys
from itertools import chain, islice
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

BATCH_ROWS = 1000  # a batch lets tokenizers use every core

if __name__ == "__main__":
    model, chats, out = map(Path, sys.argv[1:])
    tokenizer = AutoTokenizer.from_pretrained(model)
    ids, masks = [], []
    with chats.open(encoding="utf-8") as lines:
        while batch := [json.loads(line)["messages"] for line in islice(lines, BATCH_ROWS)]:
            encoded = tokenizer.apply_chat_template(batch, return_assistant_tokens_mask=True)
            ids.append(np.fromiter(chain(*encoded["input_ids"]), np.uint32))
            masks.append(np.fromiter(chain(*encoded["assistant_masks"]), np.uint8))
    np.save(out, np.concatenate(ids))
    np.save(out.with_suffix(".mask.npy"), np.concatenate(masks))
