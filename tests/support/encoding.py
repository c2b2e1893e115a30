"""Small tokenizers and corpora for the tests of encoding, with tiktoken as the oracle."""

import random
from functools import cache, partial

import numpy as np
import tiktoken

from toktui.engine.encoding import EncodeOptions, EncodeRequest, encode
from toktui.engine.recipe.resources import Resources
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import Tokenizer, _core

SEPARATOR = "<|endoftext|>"
WORDS = ["the", " the", " cat", "'s", "  ", "\n", "\r\n", "12345", " 世界", "é", "🙂", "!?", "aaaa"]


def make_documents(count, words=60, seed=0):
    rng = random.Random(seed)
    return ["".join(rng.choices(WORDS, k=rng.randint(1, words))) for _ in range(count)]


@cache
def make_vocabulary(*specials):
    pattern, trainer = _core.PATTERNS["nanochat"], Tokenizer()
    trainer.train_from_iterator(iter(make_documents(100)), 340, pattern=pattern)
    tokens = tuple(token for token, _ in trainer.get_mergeable_ranks())
    return Vocabulary.plain(tokens, pattern).with_specials(specials)


def bytes_and_bos(bos_id):
    pattern = _core.PATTERNS["nanochat"]
    return Vocabulary.plain(BYTE_TOKENS, pattern, {"<|bos|>": bos_id})


@cache
def _oracle(pattern, ranks):
    return tiktoken.Encoding(
        "oracle", pat_str=pattern, mergeable_ranks=dict(ranks), special_tokens={}
    )


def expected_ids(vocabulary, documents, before=(), after=()):
    oracle = _oracle(vocabulary.pattern, tuple(vocabulary.ranks.items()))
    return [n for text in documents for n in (*before, *oracle.encode_ordinary(text), *after)]


def write_text(path, documents):
    path.write_bytes("".join(document + SEPARATOR for document in documents).encode())
    return path


def encode_job(vocabulary, source, out, operation=encode, threads=0, ray=None, **keywords):
    options = {name: keywords.pop(name) for name in vars(EncodeOptions()) if name in keywords}
    resources = Resources(threads=threads, ray=ray)
    request = EncodeRequest(
        tokenizer=vocabulary,
        sources=[str(source)],
        out=out,
        options=EncodeOptions(**options),
        resources=resources,
        **keywords,
    )
    return resources.job(partial(operation, request))


def load_ids(encoded):
    return [n for shard in encoded.files for n in np.load(shard.path).tolist()]
