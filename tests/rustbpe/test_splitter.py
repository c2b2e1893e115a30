"""The splitter's stages against those of `tokenizers`."""

import json
import random
from collections import Counter

import pytest
from tokenizers import Regex, normalizers
from tokenizers import pre_tokenizers as theirs

from toktui.engine.base.errors import UsageError
from toktui.engine.formats.oniguruma import to_oniguruma
from toktui.engine.tokenizer import patterns
from toktui.rustbpe import _core

BEHAVIORS = {
    "Isolated": "isolated",
    "Removed": "removed",
    "MergedWithPrevious": "merged_with_previous",
    "MergedWithNext": "merged_with_next",
    "Contiguous": "contiguous",
}
GPT2 = ("regex", _core.PATTERNS["gpt2"], "Isolated", False)
BYTES = ("bytes", "", "Isolated", False)
DEEPSEEK = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
]
MODELS = {
    "gpt2": [GPT2],
    "olmo2": [("regex", _core.PATTERNS["llama3"], "Removed", True)],
    "smollm2": [("digits", "", "Isolated", False), GPT2],
    "deepseek": [("regex", regex, "Isolated", False) for regex in DEEPSEEK],
    "falcon": [
        ("punctuation", "", "Contiguous", False),
        GPT2,
        BYTES,
        ("digits", "", "Contiguous", False),
        ("regex", "[0-9][0-9][0-9]", "Isolated", False),
    ],
}
POOL = (
    "aabeZs''t0123   \n\n\r\t!.-/$é\u0301\u0323²½ò"
    "一あ・\u3099가\u11a8ﬁ\xa0\u200b\0“😀\U00011de0\u0939\u093f"
)
INKED = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
BYTE_OF = {chr(byte): byte for byte in INKED} | {
    chr(0x100 + index): byte for index, byte in enumerate(sorted(set(range(256)) - set(INKED)))
}


def texts(count):
    rng = random.Random(1)
    for _ in range(count):
        yield "".join(rng.choices(rng.sample(POOL, rng.randint(2, 12)), k=rng.randint(0, 120)))


def their_step(kind, regex, behavior, invert):
    match kind:
        case "regex":
            return theirs.Split(Regex(to_oniguruma(regex)), BEHAVIORS[behavior], invert)
        case "punctuation":
            return theirs.Punctuation(BEHAVIORS[behavior])
        case "digits":
            return theirs.Digits(individual_digits=behavior == "Isolated")
    return theirs.ByteLevel(add_prefix_space=False, use_regex=False)


def assert_splits_alike(ours, steps, samples):
    chain = theirs.Sequence([their_step(*step) for step in steps + [BYTES] * (BYTES not in steps)])
    samples, counts = list(samples), Counter()
    for text in samples:
        words = [bytes(map(BYTE_OF.get, word)) for word, _ in chain.pre_tokenize_str(text)]
        assert list(filter(None, ours.split(text))) == whole_characters(words), json.dumps(text)
        counts.update(words)
    counter = _core.Counter(ours)  # only counting shows the words that cut a character apart
    counter.add(_core.Batch.from_strings(samples), _core.Stop())
    assert dict(counter.words()) == counts


def whole_characters(words):
    """A character that is cut apart goes to the word that has its first byte."""
    texts = []
    for word in words:
        rest = word.lstrip(bytes(range(0x80, 0xC0)))
        if rest != word:
            texts[-1] += word.removesuffix(rest)
        texts += [rest] * bool(rest)
    return [text.decode() for text in texts]


@pytest.mark.parametrize("model", MODELS)
def test_real_models_chains_are_hand_written_and_exact(model):
    splitter = _core.Splitter(MODELS[model])
    assert splitter.hand_written
    assert_splits_alike(splitter, MODELS[model], texts(300))
    assert bool(splitter.pattern) == (model != "falcon")


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", BEHAVIORS)
@pytest.mark.parametrize("regex", [r"\s", r"[a-z]+|\d", "a*", "(?=e)"])
def test_each_behavior(regex, behavior, invert):
    steps = [("regex", regex, behavior, invert), ("punctuation", "", behavior, False)]
    assert_splits_alike(_core.Splitter(steps), steps, texts(30))


@pytest.mark.parametrize("kind", ["punctuation", "digits"])
def test_the_classes_are_those_of_tokenizers(kind):
    ranges = (range(0x3400), range(0xA000, 0xAC00), range(0xF900, 0x1FC00))
    every = "".join(f"{chr(code)}x" for codes in ranges for code in codes)
    steps = [(kind, "", "Isolated", False)]
    assert_splits_alike(_core.Splitter(steps), steps, [every])


def test_no_steps_leave_the_text_whole():
    assert (_core.Splitter([]).split("a b"), _core.Splitter([]).split("")) == (["a b"], [])


@pytest.mark.parametrize("digits", [None, *patterns.DIGIT_GROUPS])
@pytest.mark.parametrize("name", ["nanochat", "gpt2", "gpt4", "qwen35", "tekken", "deepseek"])
def test_each_named_split_is_one_regex_that_tokenizers_runs_alike(name, digits):
    words = patterns.resolve_pattern(name, digits)
    assert patterns.resolve_pattern(*patterns.name_pattern(words)) == words
    for regex in (words, _core.phrase_pattern(words)):
        assert _core.Splitter(regex).hand_written
        assert_splits_alike(_core.Splitter(regex), [("regex", regex, "Removed", True)], texts(30))


@pytest.mark.parametrize(
    ("digits", "groups"),
    [("1", "1 2 3 4 5"), ("2", "12 34 5"), ("3", "123 45"), ("3r", "12 345")],
)
def test_digit_groups(digits, groups):
    for name in set(patterns.PATTERN_NAMES) - {"whitespace", "words"}:
        splitter = _core.Splitter(patterns.resolve_pattern(name, digits))
        assert splitter.split("a 12345") == ["a", " ", *groups.split()]


@pytest.mark.parametrize(("name", "digits"), [("words", "1"), ("regex:.", "1"), ("gpt2", "4")])
def test_digits_that_cannot_apply_are_refused(name, digits):
    with pytest.raises(UsageError, match="--digits cannot"):
        patterns.resolve_pattern(name, digits)


@pytest.mark.parametrize("form", ["nfc", "nfkc"])
def test_normalisation(form):
    splitter, oracle = (
        _core.Splitter(_core.PATTERNS["qwen2"], form),
        getattr(normalizers, form.upper())(),
    )
    every = "".join(chr(code) for code in range(0x30000) if not 0xD800 <= code < 0xE000)
    for text in (every, *texts(300)):
        normal = oracle.normalize_str(text)
        assert splitter.normalize(text) == "".join(splitter.split(text)) == normal


@pytest.mark.parametrize("form", ["nfc", "nfkc"])
def test_counts_are_of_normal_words_wherever_a_document_is_cut(form):
    splitter, stop = _core.Splitter(_core.PATTERNS["qwen2"], form), _core.Stop()
    text = "".join(texts(200))
    counter, rest, batches = _core.Counter(splitter), _core.Batch.from_strings([text]), 0
    while len(rest):
        head, rest = rest.split_at(700, splitter)
        assert len(head)
        counter.add(head, stop)
        batches += 1
    assert batches > 20
    assert dict(counter.words()) == Counter(word.encode() for word in splitter.split(text))


@pytest.mark.parametrize(
    ("regex", "named"),
    [
        (r"\p{L}+|\p{N}+|[\p{P}\p{S}\p{C}]+|\s+", "U+FE0F VARIATION SELECTOR-16 in '\u2764\ufe0f'"),
        (".+", r"'\n' (U+000A)"),
        (r"\S+|\s+(?!\S)", "U+0020 SPACE in 'a a'"),
        ("[^ሀ]", "'ሀ' (U+1200 ETHIOPIC SYLLABLE HA)"),
    ],
)
def test_a_regex_that_misses_a_character_is_refused_with_it(regex, named):
    assert patterns.resolve_pattern(f"regex:{regex}") == regex  # so that stored runs still open
    with pytest.raises(UsageError) as refusal:
        patterns.check_coverage(regex)
    assert named in str(refusal.value)
    patterns.check_coverage(regex + r"|[\s\S]")
