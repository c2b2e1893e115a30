"""Decoding in chunks gives the text that `tokenizers` gives for all the ids at once."""

import random

import numpy as np
import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from toktui.engine.encoding import decode_files
from toktui.engine.runs.loading import load_tokenizer

PIECES = ["<unk>", "▁", "▁the", "▁cat", "s", "##s", "cat</w>", ".", "n't", "'", "é"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
SPACES = decoders.Replace("▁", " ")
DECODERS = {
    "metaspace": decoders.Metaspace(),
    "wordpiece": decoders.WordPiece(),
    "suffix": decoders.BPEDecoder(),
    "repeats": decoders.CTC(),
    "bytes": decoders.Sequence(
        [SPACES, decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    ),
    "none": None,
}


def random_ids(rng):
    """Pieces, and runs of characters that are spelled in bytes."""
    ids = []
    for _ in range(300):
        ids += rng.choices(range(len(PIECES)), k=rng.randint(1, 9))
        text = "".join(rng.choices("世🙂ñ", k=rng.choice([0, 1, 2, 30])))
        ids += [len(PIECES) + byte for byte in text.encode()]
    return ids


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("chunk", [7, 101])
def test_the_text_is_the_librarys(tmp_path, monkeypatch, decoder, chunk):
    monkeypatch.setattr("toktui.engine.encoding.decoding._CHUNK_TOKENS", chunk)
    oracle = Tokenizer(models.Unigram([(piece, -1.0) for piece in PIECES + BYTES], 0, True))
    oracle.pre_tokenizer = pre_tokenizers.Metaspace()
    oracle.save(str(tmp_path / "tokenizer.json"))
    oracle.decoder = DECODERS[decoder]
    vocabulary = load_tokenizer(tmp_path).vocabulary.with_model(tokenizer_json=oracle.to_str())
    ids = random_ids(random.Random(chunk))
    np.save(tmp_path / "a.npy", np.array(ids, "<u2"))
    chunks = list(decode_files(vocabulary, tmp_path / "a.npy", pytest.fail))
    assert b"".join(chunks).decode() == oracle.decode(ids)
    assert len(chunks[-1]) < 1000  # it streams
