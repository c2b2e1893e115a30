"""`toktui.rustbpe.Tokenizer` against the published rustbpe."""

import itertools
import random
import signal
import subprocess
import sys

import pytest
import rustbpe

from toktui.rustbpe import Tokenizer, _core

PIECES = [
    *"aabeestlLSZ'''0123    \n\n\r\t!./_éſ一あ\u0301\u093f²Ⅷ\x85\xa0\u2028\u200b“😀",
    "the",
    " of",
]


def random_documents(seed, count=300):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.randrange(200))) for _ in range(count)]


def trained(kind, documents, vocab_size, **options):
    tokenizer = kind()
    tokenizer.train_from_iterator(iter(documents), vocab_size, **options)
    return tokenizer


def test_the_oracle_is_the_published_package():
    # Without it, the crate's folder would be imported as an empty namespace package.
    assert rustbpe.Tokenizer is not Tokenizer


@pytest.mark.parametrize(
    "pattern",
    [
        None,
        *_core.PATTERNS.values(),
        *map(_core.phrase_pattern, _core.PATTERNS.values()),
        r"\S+|\s+\S+",
        r"\p{L}+",
    ],
    ids=lambda pattern: f"{len(pattern or '')}-long",
)
def test_merges_and_ids_equal_rustbpes(pattern):
    documents, unseen = random_documents(1), random_documents(2, 50)
    ours = trained(Tokenizer, documents, 1500, pattern=pattern, buffer_size=7)
    theirs = trained(rustbpe.Tokenizer, documents, 1500, pattern=pattern)
    assert ours.get_pattern() == theirs.get_pattern()
    assert ours.get_mergeable_ranks() == theirs.get_mergeable_ranks()
    assert ours.batch_encode(unseen) == theirs.batch_encode(unseen)
    assert ours.encode(unseen[0]) == theirs.encode(unseen[0])


@pytest.mark.parametrize(
    ("documents", "vocab_size", "learned", "ids"),
    [
        (["aaa", "bc", "bc"], 300, [b"aa", b"bc", b"aaa"], [258]),
        (["aaa", "AB"], 300, [b"aa", b"AB", b"aaa"], [258]),
        (["aaaa"], 300, [b"aa", b"aaaa"], [257]),
        (["ba", "ab", "ac"], 300, [b"ab", b"ac", b"ba"], [258]),
        (["aaabdaaabac"], 259, [b"aa", b"ab", b"aaab"], [258, 100, 258, 97, 99]),
        ([""], 300, [], []),
    ],
)
def test_worked_examples(documents, vocab_size, learned, ids):
    tokenizer = trained(Tokenizer, documents, vocab_size)
    assert [token for token, _ in tokenizer.get_mergeable_ranks()[256:]] == learned
    assert tokenizer.vocab_size == 256 + len(learned)
    assert tokenizer.encode(documents[0]) == ids
    assert tokenizer.decode(ids) == documents[0]


def test_untrained():
    tokenizer = Tokenizer()
    assert (tokenizer.get_pattern(), tokenizer.vocab_size, tokenizer.encode("abc")) == ("", 256, [])


def test_training_again_replaces_everything():
    tokenizer = trained(Tokenizer, ["aaaa"], 300)
    tokenizer.train_from_iterator(["xy"], 300, pattern=r"\w+")
    assert tokenizer.get_mergeable_ranks()[256:] == [(b"xy", 256)]
    assert tokenizer.get_pattern() == r"\w+"


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((itertools.repeat("endless"), 255), ValueError),
        ((["a"], -1), OverflowError),
        ((["a"], 300, 8, "("), ValueError),
        ((["a", 5], 300), TypeError),
        ((5, 300), TypeError),
        ((["\udbc0"], 300), UnicodeEncodeError),
        (((str(1 / n) for n in (1, 0)), 300), ZeroDivisionError),
        (([" " * 1_100_000 + "x"], 300, 8, r"\s+(?=\s)|\s|\S"), ValueError),
    ],
)
def test_bad_training_is_an_ordinary_exception(arguments, error):
    with pytest.raises(error):
        Tokenizer().train_from_iterator(*arguments)


def test_bad_decoding_is_an_ordinary_exception():
    with pytest.raises(ValueError, match="Unknown token id: 256"):
        Tokenizer().decode([256])
    with pytest.raises(UnicodeDecodeError):
        Tokenizer().decode([0xFF])


@pytest.mark.parametrize(
    "text", ["^" * 10**6, "a" * 10**6, "7" * 10**6, " " * 1_100_000 + "x"], ids=len
)
def test_a_million_of_anything_round_trips(text):
    tokenizer = trained(Tokenizer, [text], 270)
    ids = tokenizer.encode(text)
    assert len(ids) <= len(text) // 2
    assert tokenizer.decode(ids) == text


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_training_on_an_iterator_that_runs_no_python():
    script = """if True:
        import itertools
        from toktui.rustbpe import Tokenizer
        announce = map(lambda text: print(flush=True) or text, ["first"])
        Tokenizer().train_from_iterator(itertools.chain(announce, itertools.repeat("a b")), 300)
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
