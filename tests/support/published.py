"""Real models' tokenizers, and transformers as the judge of whether two are the same."""

import os
from pathlib import Path

import pytest

from support.exports import TEXTS, export, random_texts
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.tokenizer.inspection import unknown_characters

CONVERSATION = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Wie spät ist es?"},
    {"role": "assistant", "content": "12:30"},
]


def on_the_hub(repo):
    return pytest.param(f"hf:{repo}", marks=pytest.mark.hub, id=repo.partition("/")[2])


def in_a_package(path):
    """A data file of a PyPI package. None of the package's code is run."""
    return pytest.param(packaged(path), marks=pytest.mark.packages, id=path.partition("/")[0])


def in_the_folder(name):
    path = Path(os.environ.get("TOKTUI_TEST_TOKENIZERS", ""), name)
    return pytest.param(path, marks=pytest.mark.tokenizer_files, id=name)


def packaged(path):
    return Path(os.environ.get("TOKTUI_TEST_PACKAGES", ""), path)


def texts_for(vocabulary):
    """Awkward, multilingual and generated texts, with its added tokens in all kinds of company."""
    names = list(vocabulary.named)
    names = [
        *names[:8],
        *names[-8:],
        *(token.text for token in vocabulary.stages.always_matched[:8]),
    ]
    around = random_texts(len(names), seed=1)
    mixed = [f"{a}{t}{a}{t}{t} {t} x{t}y\n{t}" for t, a in zip(names, around, strict=True)]
    return [text for text in (*TEXTS, *names, *mixed) if not unknown_characters(vocabulary, text)]


def as_transformers_sees(folder, texts):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(texts)["input_ids"]
    return {
        "class": type(tokenizer),
        "sizes": (len(tokenizer), tokenizer.vocab_size, tokenizer.model_max_length),
        "vocab": tokenizer.get_vocab(),
        "added": {rank: repr(token) for rank, token in tokenizer.added_tokens_decoder.items()},
        "roles": tokenizer.special_tokens_map,
        "specials": sorted(tokenizer.all_special_ids),
        "padding": tokenizer.padding_side,
        "ids": ids,
        "pair": dict(tokenizer("one", "two")),
        "decoded": tokenizer.batch_decode(ids),
        "skipping": tokenizer.batch_decode(ids, skip_special_tokens=True),
        "chat": tokenizer.chat_template
        and tokenizer.apply_chat_template(CONVERSATION, add_generation_prompt=True)["input_ids"],
    }


def by_way_of_toktui_json(vocabulary, folder):
    return load_tokenizer(export(vocabulary, "json", folder).path).vocabulary
