"""The encoder's stages, on generated tokenizers, against the `tokenizers` library."""

import json
import random
import unicodedata
from array import array
from dataclasses import asdict, dataclass

import pytest
import tokenizers

from support.core import encoder_of
from toktui.engine.tokenizer.models import Fallback
from toktui.rustbpe import _core

GPT2 = _core.PATTERNS["gpt2"]
BYTES = [bytes([byte]) for byte in range(256)]
FRAGMENTS = [*"aab    \n\t<>_.1é한▁ﬁ", "e\u0301", "\u1112\u1161", "<x>", "<s>", "<x><x>", "ab"]
ADDED = ["<x>", "<x><x>", "x>", "  ", "\n\n", "ab", "b a", "é", "▁▁", "a<", "fi"]
SPECIALS = ["<s>", "<x>a"]
SEEDS = range(100)

_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
GPT2_CHARACTERS = {byte: byte for byte in _PRINTABLE} | {b: 256 + n for n, b in enumerate(_OTHERS)}


@dataclass
class Added:
    text: str
    id: int
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False
    normalized: bool = False


def random_text(rng, most=30):
    return "".join(rng.choices(FRAGMENTS, k=rng.randrange(most)))


def random_model(rng, units):
    """Tokens in any order, some of them unreachable, and merges in nearly the order of learning."""
    tokens, merges = list(units), []
    for _ in range(120):
        left, right = (rng.choice(tokens if rng.random() < 0.4 else units) for _ in "lr")
        tokens += [left + right] * (left + right not in tokens)
        if rng.random() < 0.9:
            merges.insert(len(merges) if rng.random() < 0.8 else 0, (left, right))
    rng.shuffle(tokens)
    return tokens, merges


class Pair:
    """One random tokenizer, as our encoder and as the library's."""

    def __init__(self, seed, sentencepiece):
        self.rng = rng = random.Random(seed)
        self.form = rng.choice([None, "NFC", "NFKC"])
        self.normalizers = [{"type": self.form}] if self.form else []
        self.options, self.model = {}, {"type": "BPE"}
        self.pattern = GPT2
        merges = self._sentencepiece() if sentencepiece else self._byte_level()
        ids = {name: id for id, name in enumerate(self.names)}
        self.model["vocab"] = dict(ids)
        self.model["merges"] = [[self.name(left), self.name(right)] for left, right in merges]
        listed = [(ids[left], ids[right]) for left, right in self.model["merges"]]

        texts = [*SPECIALS, *rng.sample(ADDED, rng.choice([0, 1, 4]))]
        if "▁▁" in texts and "  " in texts:
            texts.remove("▁▁")  # they can be the same once normalised
        self.added = [self._added(text, ids.setdefault(text, len(ids))) for text in texts]
        self.ours = encoder_of(
            self.tokens,
            _core.Splitter(self.pattern, self.form and self.form.lower()),
            specials={each.text: each.id for each in self.added if each.text in SPECIALS},
            listed=listed,
            added=self.added,
            **self.options,
        )
        self.theirs = self._library()

    def _added(self, text, id):
        # The library panics where two tokens swallow the same whitespace.
        strips = [self.rng.random() < 0.3 and not text.isspace() and "▁" not in text for _ in "lr"]
        return Added(text, id, *strips, self.rng.random() < 0.3, self.rng.random() < 0.5)

    def _byte_level(self):
        rng = self.rng
        self.name = lambda token: token.decode("latin-1").translate(GPT2_CHARACTERS)
        used = sorted({BYTES[byte] for byte in "".join(FRAGMENTS).encode()})
        missing = rng.sample(used, rng.choice([0, 0, 2]))
        self.tokens, merges = random_model(rng, [byte for byte in used if byte not in missing])
        self.tokens += [byte for byte in BYTES if byte not in used]
        self.names = [self.name(token) for token in self.tokens]
        prefix, whole_words = rng.random() < 0.5, rng.random() < 0.5
        self.pre_tokenizer = {
            "type": "ByteLevel",
            "add_prefix_space": prefix,
            "trim_offsets": False,
        }
        self.model["ignore_merges"] = whole_words
        self.options = {
            "prefix_space": "missing" if prefix else "never",
            "whole_words": whole_words,
        }
        if missing:
            self._fallback(rng.choice(["each", "fused"]))
        return merges

    def _sentencepiece(self):
        rng = self.rng
        self.name = lambda token: token.decode().replace(" ", "▁")
        self.tokens, merges = random_model(rng, [each.encode() for each in "ab <>x.é"])
        self.names = [self.name(token) for token in self.tokens]
        self.options = {"alphabet": "chars", "whole_words": False, "steps": ()}
        self._fallback(rng.choice(["bytes", "bytes", "each", "fused"]))
        prefix = rng.choice(["never", "missing", "first", "always"])
        if prefix == "always" or (prefix == "never" and rng.random() < 0.5):
            self.normalizers += [{"type": "Prepend", "prepend": "▁"}] * (prefix == "always")
            self.normalizers += [{"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
            self.pre_tokenizer = None
            self.options |= {"metaspace": "normalizer", "prefix_space": prefix}
            return merges
        split = rng.random() < 0.2
        self.pattern = " ?[^ ]+| " if split else GPT2
        self.pre_tokenizer = {
            "type": "Metaspace",
            "replacement": "▁",
            "prepend_scheme": prefix.replace("missing", "always"),
            "split": split,
        }
        self.options |= {"metaspace": "pre_tokenizer", "prefix_space": prefix}
        self.options["steps"] = None if split else ()
        return merges

    def _fallback(self, kind):
        first = len(self.tokens)
        if kind == "bytes":
            self.tokens += BYTES
            self.names += [f"<0x{byte:02X}>" for byte in range(256)]
            self.model["byte_fallback"] = True
            self.options["fallback"] = Fallback(tuple(range(first, first + 256)))
        else:
            self.tokens.append(b"[unk]")
            self.names.append("[unk]")
            self.model |= {"unk_token": "[unk]", "fuse_unk": kind == "fused"}
            self.options["fallback"] = Fallback((), first, kind == "fused")

    def _library(self):
        added = [
            asdict(each) | {"content": each.text, "special": each.text in SPECIALS}
            for each in self.added
        ]
        file = {
            "added_tokens": added,
            "normalizer": {"type": "Sequence", "normalizers": self.normalizers},
            "pre_tokenizer": self.pre_tokenizer,
            "model": self.model,
        }
        library = tokenizers.Tokenizer.from_str(json.dumps(file))
        library.encode_special_tokens = True
        return library


@pytest.fixture(scope="module", params=[False, True], ids=["byte-level", "sentencepiece"])
def pairs(request):
    return [Pair(seed, request.param) for seed in SEEDS]


def test_ids_equal_the_librarys(pairs):
    for seed, pair in enumerate(pairs):
        for text in (random_text(pair.rng, most) for most in [*[30] * 30, 600]):
            assert pair.ours.encode(text) == pair.theirs.encode(text).ids, (seed, text)


def test_allowed_specials_equal_the_librarys(pairs):
    for seed, pair in enumerate(pairs):
        ours, theirs = pair.ours.allow(SPECIALS), pair._library()
        theirs.encode_special_tokens = False
        for text in (random_text(pair.rng) for _ in range(20)):
            assert ours.encode(text) == theirs.encode(text).ids, (seed, text)


def ids_in_parts(encoder, batches):
    corpus = _core.CorpusEncoder(encoder)
    return array(
        "I", b"".join(corpus.encode_documents(each, 4, _core.Stop())[0] for each in batches)
    ).tolist()


def test_a_document_may_be_cut_wherever_the_splitter_says(pairs):
    cuts = 0
    for seed, pair in enumerate(pairs):
        text = random_text(pair.rng, 800)
        data, splitter, whole = text.encode(), pair.ours.splitter, pair.ours.encode(text)
        for start in range(0, len(data), 23):
            if (offset := splitter.safe_cut(data[start:])) is not None:
                at, cuts = start + offset, cuts + 1
                head = _core.Batch.from_text(data[:at], b"", "fail", unfinished=True)
                tail = _core.Batch.from_text(data[at:], b"", "fail", continues=True)
                assert ids_in_parts(pair.ours, [head, tail]) == whole, (seed, at)
    assert cuts > 1000


def test_batches_of_any_size_give_the_same_ids(pairs):
    parts = 0
    for seed, pair in enumerate(pairs):
        if pair.pattern != GPT2:
            continue  # a user's regex is cut at whitespace, by guess
        texts = [random_text(pair.rng, 200) for _ in range(3)]
        batches, rest, size = [], _core.Batch.from_strings(texts), 1
        while len(rest):
            head, rest = rest.split_at(size, pair.ours.splitter)
            batches.append(head)
            size = 1 if len(head) else size + 1
        parts += sum(batch.continues for batch in batches)
        whole = [id for text in texts for id in pair.ours.encode(text)]
        assert ids_in_parts(pair.ours, batches) == whole, seed
    assert parts > 1000


def test_offsets_cover_the_text_that_each_token_spells(pairs):
    for seed, pair in enumerate(pairs):
        encoder, added = pair.ours.allow(SPECIALS), {each.id: each for each in pair.added}
        for text in (random_text(pair.rng) for _ in range(20)):
            ids, offsets = encoder.encode_with_offsets(text)
            assert ids == encoder.encode(text)
            for id, (start, end) in zip(ids, offsets, strict=True):
                assert 0 <= start <= end <= len(text), (seed, text)
                source = text[start:end]
                source = unicodedata.normalize(pair.form, source) if pair.form else source
                if id in added or id == pair.options.get("fallback", Fallback()).unknown_id:
                    continue
                rest = iter(b" " + source.encode() + source.replace("▁", " ").encode())
                assert all(byte in rest for byte in encoder.decode([id])), (seed, text, id)


def test_offsets_equal_the_librarys_where_nothing_is_added_or_lost(pairs):
    compared = 0
    for seed, pair in enumerate(pairs):
        if pair.options["prefix_space"] != "never" or not set(BYTES) <= set(pair.tokens):
            continue
        for text in (unicodedata.normalize("NFKC", random_text(pair.rng)) for _ in range(30)):
            theirs, compared = pair.theirs.encode(text), compared + 1
            assert pair.ours.encode_with_offsets(text) == (theirs.ids, theirs.offsets), (seed, text)
    assert compared > 100


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("ae\u0301b", ["", "a", "e\u0301", "e\u0301", "b"]),
        ("ﬁ <x> ▁a", ["", "ﬁ", "ﬁ", " ", "<x> ", "▁", "a"]),
        ("a\ud83d\ude00b", ["", "a", *["\ud83d\ude00"] * 4, "b"]),
        ("\ud83db", ["", *["\ud83d"] * 3, "b"]),
    ],
    ids=ascii,
)
def test_offsets_are_in_the_text_as_it_was_given(text, spans):
    encoder = encoder_of(
        BYTES,
        _core.Splitter(GPT2, "nfkc"),
        added=[Added("<x>", 256, rstrip=True, normalized=True)],
        prefix_space="first",
        metaspace="pre_tokenizer",
    )
    assert [text[start:end] for start, end in encoder.encode_with_offsets(text)[1]] == spans


def test_an_error_is_placed_in_the_document_as_it_was_given():
    encoder = encoder_of(
        [b" ", b"a", "é".encode()],
        _core.Splitter(GPT2, "nfc"),
        alphabet="chars",
        added=[Added("<x>", 3)],
        prefix_space="always",
    )
    with pytest.raises(_core.TextError, match="'z'") as caught:
        encoder.encode("a<x>e\u0301 az")
    assert caught.value.offset == len("a<x>e\u0301 a".encode())


def test_a_token_that_strips_leftwards_is_lost_in_the_whitespace_of_the_one_before():
    added = [Added("<x>", 256, rstrip=True), Added("\n\n", 257, lstrip=True)]
    encoder = encoder_of(BYTES, _core.Splitter(GPT2), added=added)
    assert encoder.encode("<x>\n\na \n\n") == [256, 97, 257]


def test_which_lists_of_merges_agree_with_the_ids():
    encoder = encoder_of([b"a", b"b", b"ab", b"aba", b"ba", b"bbb"], _core.Splitter(GPT2))
    needed = [(0, 1), (2, 0), (1, 0)]
    assert list(encoder.merges().values()) == needed
    assert encoder.unreachable() == [5]

    def merges_as(listed):
        return encoder.merges_as(_core.TokenTable(listed=listed))

    assert merges_as(needed)
    assert merges_as([(0, 4), *needed, (9, 9)])  # the others are never met
    assert not merges_as(needed[:2])
    assert not merges_as(needed[::-1])
    assert not merges_as([*needed, (0, 1)])  # the last one counts


def test_only_the_allowed_specials_are_taken():
    specials = {"<x>": 256, "<x><x>": 257, "<alias>": 256}
    encoder = encoder_of(BYTES, _core.Splitter(GPT2), specials=specials)
    assert encoder.allow(list(specials)).encode("<x><x><alias>a") == [257, 256, 97]
    assert encoder.allow(["<x>"]).encode("<x><x>") == [256, 256]
    assert encoder.encode("<x>") == list(b"<x>")
    assert encoder.decode([256]) == b"<x>"
    with pytest.raises(ValueError, match='no special token "<y>"'):
        encoder.allow(["<y>"])


def test_an_empty_token_is_not_a_gap():
    encoder = encoder_of([b"a", b"", None, b""], _core.Splitter(GPT2))
    assert encoder.decode([0, 1, 3]) == b"a"
    with pytest.raises(KeyError):
        encoder.decode([2])


@pytest.mark.parametrize(
    ("tokens", "options", "cause"),
    [
        ([b"a", b"a"], {}, "ids 0 and 1 are the same token"),
        ([b"a"], {"specials": {"<s>": 0}}, "two tokens have the id 0"),
        ([b"a"], {"added": [Added("<x>", _core.MAX_VOCAB_SIZE)]}, "is too high"),
        ([b"a"], {"fallback": Fallback((0,))}, "not the byte 0x00"),
        ([b"a"], {"fallback": Fallback(unknown_id=5)}, "unknown token's id"),
        (
            [b"\0", b"a"],
            {"fallback": Fallback((0,)), "listed": [(1, 0)]},
            "merge 0 joins a fallback",
        ),
        ([b"a"], {"metaspace": "normalizer"}, "lone ▁"),
        ([b"abc"], {"steps": ()}, "cannot look up whole words"),
        ([b"a"], {"prefix_space": "sometimes"}, "prefix_space cannot be"),
    ],
)
def test_stages_that_make_no_sense_are_refused(tokens, options, cause):
    with pytest.raises(ValueError, match=cause):
        encoder_of(tokens, _core.Splitter(GPT2), **options)


def test_extension_counts_between_added_tokens_and_never_merges_fallback_bytes():
    base = encoder_of(
        [*BYTES, b" ", b"a", b"b"],
        _core.Splitter(GPT2),
        alphabet="chars",
        listed=[],
        added=[Added("<x>", 259)],
        prefix_space="always",
        metaspace="normalizer",
        steps=(),
        fallback=Fallback(tuple(range(256))),
    )
    counter, trainer = _core.Counter(base.splitter), _core.Trainer()
    counter.add(_core.Batch.from_strings(["a한한b<x>a▁a"]), _core.Stop())
    assert counter.words() == [(b" a", 2), (" a한한b".encode(), 1)]
    trainer.train([(counter, 1)], 10, _core.Stop(), base=base, first_id=260)
    assert trainer.merges() == [(256, 257, 3)]
    assert base.encode_word("a한".encode()) == [257, *"한".encode()]


def test_skipping_a_byte_without_a_token_lets_its_neighbours_merge():
    encoder = encoder_of([b"a", b"c", b"ac"], _core.Splitter(GPT2))
    corpus = _core.CorpusEncoder(encoder, skip_unknown=True)
    batch = _core.Batch.from_strings(["abc"] * 2)
    assert corpus.encode_documents(batch, 2, _core.Stop())[:2] == (b"\2\0" * 2, 2)


def test_each_documents_length_counts_its_delimiter():
    encoder = encoder_of(BYTES, _core.Splitter(GPT2), specials={"<s>": 256})
    corpus = _core.CorpusEncoder(encoder, delimiter=256, position="after")
    batch = _core.Batch.from_text(b"ab||c", b"|", "fail", unfinished=True)
    ids, _, lengths = corpus.encode_documents(batch, 2, _core.Stop())
    assert array("H", ids).tolist() == [97, 98, 256, 256, 99]
    assert array("Q", lengths).tolist() == [3, 1, 1]


def test_ids_as_a_buffer():
    encoder = encoder_of(BYTES, _core.Splitter(GPT2))
    assert array("I", encoder.encode_to_buffer("aé")).tolist() == encoder.encode("aé")


def test_each_word_has_the_offsets_of_its_own_fused_unknown_token():
    fallback = Fallback(unknown_id=0, fuse_unknown=True)
    encoder = encoder_of([b"<unk>", b"a"], _core.Splitter(GPT2), fallback=fallback)
    assert encoder.encode_with_offsets("12..a") == ([0, 0, 1], [(0, 2), (2, 4), (4, 5)])
