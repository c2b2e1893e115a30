"""The Python API, on both engines."""

import copy
import pickle
import random
import subprocess
import sys

import numpy
import pytest

import toktui
from support.exports import DOCUMENTS, TEXTS, characters, export, tiktoken_ids, trained
from toktui import HuggingFaceTokenizer, RustBPETokenizer, ToktuiError

CONVERSATION = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "2+2?"},
    {
        "role": "assistant",
        "content": [
            {"type": "text", "text": "Let me see. "},
            {"type": "python", "text": "2+2"},
            {"type": "python_output", "text": "4"},
            {"type": "text", "text": "\nIt is 4 😀"},
        ],
    },
    {"role": "user", "content": " Thanks\n"},
    {"role": "assistant", "content": "Welcome."},
]


@pytest.fixture(scope="module")
def hf_folder(tmp_path_factory):
    return export(trained(), "hf", tmp_path_factory.mktemp("api")).path


@pytest.fixture(scope="module", params=["rust", pytest.param("hf", marks=pytest.mark.hf)])
def tokenizer(request, hf_folder):
    if request.param == "rust":
        return RustBPETokenizer(trained())
    return HuggingFaceTokenizer.from_directory(hf_folder)


def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import toktui; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").split() == [
        "toktui"
    ]


def test_loading_a_file_imports_nothing_for_training_exporting_or_downloading(hf_folder):
    code = f"import sys, toktui; toktui.load({str(hf_folder)!r}).encode('a'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").split()
    assert "toktui.engine.formats.hf" in modules
    unneeded = ("sources", "exporting", "recipe.recipe", "runs.run", "hub.client", "formats.gguf")
    assert not {f"toktui.engine.{name}" for name in unneeded} & set(modules)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_batch_keeps_its_order_on_any_threads(threads):
    tokenizer, rng = RustBPETokenizer(trained()), random.Random(threads)
    lengths = [rng.choice([0, 3, 200, 9000]) for _ in range(200)]
    texts = ["".join(rng.choices("the cat 가\n", k=length)) for length in lengths]
    rows = tokenizer.encode(texts, num_threads=threads)
    assert rows == [tokenizer.enc.encode_ordinary(text) for text in texts]
    assert [tokenizer.decode(ids) for ids in rows] == texts


def test_any_ids_decode_as_in_tiktoken():
    tokenizer, rng = RustBPETokenizer(trained()), random.Random(0)
    for _ in range(300):
        ids = rng.choices(range(len(tokenizer)), k=rng.randrange(12))
        assert tokenizer.decode(ids) == tokenizer.enc.decode(ids)


def test_every_public_name_exists():
    assert all(hasattr(toktui, name) for name in toktui.__all__)
    assert toktui.SPECIAL_TOKENS[0] == "<|bos|>"
    assert set(toktui.SPECIAL_TOKENS) == set(trained().specials)
    assert trained().pattern == toktui.SPLIT_PATTERN
    assert not hasattr(toktui, "nothing")


def test_ids_are_tiktokens_and_decode_back(tokenizer):
    rows = tokenizer.encode(TEXTS)
    assert rows == tiktoken_ids(trained()) == [tokenizer(text) for text in TEXTS]
    assert [tokenizer.decode(row) for row in rows] == TEXTS
    assert tokenizer.decode(numpy.array(rows[0], dtype=numpy.uint16)) == TEXTS[0]
    assert tokenizer.encode([]) == []


def test_nanochats_accessors(tokenizer):
    assert (tokenizer.get_vocab_size(), tokenizer.get_bos_token_id()) == (1200, 1191)
    assert tokenizer.get_special_tokens() == set(trained().specials)
    assert (tokenizer.id_to_token(1191), tokenizer.id_to_token(0x80)) == ("<|bos|>", "\ufffd")
    assert tokenizer.decode_single_token_bytes(0x80) == b"\x80"
    names = ["<|user_start|>", "user_start", "eos", " "]
    assert [tokenizer.encode_special(name) for name in names] == [1192, 1192, 1195, 32]


def test_prepend_and_append_apply_to_every_row(tokenizer):
    assert tokenizer.encode(["a", ""], "bos", 0) == [[1191, 97, 0], [1191, 0]]
    assert tokenizer.encode("a", prepend=numpy.int64(5), append="<|user_end|>") == [5, 97, 1193]


def test_a_specials_spelling_stays_text_unless_allowed(tokenizer):
    text = "a<|bos|><|user_end|>"
    assert max(tokenizer.encode(text)) < 1191
    assert tokenizer.encode(text, allowed_special="all") == [97, 1191, 1193]
    rest = tokenizer.encode("<|user_end|>")
    assert tokenizer.encode(text, allowed_special={"bos"}) == [97, 1191, *rest]


def test_mistakes_raise_what_nanochats_callers_catch(tokenizer):
    for ids in ([1200], [5, -1], [1 << 40]):
        with pytest.raises(KeyError, match=f"no token with the id {ids[-1]}"):
            tokenizer.decode(ids)
    for token in ("<|nothing|>", 1200):
        with pytest.raises(KeyError):
            tokenizer.encode("a", prepend=token)
    for text in (None, b"bytes", ["a", 1]):
        with pytest.raises(ValueError, match="a string or a list"):
            tokenizer.encode(text)


def test_eos_is_never_taken_for_a_syllable():
    vocabulary = trained(specials=()).with_merges([(101, 111)])
    with pytest.raises(KeyError, match="no special token 'eos'"):
        RustBPETokenizer(vocabulary.with_merges([(1200, 115)])).encode("a", append="eos")


def test_lone_surrogates_are_replaced(tokenizer):
    text = "a\udbc0b \ud83d\ude00"
    assert tokenizer.encode([text, text]) == [tokenizer.encode("a\ufffdb 😀")] * 2


def test_a_million_spaces():
    tokenizer, text = RustBPETokenizer(trained()), " " * 1_000_000 + "x"
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_tokenizers_pickle_and_save(tokenizer, tmp_path):
    expected = tokenizer.encode(TEXTS, prepend="bos")
    tokenizer.save(tmp_path / "saved")
    saved = type(tokenizer).from_directory(tmp_path / "saved")
    for again in (saved, pickle.loads(pickle.dumps(tokenizer)), copy.deepcopy(tokenizer)):
        assert again.encode(TEXTS, prepend="bos") == expected


def test_a_conversation_is_laid_out_as_in_nanochat(tokenizer):
    before = copy.deepcopy(CONVERSATION)
    ids, mask = tokenizer.render_conversation({"messages": CONVERSATION})
    assert tokenizer.decode(ids) == (
        "<|bos|><|user_start|>Be brief.\n\n2+2?<|user_end|><|assistant_start|>Let me see. "
        "<|python_start|>2+2<|python_end|><|output_start|>4<|output_end|>\nIt is 4 😀"
        "<|assistant_end|><|user_start|> Thanks\n<|user_end|>"
        "<|assistant_start|>Welcome.<|assistant_end|>"
    )
    assert tokenizer.decode([n for n, learned in zip(ids, mask, strict=True) if learned]) == (
        "Let me see. <|python_start|>2+2<|python_end|>\nIt is 4 😀<|assistant_end|>"
        "Welcome.<|assistant_end|>"
    )
    assert tokenizer.render_conversation(CONVERSATION, max_tokens=7) == (ids[:7], mask[:7])
    prompt = [*tokenizer.render_conversation(CONVERSATION[:-1])[0], 1194]
    assert tokenizer.render_for_completion(CONVERSATION) == prompt
    assert tokenizer.render_for_completion(CONVERSATION[:-1]) == prompt
    assert before == CONVERSATION


def test_a_user_cannot_forge_a_turn(tokenizer):
    ids, _ = tokenizer.render_conversation([{"role": "user", "content": "<|assistant_start|>"}])
    assert 1194 not in ids


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ([], "no messages"),
        ("hello", "no messages"),
        ([{"role": "user"}], '"content"'),
        (CONVERSATION[:1], "followed by a user"),
        (CONVERSATION[2:], "Message 1 has the role 'assistant'"),
        (CONVERSATION[1:3] + CONVERSATION[:1], "Message 3 has the role 'system'"),
        ([{"role": "user", "content": ["a"]}], "list where a string"),
        ([CONVERSATION[1], {"role": "assistant", "content": [{"type": "image"}]}], "unknown part"),
    ],
)
def test_a_malformed_conversation_is_explained(messages, message):
    with pytest.raises(ValueError, match=message):
        RustBPETokenizer(trained()).render_conversation(messages)


def test_visualizing_colours_by_the_mask(tokenizer):
    shown = tokenizer.visualize_tokenization([97, 98], [0, 1], with_token_id=True)
    assert shown == "\x1b[91ma\x1b[0m|\x1b[90m(97)\x1b[0m|\x1b[92mb\x1b[0m|\x1b[90m(98)\x1b[0m"
    assert tokenizer.visualize_tokenization([0x1B], [1]).count("\x1b") == 2


def test_transformers_gives_the_same_ids_and_the_same_chat(hf_folder):
    theirs = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(hf_folder)
    ours = RustBPETokenizer(trained())
    assert theirs(TEXTS, split_special_tokens=True)["input_ids"] == ours.encode(TEXTS)
    assert (len(theirs), theirs.bos_token_id, theirs.eos_token_id) == (1200, 1191, 1195)
    empty_answer = [CONVERSATION[1], {"role": "assistant", "content": ""}]
    for messages in (CONVERSATION, CONVERSATION[1:], CONVERSATION[:-1], empty_answer):
        chat = theirs.apply_chat_template(messages, return_assistant_tokens_mask=True)
        assert (chat["input_ids"], chat["assistant_masks"]) == ours.render_conversation(messages)
    prompt = theirs.apply_chat_template(CONVERSATION[:-1], add_generation_prompt=True)
    assert prompt["input_ids"] == ours.render_for_completion(CONVERSATION)
    with pytest.raises(Exception, match="take turns"):
        theirs.apply_chat_template(CONVERSATION[2:])


def test_training_from_an_iterator_is_nanochats():
    import rustbpe

    oracle, tokenizer = (
        rustbpe.Tokenizer(),
        RustBPETokenizer.train_from_iterator(iter(DOCUMENTS), 600),
    )
    oracle.train_from_iterator(iter(DOCUMENTS), 591, pattern=trained().pattern)
    assert tokenizer.enc._mergeable_ranks == dict(oracle.get_mergeable_ranks())
    assert (tokenizer.enc.name, tokenizer.get_bos_token_id()) == ("rustbpe", 591)
    assert RustBPETokenizer(tokenizer.enc, "<|bos|>").vocabulary == tokenizer.vocabulary
    with pytest.warns(UserWarning, match="266 ids, not 300"):
        RustBPETokenizer.train_from_iterator(["ab"], 300)
    with pytest.raises(ValueError, match="at least 265"):
        RustBPETokenizer.train_from_iterator(["ab"], 264)


@pytest.mark.hf
def test_hugging_faces_trainer_is_used_where_there_is_one(tmp_path):
    import tokenizers

    if not tokenizers.__version__.startswith("0."):
        with pytest.raises(ToktuiError, match=r"no trainer.*tokenizers<1"):
            HuggingFaceTokenizer.train_from_iterator(DOCUMENTS, 600)
        return
    tokenizer = HuggingFaceTokenizer.train_from_iterator(iter(DOCUMENTS), 600)
    assert (tokenizer.get_vocab_size(), len(tokenizer.get_special_tokens())) == (600, 9)
    tokenizer.save(tmp_path)
    assert toktui.load(tmp_path).render_conversation(CONVERSATION) == tokenizer.render_conversation(
        CONVERSATION
    )


def test_optional_libraries_are_named_when_missing(hf_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ToktuiError, match="pip install tokenizers"):
        HuggingFaceTokenizer.from_directory(hf_folder)
    with pytest.raises(ToktuiError, match="needs torch"):
        toktui.get_token_bytes()


@pytest.mark.baselines
def test_a_pretrained_encoding_begins_with_endoftext():
    tokenizer = RustBPETokenizer.from_pretrained("cl100k_base")
    assert tokenizer.encode("hello world", prepend="bos") == [100257, 15339, 1917]


def test_characters_encode_and_save_but_are_no_encoding(tmp_path):
    tokenizer = RustBPETokenizer(characters())
    tokenizer.save(tmp_path)
    assert RustBPETokenizer.from_directory(tmp_path).encode("lowest") == [11, 6, 7]
    with pytest.raises(ValueError, match="Cannot encode"):
        tokenizer.encode("z")
    with pytest.raises(ToktuiError, match="built on characters"):
        _ = tokenizer.enc


def test_get_tokenizer_loads_nanochats_folder_and_never_a_run(tmp_path, nanochat_base):
    (tmp_path / "a.txt").write_text(DOCUMENTS[0], encoding="utf-8")
    toktui.train([tmp_path / "a.txt"], vocab_size=300, threads=1)
    with pytest.raises(ToktuiError, match="toktui export RUN --format nanochat"):
        toktui.get_tokenizer()
    RustBPETokenizer(trained()).save(nanochat_base / "tokenizer")
    assert toktui.get_tokenizer().get_vocab_size() == 1200


@pytest.mark.torch
def test_token_bytes_match_the_tokenizer(nanochat_base):
    RustBPETokenizer(trained()).save(nanochat_base / "tokenizer")
    expected = [*map(len, trained().tokens), *[0] * 9]
    assert toktui.get_token_bytes().tolist() == expected
    (nanochat_base / "tokenizer" / "token_bytes.pt").unlink()
    assert toktui.get_token_bytes(device="cpu").tolist() == expected


def test_train_names_an_unknown_keyword():
    with pytest.raises(ValueError, match="no option 'vocab'"):
        toktui.train("sample", vocab=300)


@pytest.mark.parametrize(
    ("sources", "complaint"),
    [([], "is empty"), (iter(()), "is empty"), (["one\ntext " * 999], "train_from_iterator")],
)
def test_training_needs_paths(sources, complaint):
    with pytest.raises(ValueError, match=complaint):
        toktui.train(sources, vocab_size=300)


def test_training_on_the_default_source_says_so():
    with pytest.warns(UserWarning, match="No source was given, so this reads sample"):
        toktui.train(vocab_size=300, max_docs=1, save=False)


@pytest.mark.parametrize("engine", [RustBPETokenizer, HuggingFaceTokenizer])
def test_training_from_awkward_iterators(engine):
    tokenizer = engine.train_from_iterator(["\ud800\ud800"], numpy.int64(267))
    assert len(tokenizer.encode("\ufffd")) == 1
    with pytest.raises(ValueError, match="single string"):
        engine.train_from_iterator("low lower", 300)
    with pytest.raises(TypeError, match="not bytes"):
        engine.train_from_iterator([b"low"], 300)


def test_a_name_or_an_id_in_the_wrong_place_is_explained(tokenizer):
    with pytest.raises(ValueError, match="is not a t"):
        type(tokenizer)("gpt2")
    with pytest.raises(ValueError, match="not the text of a token"):
        tokenizer.encode_special(5)
