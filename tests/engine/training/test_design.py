"""The options with which a production tokenizer is designed."""

import random
import unicodedata
from collections import Counter

import pytest

import toktui
from support import naive
from support.exports import export
from support.sweeps import sweep
from support.training import HANGUL, documents, job, learned, train, write
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.formats.ranks import to_encoding
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.runs.folders import find_run

LATIN_TEXTS, KOREAN_TEXTS = documents(15, lexicon=300), documents(4, letters=HANGUL, lexicon=100)
TEXTS = (*LATIN_TEXTS, *KOREAN_TEXTS, "in 1234567 or 20251 " * 30)
DECOMPOSED = [unicodedata.normalize("NFD", text) for text in TEXTS]
FORCED = ["        ", " xylophone", " 뷁뛟", "zzzz", "zzz", " e"]


@pytest.fixture
def corpus(tmp_path):
    return write(tmp_path / "corpus.jsonl", TEXTS)


def words_of(vocabulary, texts):
    return Counter(word.encode() for text in texts for word in vocabulary.splitter.split(text))


@pytest.mark.parametrize(
    ("digits", "groups"),
    [("1", "1 2 3 4 5 6 7"), (2, "12 34 56 7"), ("3", "123 456 7"), ("3R", "1 234 567")],
)
def test_digits_regroup_a_named_pattern(corpus, digits, groups):
    trained = train(corpus, vocab_size=400, pattern="qwen2", digits=digits)
    assert trained.vocabulary.splitter.split("1234567") == groups.split()
    assert (
        learned(trained)
        == naive.tokens(naive.train(words_of(trained.vocabulary, TEXTS), 135))[256:]
    )


def test_normalising_learns_what_normal_text_teaches(corpus, tmp_path, cli):
    decomposed = write(tmp_path / "nfd.txt", DECOMPOSED)
    trained = train(decomposed, vocab_size=500, normalize="NFC")
    assert learned(trained) == learned(train(corpus, vocab_size=500))
    assert learned(trained) != learned(train(decomposed, vocab_size=500))
    encoder = trained.vocabulary.encoder
    assert encoder.encode(DECOMPOSED[17]) == encoder.encode(TEXTS[17])

    cli("count", decomposed, "--normalize", "nfc", "--digits", "3r", "--out", "all.counts")
    from_counts = train(tmp_path / "all.counts", vocab_size=500)
    assert (from_counts.run.recipe.normalize, from_counts.run.recipe.digits) == ("nfc", "3r")
    assert (
        from_counts.vocabulary
        == train(decomposed, vocab_size=500, normalize="nfc", digits="3r").vocabulary
    )
    with pytest.raises(ToktuiError, match="nfc"):
        train(tmp_path / "all.counts", vocab_size=500, normalize="nfkc")


@pytest.mark.parametrize("options", [{}, {"superword_from": 300}, {"token": " 뷁뛟"}])
def test_whole_characters_leave_no_token_across_half_a_character(corpus, options):
    whole = train(corpus, vocab_size=500, whole_characters=True, **options)
    assert all(map(naive.is_whole, learned(whole)))
    assert not all(map(naive.is_whole, learned(train(corpus, vocab_size=500, **options))))


def test_a_regex_that_misses_a_class_of_characters_is_refused():
    with pytest.raises(UsageError, match="U\\+"):
        make_recipe("a.txt", pattern=r"regex:\p{L}+|\p{N}+|\s+|[\p{P}\p{S}]+")


@pytest.mark.parametrize("seed", sweep(range(4), quick=1))
def test_forced_tokens_meet_the_specification(corpus, seed):
    rng = random.Random(seed)
    texts = [" " + "".join(rng.choices("etaq가뷁", k=rng.randint(1, 9))) for _ in range(5)]
    trained = train(corpus, vocab_size=400, no_specials=True, token=texts)
    merges = naive.train(words_of(trained.vocabulary, TEXTS), 144)
    words = [text.encode() for text in texts]
    assert list(trained.vocabulary.tokens) == naive.force(naive.tokens(merges), words)
    assert len(trained.run.frequencies) < 144


def test_a_long_forced_token_meets_the_specification(corpus):
    text = "".join(random.Random(0).choices("etaq가", k=16))
    trained = train(corpus, vocab_size=400, no_specials=True, token=[text, text[5:]])
    learned_tokens = naive.tokens(naive.train(words_of(trained.vocabulary, TEXTS), 144))
    words = [text.encode(), text[5:].encode()]
    assert list(trained.vocabulary.tokens) == naive.force(learned_tokens, words)


@pytest.mark.parametrize("length", sweep([200, 1000], quick=1))
@pytest.mark.parametrize("options", [{}, {"preset": "tinystories"}])
def test_a_forced_token_may_have_a_thousand_letters(corpus, options, length):
    text = "".join(random.Random(0).choices("etaoinshr", k=length))
    vocabulary = train(corpus, vocab_size=length + 500, token=text, **options).vocabulary
    assert (len(vocabulary.encoder.encode(text)), vocabulary.size) == (1, length + 500)


@pytest.mark.hf
@pytest.mark.parametrize("options", [{}, {"superword_from": 400}, {"extend": "base"}])
def test_every_library_reaches_a_forced_token(corpus, tmp_path, options):
    train(corpus, vocab_size=300, outputs={"name": "base"})
    outputs = {"exports": [f"hf={tmp_path / 'hf'}"]}
    trained = train(corpus, vocab_size=500, token=FORCED, outputs=outputs, **options)
    vocabulary = trained.vocabulary
    theirs = toktui.HuggingFaceTokenizer.from_directory(tmp_path / "hf")
    assert vocabulary.size == 500
    for text in FORCED:
        expected = [vocabulary.ranks[text.encode()]]
        assert to_encoding(vocabulary).encode_ordinary(text) == theirs.encode(text) == expected


def test_a_forced_token_brings_its_characters_and_fills_unused_room(tmp_path):
    source = write(tmp_path / "a.txt", ["ab ab ab"])
    vocabulary = train(source, vocab_size=300, alphabet="chars", token="ñandú").vocabulary
    assert len(vocabulary.encoder.encode("ñandú")) == 1
    assert b" ab" in vocabulary.ranks


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"token": "two words"}, "cuts it into"),
        ({"token": "<|bos|>"}, "special"),
        ({"token": "abcdefghij", "vocab_size": 268}, "no room"),
        ({"token": "abcdefghij", "max_token_bytes": 4}, "longer"),
        ({"reserve": 400}, "no room"),
        ({"eos": ""}, "empty"),
        ({"chat_template": "missing.jinja"}, "not a file"),
        ({"digits": 1, "pattern": r"regex:\S+|\s+"}, "of your own"),
        ({"digits": 1, "extend": "base"}, "keeps"),
        ({"normalize": "nfc", "extend": "base"}, "keeps"),
    ],
)
def test_what_cannot_be_is_refused_with_the_reason(corpus, options, message):
    train(corpus, vocab_size=300, outputs={"name": "base"})
    with pytest.raises(UsageError, match=message):
        train(corpus, **{"vocab_size": 400, **options})


def test_roles_and_reserved_specials_lie_within_the_size(corpus):
    options = {"no_specials": True, "chat_template": "chatml", "pad": "<pad>", "reserve": 2}
    trained = train(corpus, vocab_size=400, outputs={"name": "base"}, **options)
    vocabulary = find_run("base").vocabulary
    assert vocabulary == trained.vocabulary
    expected = ["<|im_start|>", "<|im_end|>", "<pad>", "<|reserved_0|>", "<|reserved_1|>"]
    assert vocabulary.specials == dict(zip(expected, range(395, 400), strict=True))
    assert (vocabulary.find_special("eos"), vocabulary.find_special("pad")) == (396, 397)
    assert find_run("base").recipe == make_recipe(corpus, vocab_size=400, **options)

    extended = train(corpus, vocab_size=420, extend="base", reserve=1, eos="<pad>").vocabulary
    assert extended.specials["<|reserved_2|>"] == 419
    assert extended.find_special("eos") == 397
    assert extended.chat_template == vocabulary.chat_template


def test_a_template_file_becomes_the_tokenizers_own(corpus, tmp_path):
    template = "{% for m in messages %}<|turn|>{{ m.content }}<|bos|>{% endfor %}"
    (tmp_path / "t.jinja").write_text(template, encoding="utf-8-sig")
    training = job(corpus, vocab_size=300, chat_template=tmp_path / "t.jinja")
    assert training.result().vocabulary.chat_template == template
    (warning,) = (notice.text for notice in training.notices if notice.level == "warning")
    assert "<|turn|>" in warning
    assert "<|bos|>" not in warning
    tok = toktui.load()
    prompt = tok.render_for_completion([{"role": "user", "content": "hi"}])
    assert prompt == [*tok.encode("<|turn|>hi"), tok.get_bos_token_id()]


def test_an_added_token_is_always_matched_and_not_special(corpus, tmp_path):
    options = {"no_specials": True, "chat_template": "chatml", "reserve": 1}
    run = train(corpus, vocab_size=400, added_token=["<think>", "</think>"], **options).run
    tok = toktui.load(run.path)
    assert (len(tok), tok.encode("<think></think>")) == (400, [397, 398])
    assert tok.get_special_tokens() == {"<|im_start|>", "<|im_end|>", "<|reserved_0|>"}
    export(run.vocabulary, "hf", tmp_path)
    (config,) = tmp_path.glob("*/tokenizer_config.json")
    theirs = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(config.parent)
    ids = theirs.encode("<think>a</think><|im_end|>")
    assert theirs.decode(ids, skip_special_tokens=True) == "<think>a</think>"
    with pytest.raises(UsageError, match="is a special token too"):
        train(corpus, vocab_size=400, added_token=["<|bos|>"])
    with pytest.raises(UsageError, match="is a special token of"):
        train(corpus, extend=run.path, add=9, added_token=["<|im_end|>"])
