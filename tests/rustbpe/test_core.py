"""The bindings that the engine uses, against the naive trainer and tiktoken."""

import random
import subprocess
import sys

import pyarrow as pa
import pytest
import tiktoken

from support import naive
from support.core import counter_with, encoder_of
from toktui.rustbpe import _core

SPLITTER = _core.Splitter(_core.PATTERNS["nanochat"])


def counter_of(word_counts):
    return counter_with(word_counts, SPLITTER)


def train(word_counts, merges, **options):
    trainer = _core.Trainer()
    trainer.train([(counter_of(word_counts), 1)], merges, _core.Stop(), **options)
    assert (trainer.phase, trainer.merges_done) == ("done", len(trainer.merges()))
    return trainer.merges()


def random_words(rng):
    def word():
        return bytes(rng.choices(b"aab-", k=rng.randint(1, 14)))

    return {word(): rng.choice([1, 1, 2, 3, 100]) for _ in range(rng.randrange(40))}


@pytest.mark.parametrize("min_frequency", [1, 2, 101])
@pytest.mark.parametrize("max_token_bytes", [0, 1, 2, 3, 16])
def test_merges_equal_the_naive_trainers(min_frequency, max_token_bytes):
    rng = random.Random(min_frequency + max_token_bytes)
    options = {"min_frequency": min_frequency, "max_token_bytes": max_token_bytes}
    for _ in range(15):
        words, merges = random_words(rng), rng.randrange(60)
        assert train(words, merges, **options) == naive.train(words, merges, **options)


@pytest.mark.parametrize("count", [2**31 + 1, 2**32 + 1])
def test_counts_past_32_bits(count):
    assert train({b"th": count, b"ab": 7}, 1) == [(116, 104, count)]
    many = {b"th" + bytes([last]): count // 100 + 1 for last in range(100)}
    assert train({**many, b"ab": count - 1}, 1) == [(116, 104, sum(many.values()))]


def test_a_set_flag_stops_every_stage():
    stop, batch = _core.Stop(), _core.Batch.from_strings(["some text"])
    stop.set()
    encoder = _core.CorpusEncoder(encoder_of(naive.tokens([]), SPLITTER))
    for stage in (
        lambda: _core.Counter(SPLITTER).add(batch, stop),
        lambda: _core.Trainer().train([(counter_of({b"ab": 1}), 1)], 1, stop),
        lambda: counter_of({b"ab": 1}).to_records(1, stop),
        lambda: encoder.encode_documents(batch, 2, stop),
    ):
        with pytest.raises(_core.Stopped):
            stage()


def test_ids_equal_tiktokens_for_a_vocabulary_that_no_trainer_made():
    rng = random.Random(0)
    words = sorted({bytes(rng.choices(b"abc ", k=rng.randint(2, 5))) for _ in range(150)})
    tokens = naive.tokens([]) + words
    rng.shuffle(tokens)
    ranks = {token: rank for rank, token in enumerate(tokens)}
    oracle = tiktoken.Encoding(
        "", pat_str=SPLITTER.pattern, mergeable_ranks=ranks, special_tokens={}
    )
    pieces = ["a", "b", "c", "ab" * 30, " ", "é", "\udbc0", "\ud83d\ude00"]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(40))) for _ in range(500)]
    texts.append("".join(rng.choices("abc", k=50_000)))
    assert encoder_of(tokens, SPLITTER).encode_batch(texts) == oracle.encode_ordinary_batch(texts)


def test_an_unknown_character_is_placed_or_dropped():
    encoder = encoder_of([b"a", "é".encode(), "aé".encode()], SPLITTER, alphabet="chars")
    batch = _core.Batch.from_strings(["a", "aé一a"])
    with pytest.raises(_core.TextError, match="U\\+4E00") as caught:
        _core.CorpusEncoder(encoder).encode_documents(batch, 2, _core.Stop())
    assert (caught.value.kind, caught.value.document, caught.value.offset) == ("unknown", 1, 3)
    lenient = _core.CorpusEncoder(encoder, skip_unknown=True)
    ids, lengths = bytes([0, 0, 2, 0, 0, 0]), b"".join(n.to_bytes(8, "little") for n in (1, 2))
    assert lenient.encode_documents(batch, 2, _core.Stop()) == (ids, 1, lengths)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_a_sliced_arrow_array_with_nulls(kind):
    array = pa.array(["left out"] * 9 + ["é", None, "", "b", "left out"], kind).slice(9, 4)
    large = kind == pa.large_string()
    batch = _core.Batch.from_arrow(array.buffers(), array.offset, len(array), large, "fail")
    assert (batch.texts(), batch.nulls, batch.chars, batch.text_bytes) == (["é", "", "b"], 1, 2, 3)


@pytest.mark.slow
def test_the_stubs_match_the_extension(tmp_path):
    (tmp_path / "allowed").write_text("toktui.rustbpe._core.__all__", encoding="utf-8")
    # Or mypy would first check all of toktui and its libraries, which takes a minute.
    (tmp_path / "mypy.ini").write_text("[mypy]\nfollow_imports = skip", encoding="utf-8")
    options = ["--allowlist", "allowed", "--mypy-config-file", "mypy.ini"]
    command = [sys.executable, "-m", "mypy.stubtest", *options, "toktui.rustbpe"]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize("seed", range(30))
def test_phrases_get_tiktokens_ids_wherever_the_merges_between_words_begin(seed):
    rng = random.Random(seed)
    tokens = list(naive.tokens([]))
    parts = [b"a", b"b", b" ", b".", b"\n"]
    while len(tokens) < 400:
        token = rng.choice(parts) + rng.choice(parts[: rng.choice([5, 999])])
        if token not in tokens and (len(tokens) > 256 + 4 * seed or b" " not in token[1:]):
            parts.append(token)
            tokens.insert(len(tokens) if rng.random() < 0.9 else 256, token)
    pattern = _core.phrase_pattern(SPLITTER.pattern)
    ranks = {token: rank for rank, token in enumerate(tokens)}
    oracle = tiktoken.Encoding("random", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    texts = [b"".join(rng.choices(parts, k=k)).decode() for k in [1, 5, 50] * 30] + ["ab." * 400]
    encoder = encoder_of(tokens, _core.Splitter(pattern))
    assert encoder.encode_batch(texts) == [oracle.encode_ordinary(text) for text in texts]
