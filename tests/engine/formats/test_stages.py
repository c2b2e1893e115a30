"""Generated tokenizers with every kind of stage, against `tokenizers` 0.2x."""

import json
import random
from dataclasses import replace

import pytest

from support.exports import export, extending, tokenizers_ids
from support.published import by_way_of_toktui_json
from support.sweeps import sweep
from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats import hf, native, spelling
from toktui.engine.runs.loading import load_vocabulary
from toktui.engine.tokenizer.cutting import cut_to_size
from toktui.engine.tokenizer.description import describe_stages
from toktui.engine.tokenizer.stages import ADDED_TOKEN_FLAGS
from toktui.engine.tokenizer.vocabulary import BYTE_TOKENS, ModelConfig
from toktui.rustbpe._core import TokenTable

ADDED = ["<t>", "bab", "\n\n", "<s>"]
FRAGMENTS = [*"aaabb   1é.\n▁한ﬁ", "e\u0301", "123", *ADDED]
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
DIGITS = {"type": "Digits", "individual_digits": True}


def chain(key, *parts):
    return {"type": "Sequence", key: list(parts)}


def metaspace(scheme, split):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}


def split_on(pattern, behavior):
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": False}


BYTE_STYLES = {
    "nfc": ({"type": "NFC"}, BYTE_LEVEL),
    "nfkc": ({"type": "NFKC"}, {**BYTE_LEVEL, "use_regex": False}),
    "prefix": (None, {**BYTE_LEVEL, "add_prefix_space": True}),
    "prefix alone": (None, {**BYTE_LEVEL, "add_prefix_space": True, "use_regex": False}),
    "after bytes": (None, chain("pretokenizers", BYTE_LEVEL, DIGITS)),
    "literal": (None, chain("pretokenizers", split_on({"String": "."}, "Contiguous"), BYTE_LEVEL)),
}
MARKED_STYLES = {
    "prepended": (chain("normalizers", {"type": "Prepend", "prepend": "▁"}, MARK_SPACES), None),
    "gemma": (MARK_SPACES, split_on({"String": " "}, "MergedWithPrevious")),
    "first only": (None, metaspace("first", False)),
    "split": ({"type": "NFKC"}, metaspace("always", True)),
    "digits": (None, chain("pretokenizers", metaspace("never", True), DIGITS)),
}
STYLES = BYTE_STYLES | MARKED_STYLES


def generate(style, rng):
    """Merges of random pairs, under ids in a random order."""
    if is_marked := style in MARKED_STYLES:
        letters = [*"ab▁1é.\n"]
        texts = [*letters, "<unk>", *(spelling.BYTE_NAMES if rng.random() < 0.7 else ())]
    else:
        letters = [*spelling.to_text("ab 1é.\n".encode())]
        texts = [*map(spelling.to_text, BYTE_TOKENS)]
    merges = []
    for _ in range(60):
        left, right = rng.choices(letters, k=2)
        if len(left + right) < 6 and [left, right] not in merges:
            merges.append([left, right])
            letters += [left + right] * (left + right not in letters)
    texts = list(dict.fromkeys([*texts, *letters, "abba"]))
    if rng.random() < 0.5:
        rng.shuffle(texts)
    ids = {text: rank for rank, text in enumerate(dict.fromkeys([*texts, *ADDED]))}
    added = [
        {"id": ids[text], "content": text, "special": text == "<s>"}
        | {flag: rng.random() < 0.3 for flag in ADDED_TOKEN_FLAGS}
        for text in ADDED
    ]
    added[ADDED.index("\n\n")]["lstrip"] = False  # tokenizers can panic on whitespace that strips
    model = {"type": "BPE", "vocab": {text: ids[text] for text in texts}, "merges": merges}
    model["ignore_merges"] = not is_marked and rng.random() < 0.5
    if is_marked:
        model |= {"unk_token": "<unk>", "fuse_unk": rng.random() < 0.5, "byte_fallback": True}
    normalizer, pre_tokenizer = STYLES[style]
    stages = {"normalizer": normalizer, "pre_tokenizer": pre_tokenizer}
    return {"version": "1.0", "added_tokens": added, **stages, "model": model}


def saved(document, folder):
    (path := folder / "model.json").write_text(json.dumps(document), encoding="utf-8")
    return path


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("first", sweep([0, 2, 4], quick=1))
def test_reading_and_writing_keep_the_ids(style, first, tmp_path):
    for number in (first, first + 1):
        rng = random.Random(f"{style} {number}")
        (folder := tmp_path / str(number)).mkdir()
        path = saved(generate(style, rng), folder)
        texts = ["".join(rng.choices(FRAGMENTS, k=rng.randint(0, 9))) for _ in range(150)]
        expected = tokenizers_ids(path, texts)
        vocabulary = by_way_of_toktui_json(load_vocabulary(path), folder)
        assert vocabulary.encoder.encode_batch(texts) == expected
        if number % 2:  # so that the components are written from the stages alone
            vocabulary = replace(vocabulary, config=ModelConfig())
        written = export(vocabulary, "hf", folder).path / "tokenizer.json"
        assert tokenizers_ids(written, texts) == expected
        assert load_vocabulary(written).encoder.encode_batch(texts) == expected


def test_each_stage_changes_the_digest(tmp_path):
    plain = load_vocabulary(saved(generate("nfc", random.Random(0)), tmp_path))
    variants = [
        plain,
        plain.with_stages(normalization=None),
        plain.with_stages(added=plain.stages.added[1:]),
        plain.with_stages(prefix_space="missing"),
        plain.with_model(whole_words=not plain.model.whole_words),
        plain.with_model(table=TokenTable(plain.tokens, listed=())),
    ]
    assert len({variant.digest for variant in variants}) == len(variants)
    assert replace(plain, chat_template="{{ messages }}").digest == plain.digest


@pytest.mark.parametrize(
    "name", ["tiktoken", "pickle", "nanochat", "smoltoken", "gpt2", "bpe-json"]
)
def test_a_format_names_the_stage_that_it_cannot_carry(name, tmp_path):
    vocabulary = load_vocabulary(saved(generate("nfc", random.Random(0)), tmp_path))
    with pytest.raises(ToktuiError, match="no place for a normaliser or added tokens"):
        export(vocabulary, name, tmp_path)


def test_only_the_extension_of_a_listed_model_can_be_cut(tmp_path):
    base = load_vocabulary(saved(generate("prepended", random.Random(0)), tmp_path))
    with pytest.raises(ToktuiError, match="toktui prune"):
        cut_to_size(base, base.size - 1)
    pairs = [(base.ranks[b"."], base.ranks[b"abba"]), (base.size, base.ranks[b"1"])]
    base = extending(base.size, base)
    larger, smaller = (base.with_merges(p).with_specials(["<e>"]) for p in (pairs, pairs[:1]))
    assert cut_to_size(larger, smaller.size) == smaller


def places(value, most=4):
    """Each container in a JSON value, with a key or an index of it."""
    keys = list(value) if isinstance(value, dict) else range(len(value))
    for key in keys[:most] if len(keys) > 24 else keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.slow
@pytest.mark.parametrize("style", ["literal", "prepended"])
@pytest.mark.parametrize("name", ["tokenizer.json", "toktui.json"])
def test_a_wrong_value_anywhere_is_read_or_explained(style, name, tmp_path):
    document = generate(style, random.Random(1))
    document["post_processor"] = {"type": "RobertaProcessing", "sep": ["<s>", 1], "cls": ["<s>", 1]}
    if name == "toktui.json":
        document = json.loads(native.dumps(load_vocabulary(saved(document, tmp_path))))
    refused = 0
    for container, key in list(places(document)):
        original = container[key]
        for container[key] in (None, -1, 5000, "x", [[]], {"a": 1}):
            (tmp_path / name).write_text(json.dumps(document), encoding="utf-8")
            try:
                vocabulary = load_vocabulary(tmp_path / name)
                if vocabulary.size < 1000 and not hf.FORMAT.obstacle(vocabulary):
                    hf.files(vocabulary)
                describe_stages(vocabulary)
            except ToktuiError:
                refused += 1
        container[key] = original
    assert refused > 100
