"""Hugging Face's files, and GPT-2's. CI runs these in tokenizers 0.2x and 1.x."""

import json
import random

import pytest

from support.exports import (
    PATTERNS,
    TEXTS,
    edit_json,
    export,
    export_job,
    tiktoken_ids,
    tokenizers_ids,
    trained,
    with_tokens,
)
from toktui.engine.base.errors import ToktuiError
from toktui.engine.exporting.request import Export
from toktui.engine.formats import hf
from toktui.engine.formats.hf import processors
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer, load_vocabulary
from toktui.engine.tokenizer.library import Engine
from toktui.engine.tokenizer.patterns import resolve_pattern
from toktui.rustbpe import _core

pytestmark = pytest.mark.hf

CUSTOM_PATTERNS = [
    r"\pL{1,4}+'?|(?:\d\d){1,2}+|[\s\S]",
    r"^\S+|\s+$|[\w$^]+|\W",
    r"\d{1,3}(?=(?:\d{3})*(?!\d))|\xe9+|\D",
]


def hf_file(vocabulary, folder):
    return export(vocabulary, "hf", folder).path / "tokenizer.json"


def assert_faithful(vocabulary, folder):
    path = hf_file(vocabulary, folder)
    ours = vocabulary.encoder.encode_batch(TEXTS)
    assert tokenizers_ids(path) == tiktoken_ids(vocabulary) == ours
    loaded = load_vocabulary(path)
    assert (loaded.tokens, loaded.specials) == (vocabulary.tokens, vocabulary.specials)
    assert loaded.encoder.encode_batch(TEXTS) == ours
    return loaded


@pytest.mark.parametrize("name", PATTERNS)
def test_every_named_pattern_gives_tiktokens_ids(name, tmp_path):
    assert assert_faithful(trained(name), tmp_path) == trained(name)


@pytest.mark.parametrize("name", PATTERNS)
def test_every_superword_pattern_gives_tiktokens_ids(name, tmp_path):
    if (phrases := _core.phrase_pattern(PATTERNS[name])) is None:
        pytest.skip("it has no superword form")
    assert assert_faithful(trained(phrases), tmp_path) == trained(phrases)


@pytest.mark.parametrize("pattern", CUSTOM_PATTERNS)
def test_a_users_regex_is_translated(pattern, tmp_path):
    assert_faithful(trained(pattern), tmp_path)


@pytest.mark.parametrize("syntax", ["(?s)", "(?m:", "[:alpha:]", r"\b"])
def test_regex_syntax_that_differs_is_refused_beforehand(syntax, tmp_path):
    pattern = {"(?m:": "(?m:^.)", "[:alpha:]": "[[:alpha:]]"}.get(syntax, syntax + ".") + r"|[\s\S]"
    with pytest.raises(ToktuiError, match="regex engine") as caught:
        export(with_tokens(pattern=pattern), "hf", tmp_path)
    assert syntax in str(caught.value)


@pytest.mark.parametrize(
    "pattern",
    [r"[\p{L}--a]+", "[a-c~~b]+", r"(?i:\p{Lu})", r"(?i)a|[\p{Ll}]", "(?i:ß)", "(?i:'st)"],
)
def test_set_operators_and_folding_that_differ_are_refused(pattern, tmp_path):
    with pytest.raises(ToktuiError, match="regex engine"):
        export(with_tokens(pattern=pattern + r"|[\s\S]"), "hf", tmp_path)


def test_their_harmless_neighbours_are_not(tmp_path):
    assert_faithful(
        trained(r"--|~~|[\--~]{2}|(?i:[(]a\p{N}|(?-i:\p{Lu}))|\p{Ll}+|[\s\S]"), tmp_path
    )


@pytest.mark.parametrize("name", ["qwen2", "llama3"])
def test_digits_in_twos_are_not_taken_for_llama_3s(name, tmp_path):
    vocabulary = with_tokens(b"12", b"34", b"123", pattern=resolve_pattern(name, "2"))
    assert assert_faithful(vocabulary, tmp_path) == vocabulary


def test_cl100ks_digits_stay_in_threes(tmp_path):
    vocabulary = with_tokens(b"34", b"12", b"123", pattern="gpt4")
    assert tokenizers_ids(hf_file(vocabulary, tmp_path), ["1234"]) == [[258, ord("4")]]


def test_a_token_that_no_merge_makes_is_used_for_a_whole_word(tmp_path):
    path = hf_file(with_tokens(b"xyz"), tmp_path)
    assert tokenizers_ids(path, ["xyz", "xyzw"]) == [[256], list(b"xyzw")]


def test_the_merges_are_tiktokens_whatever_the_ranks(tmp_path):
    rng = random.Random(1)
    texts = ["".join(rng.choices("abc", k=rng.randint(1, 12))) for _ in range(200)]
    for _ in range(25):
        tokens = dict.fromkeys(bytes(rng.choices(b"abc", k=rng.randint(2, 4))) for _ in range(25))
        vocabulary, path = with_tokens(*tokens), tmp_path / "tokenizer.json"
        path.write_text(hf.tokenizer_json(vocabulary), encoding="utf-8")
        assert tokenizers_ids(path, texts) == tiktoken_ids(vocabulary, texts)


def test_specials_keep_their_ids_across_gaps(tmp_path):
    specials = {"<|a|>": 257, "<|two words|>": 300, "<|é|>": 290}
    vocabulary = with_tokens(b"ab", None, b"abc", specials=specials)
    assert assert_faithful(vocabulary, tmp_path) == vocabulary
    assert Engine(hf.tokenizer_json(vocabulary)).specials == specials


def test_a_word_that_spells_a_special_stays_text(tmp_path):
    vocabulary = with_tokens(None, b"PA", specials={"PAD": 256})
    assert tokenizers_ids(hf_file(vocabulary, tmp_path), ["PAD"]) == [[257, ord("D")]]


def test_a_file_saved_again_by_tokenizers_is_read(tmp_path):
    from tokenizers import Tokenizer

    path = str(hf_file(trained("gpt4"), tmp_path))
    Tokenizer.from_file(path).save(path)
    assert load_vocabulary(path) == trained("gpt4")


def test_an_older_chat_template_in_the_folder_is_refused(tmp_path):
    (tmp_path / "chat_template.jinja").touch()
    job = export_job(Loaded(trained(), "test"), [Export.to("hf", tmp_path)])
    with pytest.raises(ToktuiError, match="another chat template"):
        job.run()
    assert "chat_template.jinja overrides the export" in job.notices[0].text


def test_qwens_folder_refuses_another_split_even_without_transformers(tmp_path, monkeypatch):
    monkeypatch.setattr("toktui.engine.exporting.verifying.installed_version", lambda name: None)
    (tmp_path / "config.json").write_text('{"model_type": "qwen2"}', encoding="utf-8")
    with pytest.raises(ToktuiError, match="would load it with the pattern qwen2 and NFC"):
        export_job(Loaded(trained(), "test"), [Export.to("hf", tmp_path)]).run()
    assert not (tmp_path / "tokenizer.json").exists()


def test_a_special_spelled_like_a_token_is_refused(tmp_path):
    with pytest.raises(ToktuiError, match="'the' is also an ordinary token"):
        export(with_tokens(b"th", b"the", specials={"the": 258}), "hf", tmp_path)


@pytest.mark.baselines
@pytest.mark.parametrize("name", ["gpt2", "gpt4"])
def test_openais_tokenizers_convert(name, tmp_path):
    vocabulary = load_vocabulary(name)
    assert tokenizers_ids(hf_file(vocabulary, tmp_path)) == tiktoken_ids(vocabulary)


BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": True,
    "use_regex": True,
}
PREFIXING = {**BYTE_LEVEL, "add_prefix_space": True}


def in_a_row(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def split(regex, behavior="Isolated", invert=False):
    step = {"type": "Split", "pattern": {"Regex": regex}, "behavior": behavior, "invert": invert}
    return in_a_row(step, {**BYTE_LEVEL, "use_regex": False})


@pytest.mark.parametrize(
    "pre_tokenizer",
    [
        BYTE_LEVEL,
        {**BYTE_LEVEL, "use_regex": False},
        in_a_row({"type": "Digits", "individual_digits": True}, BYTE_LEVEL),
        in_a_row({"type": "Digits", "individual_digits": False}, BYTE_LEVEL),
        split(PATTERNS["gpt4"]),  # copied as it is, so that its digits are no longer in threes
        split(r"\S+$|[\s\S]"),
        split(PATTERNS["o200k"], "Removed", invert=True),
        PREFIXING,
        split(r" ?\p{L}+"),
        split(" ", "MergedWithNext"),
        in_a_row({"type": "Punctuation", "behavior": "Contiguous"}, BYTE_LEVEL),
    ],
)
def test_a_foreign_split_is_reproduced(pre_tokenizer, tmp_path):
    from tokenizers import Tokenizer

    path = tmp_path / "tokenizer.json"
    path.write_text(hf.tokenizer_json(trained(r"[\s\S]{1,50}")), encoding="utf-8")
    edit_json(path, lambda document: document.update(pre_tokenizer=pre_tokenizer))
    vocabulary = load_vocabulary(path)
    assert vocabulary.encoder.encode_batch(TEXTS) == tokenizers_ids(path)
    Tokenizer.from_file(str(path)).save(str(path))  # 1.x saves a layout of its own
    assert load_vocabulary(path) == vocabulary


def test_every_split_of_a_token_may_be_listed(tmp_path):
    """transformers converts rank files that way."""

    def list_all(document):
        vocab = document["model"]["vocab"]
        splits = ((text[:cut], text[cut:]) for text in vocab for cut in range(1, len(text)))
        document["model"]["merges"] = [[a, b] for a, b in splits if a in vocab and b in vocab]

    path = edit_json(hf_file(trained(), tmp_path), list_all)
    assert load_vocabulary(path) == trained()
    assert tokenizers_ids(path) == tiktoken_ids(trained())


@pytest.mark.parametrize(
    ("top", "model", "message"),
    [
        ({"normalizer": {"type": "Lowercase"}}, {}, r"a normalizer \(Lowercase\)"),
        ({"pre_tokenizer": {"type": "Metaspace"}}, {}, "Metaspace"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, {}, "Whitespace"),
        ({"pre_tokenizer": in_a_row({"type": "Digits"}, PREFIXING)}, {}, "add_prefix_space"),
        ({"pre_tokenizer": in_a_row({"type": "UnicodeScripts"}, BYTE_LEVEL)}, {}, "UnicodeScripts"),
        ({"pre_tokenizer": split(r"\w+|.")}, {}, r"\\w"),
        ({"pre_tokenizer": split("(")}, {}, "not a valid regex"),
        ({"pre_tokenizer": 3}, {}, "no type"),
        ({"added_tokens": [{"id": 400, "content": "<s>", "special": True}]}, {}, "renumbers"),
        ({"added_tokens": [{"id": 256, "content": "bc", "special": True}]}, {}, "involves"),
        ({}, {"type": "WordPiece"}, "its WordPiece model"),
        ({}, {"dropout": 0.1}, "dropout"),
        ({}, {"end_of_word_suffix": "</w>"}, "CLIP's style"),
        ({}, {"merges": ["b c", "c d"]}, "needs 'cd'"),
        ({}, {"merges": ["b"]}, "merge 1"),
        ({}, {"vocab": {"▁a": 0}, "merges": []}, "not byte-level"),
        ({}, {"vocab": {"a": 0, "b": _core.MAX_VOCAB_SIZE}}, "ids end at"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(top, model, message, tmp_path):
    document = json.loads(hf.tokenizer_json(with_tokens(b"bc", b"ab", b"abc")))
    document = {**document, **top, "model": {**document["model"], **model}}
    (tmp_path / "tokenizer.json").write_text(json.dumps(document), encoding="utf-8")
    with pytest.raises(ToktuiError, match=message):
        load_tokenizer(tmp_path)


def test_a_post_processor_is_noted(tmp_path):
    template = {"post_processor": processors.template("<|bos|>")}
    path = edit_json(hf_file(trained(), tmp_path), lambda document: document.update(template))
    (notice,) = load_tokenizer(path).notices
    assert "TemplateProcessing" in notice.text


def test_an_unfaithful_file_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(hf.stages, "to_oniguruma", lambda pattern: r"\s+|\S+")
    with pytest.raises(ToktuiError, match=r"not faithful: tokenizers .* gives \["):
        export(trained(), "hf", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_gpt2s_files_come_back(tmp_path):
    vocabulary = trained("gpt2", specials=("<|endoftext|>",))
    exported = export(vocabulary, "gpt2", tmp_path)
    assert exported.verification.verified
    for path in (exported.path, *exported.files):
        assert load_tokenizer(path, pattern="gpt2").vocabulary == vocabulary
        with pytest.raises(ToktuiError, match=r"stores no split pattern.*--pattern"):
            load_tokenizer(path)


def test_tiktoken_reads_gpt2s_files(tmp_path, monkeypatch):
    from tiktoken.load import data_gym_to_mergeable_bpe_ranks as read_ranks

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    vocabulary = trained("gpt2", specials=("<|endoftext|>",))
    vocab, merges = map(str, export(vocabulary, "gpt2", tmp_path).files)
    assert read_ranks(merges, vocab, clobber_one_byte_tokens=True) == vocabulary.ranks


def test_merges_cut_short_are_refused(tmp_path):
    _, merges = export(trained("gpt2"), "gpt2", tmp_path).files
    merges.write_bytes(b"\n".join(merges.read_bytes().splitlines()[:-1]))
    with pytest.raises(ToktuiError):
        load_tokenizer(merges)


@pytest.mark.parametrize(
    ("make", "message"),
    [(trained, "assume GPT-2's"), (lambda: with_tokens(b"xyz"), "none makes b'xyz'")],
)
def test_gpt2s_files_cannot_carry_everything(make, message, tmp_path):
    with pytest.raises(ToktuiError, match=message):
        export(make(), "gpt2", tmp_path)
