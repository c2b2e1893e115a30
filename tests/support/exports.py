"""Small tokenizers to export, and the libraries that must agree with them."""

import argparse
import inspect
import json
import random
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import tiktoken

from toktui import rustbpe
from toktui.engine.base.jobs import Job
from toktui.engine.exporting import export as engine
from toktui.engine.exporting.request import Export, ExportRequest
from toktui.engine.formats.checks import AWKWARD_TEXTS
from toktui.engine.formats.pieces import Kind, Pieces, to_model
from toktui.engine.formats.spelling import BYTE_NAMES
from toktui.engine.recipe.presets import NANOCHAT_SPECIALS
from toktui.engine.runs.loaded import Loaded
from toktui.engine.tokenizer.lineage import Lineage
from toktui.engine.tokenizer.models import LongestMatch
from toktui.engine.tokenizer.stages import Stages
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, Vocabulary
from toktui.rustbpe import _core

PATTERNS = _core.PATTERNS
DOCUMENTS = [inspect.getsource(argparse)[:40_000], *AWKWARD_TEXTS * 30]

_FRAGMENTS = [*"aAbsé7²٣ \t\r\n\u00a0\u2028.'/_-<|\u0301हि你😀", "  ", " the", "'LL", "123", "self"]


def random_texts(count=300, seed=0):
    rng = random.Random(seed)
    return ["".join(rng.choices(_FRAGMENTS, k=rng.randint(1, 14))) for _ in range(count)]


TEXTS = [*AWKWARD_TEXTS, DOCUMENTS[0][:5000], "a <|bos|> b", "<|bos|>", *random_texts()]


@cache
def trained(pattern="nanochat", size=1200, specials=NANOCHAT_SPECIALS):
    """`pattern` is a name or a regex."""
    regex, trainer = PATTERNS.get(pattern, pattern), rustbpe.Tokenizer()
    trainer.train_from_iterator(DOCUMENTS, size - len(specials), pattern=regex)
    tokens = tuple(token for token, _ in trainer.get_mergeable_ranks())
    return Vocabulary.plain(tokens, regex).with_specials(specials)


def with_tokens(*tokens, pattern="gpt2", specials=None):
    regex = PATTERNS.get(pattern, pattern)
    return Vocabulary.plain((*BYTE_TOKENS, *tokens), regex, specials or {})


def extending(size, vocabulary):
    """The tokenizer, as the extension of a base of unknown origin that has `size` ids."""
    return replace(vocabulary, lineage=Lineage(source="", size=size, first_new_id=size))


def characters():
    """What the TinyStories tool learns from "low lower lowest\\nlow" at size 12."""
    letters = tuple(char.encode() for char in "\n elorstw")
    start = Vocabulary(
        Stages(pattern=PATTERNS["whitespace"]),
        LongestMatch(_core.TokenTable(letters), alphabet="chars"),
    )
    return start.with_merges([(3, 4), (9, 8), (10, 2)]).with_specials(["<MASK>"])


def like_llama():
    """A few pieces in SentencePiece's style, with its specials and a token for each byte."""
    words = ["▁▁", "th", "▁th", "▁the", "he", *"▁theé"]
    kinds = [Kind.UNKNOWN, Kind.CONTROL, Kind.CONTROL, *[Kind.BYTE] * 256, *[Kind.NORMAL] * 10]
    found = Pieces(["<unk>", "<s>", "</s>", *BYTE_NAMES, *words], range(0, -269, -1), kinds)
    specials = found.ids_of(Kind.UNKNOWN, Kind.CONTROL)
    stages = Stages(specials=specials, prefix_space="always", metaspace="normalizer", steps=())
    return Vocabulary(stages, to_model(found, Path()))


def export_job(tokenizer, exports, *, verify=True, offline=False, **options):
    request = ExportRequest(tokenizer=tokenizer, exports=exports, no_verify=not verify, **options)
    return Job(partial(engine.export, request), offline=offline)


def export(vocabulary, name, folder, **options):
    job = export_job(Loaded(vocabulary, "test"), [Export.to(name, folder=folder)], **options)
    return job.run()[0]


def tiktoken_ids(vocabulary, texts=TEXTS):
    encoding = tiktoken.Encoding(
        "oracle", pat_str=vocabulary.pattern, mergeable_ranks=vocabulary.ranks, special_tokens={}
    )
    return [encoding.encode_ordinary(text) for text in texts]


def tokenizers_ids(path, texts=TEXTS):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        encodings = tokenizer.compile().encode_batch(
            texts, add_special_tokens=False, encode_special_tokens=True
        )
    else:
        tokenizer.encode_special_tokens = True
        encodings = tokenizer.encode_batch(texts, add_special_tokens=False)
    return [encoding.ids for encoding in encodings]


def edit_json(path, change):
    document = json.loads(path.read_bytes())
    change(document)
    path.write_text(json.dumps(document), encoding="utf-8")
    return path
