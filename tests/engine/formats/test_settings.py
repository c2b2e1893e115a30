"""What a model needs beside the ids, and the warnings for the next library."""

import json

import pytest

import toktui
from support.exports import DOCUMENTS, edit_json, export, export_job, trained, with_tokens
from support.published import CONVERSATION
from toktui.engine.base.errors import ToktuiError
from toktui.engine.exporting.request import Export
from toktui.engine.formats import hf
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_vocabulary

SPECIALS = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
TEMPLATE = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}"
START = {"SpecialToken": {"id": "<|im_start|>", "type_id": 0}}
TEXT = {"Sequence": {"id": "A", "type_id": 0}}


def auto(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def write_json(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")


@pytest.fixture
def model(tmp_path):
    """A chat model's folder, whose eos is not the token that its name suggests."""
    folder = export(trained("gpt2", 600, SPECIALS), "hf", tmp_path / "base").path
    ids = {"<|im_start|>": {"id": "<|im_start|>", "ids": [598], "tokens": ["<|im_start|>"]}}
    processor = {"type": "TemplateProcessing", "single": [START, TEXT], "pair": [TEXT]}
    processor["special_tokens"] = ids
    edit_json(folder / "tokenizer.json", lambda d: d.update(post_processor=processor))
    roles = {"eos_token": {"__type": "AddedToken", "content": "<|im_end|>"}, "bos_token": None}
    write_json(folder / hf.CONFIG_NAME, {**roles, "pad_token": SPECIALS[0], "model_max_length": 77})
    (folder / "chat_template.jinja").write_text(TEMPLATE, encoding="utf-8")
    return folder


def warnings_of(vocabulary, name, path):
    job = export_job(Loaded(vocabulary, "test"), [Export.to(name, path)])
    job.run()
    return " ".join(notice.text for notice in job.notices if notice.level == "warning")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_extension_keeps_roles_template_and_post_processor(model, tmp_path):
    (corpus := tmp_path / "corpus.txt").write_text(DOCUMENTS[0], encoding="utf-8")
    larger = toktui.train(corpus, extend=model, vocab_size=700)
    before, after = auto(model), auto(larger.export("hf", tmp_path / "larger"))
    assert (after.eos_token, after.pad_token, after.bos_token) == (SPECIALS[2], SPECIALS[0], None)
    assert (len(after), after.model_max_length, after.encode("")) == (700, 77, [598])
    chats = [each.apply_chat_template(CONVERSATION, tokenize=False) for each in (before, after)]
    assert chats[0] == chats[1]
    assert larger.vocabulary.special_id("eos") == after.eos_token_id == 599


def test_the_post_processor_follows_a_token_that_moves(model, tmp_path):
    smaller = auto(export(load_vocabulary(model), "hf", tmp_path, vocab_size=500).path)
    assert (smaller.encode(""), smaller.eos_token_id) == ([498], 499)


def test_an_older_models_files_give_its_roles_and_added_tokens(model):
    write_json(model / hf.CONFIG_NAME, {"tokenizer_class": "PreTrainedTokenizerFast"})
    write_json(model / "special_tokens_map.json", {"eos_token": "<|im_end|>", "pad_token": "[PAD]"})
    write_json(model / "added_tokens.json", {"<tool>": 600})
    ours, theirs = load_vocabulary(model), auto(model)
    assert (ours.special_id("eos"), ours.special_id("pad")) == (599, theirs.pad_token_id)
    assert ours.encoder.encode("a<tool>") == theirs.encode("a<tool>", add_special_tokens=False)


def test_several_templates_all_survive(model, tmp_path):
    (model / "additional_chat_templates").mkdir()
    (model / "additional_chat_templates" / "tool_use.jinja").write_text(
        "{{ tools }}", encoding="utf-8"
    )
    written = export(load_vocabulary(model), "hf", tmp_path).path
    assert auto(written).chat_template == {"default": TEMPLATE, "tool_use": "{{ tools }}"}


def test_a_models_own_code_is_not_named_in_an_export(model, tmp_path):
    remote = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    edit_json(model / hf.CONFIG_NAME, lambda config: config.update(remote))
    assert auto(export(load_vocabulary(model), "hf", tmp_path).path).eos_token_id == 599


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ('{"added_tokens_decoder": {"x": 1}}', "does not map ids to tokens"),
        ('{"chat_template": 3}', "not a template"),
    ],
)
def test_a_damaged_configuration_is_named(content, message, model):
    (model / hf.CONFIG_NAME).write_text(content, encoding="utf-8")
    with pytest.raises(ToktuiError, match=f"{hf.CONFIG_NAME}.*{message}"):
        load_vocabulary(model)


@pytest.mark.parametrize(
    ("lost", "message"), [("eos_token", "None as eos"), ("chat_template", "another chat template")]
)
def test_verification_notices_a_lost_setting(lost, message, model, tmp_path, monkeypatch):
    write = hf.settings.write
    monkeypatch.setattr(hf.settings, "write", lambda *a, **k: {**write(*a, **k), lost: None})
    with pytest.raises(ToktuiError, match=f"not faithful.*{message}"):
        export(load_vocabulary(model), "hf", tmp_path)


def test_verification_notices_a_wrong_decoder(model, tmp_path):
    edit_json(model / "tokenizer.json", lambda d: d.update(decoder={"type": "Fuse"}))
    with pytest.raises(ToktuiError, match="not faithful: tokenizers decodes"):
        export(load_vocabulary(model), "hf", tmp_path)


def test_an_export_has_no_holes(tmp_path):
    vocabulary = with_tokens(b"ab", None, None, b"abc", specials={"<a>": 257, "<z>": 270})
    folder = export(vocabulary, "hf", tmp_path).path
    theirs = auto(folder)
    assert len(theirs) == 271
    theirs.add_tokens(["<next>"])
    assert theirs.convert_tokens_to_ids("<next>") == 271
    assert 258 not in theirs.encode(theirs.convert_ids_to_tokens(258))
    assert load_vocabulary(folder) == vocabulary


def test_a_special_that_begins_another_is_warned_of(tmp_path):
    vocabulary = with_tokens(specials={"<x>": 256, "<x><x>": 257})
    assert "tiktoken may take the shorter" in warnings_of(vocabulary, "pickle", tmp_path / "a")
    assert warnings_of(trained(), "pickle", tmp_path / "b") == ""


def test_an_accented_special_is_warned_of_since_tokenizers_garbles_it(tmp_path):
    vocabulary = with_tokens(specials={"<|réponse|>": 256, "<｜답｜>": 257})
    assert "'<|réponse|>' wrongly" in warnings_of(vocabulary, "hf", tmp_path)
    assert auto(tmp_path).decode([256, 257]) == "<|r\ufffdponse|><｜답｜>"


def test_a_token_too_long_for_tokenizers_is_warned_of(tmp_path):
    doubled = with_tokens().with_merges([(97, 97), *((n, n) for n in range(256, 271))])
    assert "65,536 bytes" in warnings_of(doubled, "hf", tmp_path)
