"""`--token` and `--special` on a model's own tokenizer, as `tokenizers` then runs it."""

import toktui
from support.models import (
    byte_fallback_tokenizer,
    export_model,
    extend,
    write_model,
    write_tokenizer,
)


def load_export(folder):
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def test_a_forced_word_is_one_token_behind_sentencepieces_space(tmp_path):
    write_tokenizer(tmp_path / "base", byte_fallback_tokenizer)
    ours = toktui.load(extend(tmp_path / "base", tmp_path, token="torblat"))
    ours.export("hf", tmp_path / "hf")
    theirs = load_export(tmp_path / "hf").encode(
        "torblat torblat,torblat", add_special_tokens=False
    )
    assert theirs.tokens == ["▁torblat", "▁torblat", ",", "torblat"]
    assert ours.encode("torblat torblat,torblat") == theirs.ids


def test_an_ordinary_added_token_becomes_special_at_its_id(tmp_path):
    run = extend(write_model(tmp_path / "base"), tmp_path, special="<think>")
    ours = toktui.load(run)
    assert (ours.encode_special("<think>"), ours.get_vocab_size()) == (997, 1200)
    assert 997 not in ours.encode("<think>")
    export_model(run, tmp_path / "model")
    assert load_export(tmp_path / "model").get_added_tokens_decoder()[997].special
