"""SentencePiece's `.model`, read and written, against the `sentencepiece` library."""

import io
import json
import random
import sys
from functools import cache

import pytest
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer, sentencepiece_model_pb2

from support.damage import damaged_copies, is_refused
from support.exports import DOCUMENTS, characters, export, trained
from support.published import (
    by_way_of_toktui_json,
    in_a_package,
    in_the_folder,
    on_the_hub,
    texts_for,
)
from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.pieces import Kind
from toktui.engine.runs.loading import load_tokenizer, load_vocabulary

LIKE_LLAMA = {
    "model_type": "bpe",
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "byte_fallback": True,
}
SYMBOLS = "<sep>,▁the▁,==,_"
SPACES = [" " * n + "x" + " " * (40 - n) + "\n" for n in range(41)]
MISTRAL = "mistral_common/data/"


@cache
def model_bytes(**options):
    file, lines = io.BytesIO(), DOCUMENTS[0].splitlines()
    SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=file,
        vocab_size=600,
        num_threads=1,
        minloglevel=2,
        **LIKE_LLAMA | options,
    )
    return file.getvalue()


def saved(folder, **options):
    (folder / "tokenizer.model").write_bytes(model_bytes(**options))
    return folder / "tokenizer.model"


def of_pieces(folder, pieces):
    """A model of (text, score) or (text, score, kind), after the unknown piece and a space."""
    model = sentencepiece_model_pb2.ModelProto()
    for text, score, *kind in [("<unk>", 0, Kind.UNKNOWN), ("▁", 0), *pieces]:
        model.pieces.add(piece=text, score=score, type=kind[0] if kind else Kind.NORMAL)
    model.trainer_spec.model_type = model.trainer_spec.BPE
    model.normalizer_spec.remove_extra_whitespaces = False
    (folder / "pieces.model").write_bytes(model.SerializeToString())
    return folder / "pieces.model"


def assert_same_ids(vocabulary, path, texts=None):
    texts = texts or [*texts_for(vocabulary), *SPACES]
    theirs = SentencePieceProcessor(model_file=str(path))
    assert vocabulary.encoder.encode_batch(texts) == [theirs.encode(text) for text in texts]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byte_fallback": False},
        {"add_dummy_prefix": False, "user_defined_symbols": SYMBOLS},
        {"user_defined_symbols": SYMBOLS, "control_symbols": "<cls>", "pad_id": 3},
        {"split_by_whitespace": False, "allow_whitespace_only_pieces": True},
    ],
    ids=str,
)
def test_a_bpe_model_is_read_stored_and_written_with_the_same_ids(options, tmp_path):
    path = saved(tmp_path, **options)
    vocabulary = by_way_of_toktui_json(load_vocabulary(path), tmp_path)
    assert vocabulary.model.is_bpe
    assert_same_ids(vocabulary, path)
    exported = export(vocabulary, "sentencepiece", tmp_path / "out")
    assert exported.verification.verified
    assert_same_ids(vocabulary, exported.path)
    again = load_vocabulary(exported.path)
    assert (again, again.roles) == (vocabulary, vocabulary.roles)


@pytest.mark.parametrize(
    "path",
    [
        in_the_folder("llama2/tokenizer.model"),
        in_the_folder("mistral03/tokenizer.model"),
        in_a_package(MISTRAL + "tokenizer.model.v1"),
        *(
            in_a_package(f"{MISTRAL}mistral_instruct_tokenizer_{name}")
            for name in (
                "240216.model.v2",
                "240323.model.v3",
                "241114.model.v7",
                "241114.model.v7m1",
            )
        ),
    ],
)
def test_a_real_model_has_the_librarys_ids(path, tmp_path):
    vocabulary = load_vocabulary(path)
    assert_same_ids(vocabulary, path)
    assert vocabulary.roles == {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
    assert_same_ids(vocabulary, export(vocabulary, "sentencepiece", tmp_path).path)


def test_pieces_with_any_scores_give_the_librarys_ids_or_are_refused(tmp_path):
    rng, read = random.Random(0), 0
    for _ in range(300):
        words = {"".join(rng.choices("ab▁c", k=rng.choice((2, 2, 3, 4)))) for _ in range(9)}
        words |= {"▁" * rng.randint(2, 6) for _ in range(3)} | set(rng.choice(("abc", "abc", "ab")))
        kinds = [Kind.NORMAL] * 20 + [Kind.USER_DEFINED, Kind.UNUSED]
        spread = rng.choice((2, 8, 100))
        path = of_pieces(
            tmp_path, [(w, -rng.randrange(spread), rng.choice(kinds)) for w in sorted(words)]
        )
        if not is_refused(path):
            texts = ["".join(rng.choices("aab  c▁?", k=rng.randint(0, 30))) for _ in range(200)]
            assert_same_ids(load_vocabulary(path), path, texts)
            read += 1
    assert read > 50


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"normalization_rule_name": "nmt_nfkc"}, "the normaliser 'nmt_nfkc'"),
        ({"remove_extra_whitespaces": True}, "remove_extra_whitespaces"),
        ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix"),
        ({"model_type": "word"}, "a WORD model"),
    ],
)
def test_what_toktui_cannot_reproduce_is_refused_by_name(options, message, tmp_path):
    with pytest.raises(ToktuiError, match=message):
        load_tokenizer(saved(tmp_path, **options))


def test_the_configuration_beside_it_gives_tokens_roles_and_a_template(tmp_path):
    saved(tmp_path)
    config = {
        "added_tokens_decoder": {"600": {"content": "<|im_end|>", "special": True}},
        "eos_token": "<|im_end|>",
        "add_bos_token": False,
        "chat_template": "{{ messages }}",
    }
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config), encoding="utf-8")
    vocabulary = load_vocabulary(tmp_path)
    assert (vocabulary.special_id("eos"), vocabulary.chat_template) == (600, "{{ messages }}")
    assert vocabulary.config.components == {}
    config["added_tokens_decoder"]["5"] = {"content": "<other>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config), encoding="utf-8")
    with pytest.raises(ToktuiError, match=r"Id 5 is '<0x02>'.*'<other>'"):
        load_vocabulary(tmp_path)


def test_the_hf_export_is_verified_unless_symbols_would_get_spaces(tmp_path):
    assert export(load_vocabulary(saved(tmp_path)), "hf", tmp_path).verification.verified
    with pytest.raises(ToktuiError, match="user-defined symbols, such as '<sep>'"):
        export(load_vocabulary(saved(tmp_path, user_defined_symbols=SYMBOLS)), "hf", tmp_path / "b")


@pytest.mark.parametrize(
    "options", [{}, {"user_defined_symbols": "<sep>,==", "remove_extra_whitespaces": True}]
)
def test_a_unigram_model_has_the_librarys_ids(options, tmp_path):
    path = saved(tmp_path, model_type="unigram", **options)
    vocabulary = by_way_of_toktui_json(load_vocabulary(path), tmp_path)
    assert vocabulary.model.name == "Unigram"
    assert_same_ids(vocabulary, path, [*DOCUMENTS[0].split("\n\n"), "a<sep>b <s> ", " é😀 "])
    text, prompts = "the é😀 value", vocabulary.encoder.allow(["</s>"])
    ids, offsets = prompts.encode_with_offsets(f"{text}</s>")
    assert (ids, offsets[-1]) == ([*vocabulary.encoder.encode(text), 2], (12, 16))
    assert vocabulary.encoder.decode(ids).decode() == f"{text}</s>"


@pytest.mark.parametrize(
    "spec", [in_the_folder("xlnet"), on_the_hub("google-t5/t5-small/spiece.model")]
)
def test_a_real_unigram_model_has_the_librarys_ids(spec):
    loaded = load_tokenizer(spec)
    assert_same_ids(loaded.vocabulary, loaded.files[0])


@pytest.mark.parametrize("folder", [in_the_folder("xlnet")])
def test_a_unigram_model_is_exported_for_hugging_face(folder, tmp_path):
    assert export(load_vocabulary(folder), "hf", tmp_path).verification.verified


@pytest.mark.parametrize(
    "base",
    [None, *map(in_the_folder, ["llama2", "llama2/tokenizer.model", "mistral03/tokenizer.model"])],
)
def test_an_extended_a_pruned_and_a_newly_trained_model_are_written(base, tmp_path, cli):
    base = base or saved(tmp_path, user_defined_symbols="<sep>")
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("\n".join(DOCUMENTS) + "кошка ǂǂ ሰላም\n" * 50, encoding="utf-8")
    size = load_vocabulary(base).size
    cli("train", corpus, "--extend", base, "--add", 60, "--name", "more", "--headless")
    cli("prune", "more", corpus, "--vocab-size", size - 50, "--name", "fewer")
    cli("train", corpus, "--like", base, "--vocab-size", 1500, "--name", "new", "--headless")
    for name in ("more", "fewer", "new"):
        vocabulary = load_vocabulary(name)
        exported = export(vocabulary, "sentencepiece", tmp_path / name)
        assert exported.verification.verified
        assert_same_ids(vocabulary, exported.path, [corpus.read_text(encoding="utf-8")])


@pytest.mark.parametrize("folder", [in_the_folder("mistral03"), in_the_folder("phi3")])
def test_a_tokenizer_json_that_treats_spaces_otherwise_is_refused(folder, tmp_path):
    with pytest.raises(ToktuiError, match=r"start from the model's tokenizer\.model"):
        export(load_vocabulary(folder), "sentencepiece", tmp_path)


def test_tokenizers_of_other_styles_are_refused(tmp_path):
    with pytest.raises(ToktuiError, match=r"no \.model can equal a byte-level tokenizer"):
        export(trained(), "sentencepiece", tmp_path)
    with pytest.raises(ToktuiError, match="mark spaces with ▁"):
        export(characters(), "sentencepiece", tmp_path)


@pytest.mark.parametrize(
    "options", [{}, {"model_type": "unigram", "normalization_rule_name": "nmt_nfkc"}], ids=str
)
def test_a_damaged_model_is_refused_or_works(options, tmp_path):
    content, path = model_bytes(**options), tmp_path / "damaged.model"
    for end in random.Random(0).sample(range(len(content)), 100):
        path.write_bytes(content[:end])
        assert is_refused(path)
    outcomes = set()
    for copy in damaged_copies(content, 60 if options else 300):
        path.write_bytes(copy)
        outcomes.add(is_refused(path))
    assert outcomes == {True, False}


def test_millions_of_pieces_are_refused_unparsed(tmp_path):
    (tmp_path / "huge.model").write_bytes(model_bytes() + b"\n\0" * 5_000_000)
    with pytest.raises(ToktuiError, match="too large"):
        load_tokenizer(tmp_path / "huge.model")
    (tmp_path / "huge.model").write_bytes(model_bytes() + b"\n\0" * 500_000)
    with pytest.raises(ToktuiError, match="it has empty pieces"):
        load_tokenizer(tmp_path / "huge.model")


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    vocabulary = load_vocabulary(saved(tmp_path))
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    for use in (
        lambda: load_tokenizer(tmp_path),
        lambda: export(vocabulary, "sentencepiece", tmp_path / "b"),
    ):
        with pytest.raises(ToktuiError, match="pip install --upgrade sentencepiece protobuf"):
            use()
