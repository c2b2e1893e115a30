"""The tokens that an export puts around a text, and the class that transformers gives it."""

import json

import pytest
from tokenizers import Tokenizer

import toktui
from support.exports import DOCUMENTS, edit_json, export, trained
from support.models import byte_fallback_tokenizer, write_tokenizer
from support.published import CONVERSATION, packaged
from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats import hf, native
from toktui.engine.formats.hf import classes, processors
from toktui.engine.runs.loading import load_vocabulary

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BOS, EOS = 598, 599
AS_1X_SAVES_IT = {
    "type": "TemplateProcessing",
    "single": [{"ids": [BOS]}, {"seq": "A"}],
    "pair": [{"ids": [BOS]}, {"seq": "A"}, {"ids": [EOS, BOS], "type_id": 1}, {"seq": "B"}],
}


def auto(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def make_model(folder, processor=None, config=None, model_type=None, pattern="llama3"):
    folder = export(trained(pattern, 600, ("<s>", "</s>")), "hf", folder, verify=False).path
    processor = processors.with_ids(processor, {"<s>": BOS, "</s>": EOS})
    edit_json(folder / hf.TOKENIZER_NAME, lambda d: d.update(post_processor=processor))
    (folder / hf.CONFIG_NAME).unlink()
    for name, content in [(hf.CONFIG_NAME, config), ("config.json", model_type)]:
        if content:
            content = content if content is config else {"model_type": content}
            (folder / name).write_text(json.dumps(content), encoding="utf-8")
    return folder


def config_of(folder):
    return json.loads((folder / hf.CONFIG_NAME).read_bytes())


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus.txt").write_text(DOCUMENTS[0][:9000], encoding="utf-8")
    return tmp_path / "corpus.txt"


def test_bare_ids_from_tokenizers_1x_follow_their_tokens(corpus, tmp_path):
    pruned = toktui.prune(make_model(tmp_path / "base", AS_1X_SAVES_IT), corpus, vocab_size=400)
    theirs = Tokenizer.from_file(str(pruned.export("hf", tmp_path / "out") / hf.TOKENIZER_NAME))
    a = pruned.encode("a")
    assert theirs.encode("a", "a").ids == [398, *a, 399, 398, *a]

    stored = pruned.export("json", tmp_path / "toktui.json")  # as earlier releases wrote it
    edit_json(stored, lambda d: d["config"]["components"].update(post_processor=AS_1X_SAVES_IT))
    assert hf.files(native.read(stored)) == hf.files(pruned.vocabulary)


def test_a_bare_id_of_no_token_is_refused(tmp_path):
    folder = make_model(tmp_path, {**AS_1X_SAVES_IT, "single": [{"ids": [7000]}, {"seq": "A"}]})
    with pytest.raises(ToktuiError, match="names a token that it lacks"):
        load_vocabulary(folder)


ROLES = {"bos_token": "<s>", "eos_token": "</s>"}
ROBERTA = {"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 0]}
ROBERTA |= {"trim_offsets": True, "add_prefix_space": False}


@pytest.mark.parametrize(
    ("processor", "config", "roles", "expected"),
    [
        (processors.template("<s>"), ROLES, {"bos": "<b>"}, "<b> a <b> b"),
        (processors.template("<s>"), None, {"bos": "<b>"}, "<b> a <b> b"),
        (processors.template("<s>"), ROLES, {"eos": "<e>"}, "<s> a <s> b"),
        (processors.template(None, "</s>"), ROLES, {"eos": "<e>"}, "a <e> b <e>"),
        (processors.template("<s>", "<s>"), None, {"eos": "<e>"}, "<s> a <e> <s> b <e>"),
        (
            ROBERTA,
            {"tokenizer_class": "RobertaTokenizer"},
            {"bos": "<b>"},
            "<b> a </s> </s> b </s>",
        ),
    ],
)
def test_a_new_bos_or_eos_takes_the_place_of_the_old(
    processor, config, roles, expected, corpus, tmp_path
):
    base = make_model(tmp_path / "base", processor, config, pattern="gpt2")
    theirs = auto(toktui.train(corpus, extend=base, add=9, **roles).export("hf", tmp_path / "out"))
    assert theirs.convert_ids_to_tokens(theirs("a", "b")["input_ids"]) == expected.split()


def test_nanochats_template_begins_with_the_chosen_bos(corpus, tmp_path):
    ours = toktui.train(corpus, vocab_size=300, bos="<s>")
    folder = ours.export("hf", tmp_path / "out")
    ids = auto(folder).apply_chat_template(CONVERSATION)["input_ids"]
    assert ids[0] == ours.encode_special("<s>")
    assert ids == ours.render_conversation(CONVERSATION)[0]
    assert ids == toktui.load(folder).render_conversation(CONVERSATION)[0]


@pytest.mark.packages
@pytest.mark.parametrize(
    ("path", "ids"),
    [("llama_models/llama3", [128000, 64]), ("mistral_common/data/tekken_240718.json", [1, 1097])],
)
def test_a_published_rank_file_is_exported_with_its_bos(path, ids):
    theirs = Tokenizer.from_str(hf.tokenizer_json(load_vocabulary(packaged(path))))
    assert theirs.encode("a").ids == ids


@pytest.mark.parametrize(
    ("processor", "flags"),
    [(None, (False, False)), (processors.template("<s>"), (True, False)), (ROBERTA, (True, True))],
)
def test_llama_cpps_converter_is_told_what_is_added(processor, flags, tmp_path):
    base = load_vocabulary(make_model(tmp_path / "base", processor, ROLES))
    config = config_of(export(base, "hf", tmp_path, verify=False).path)
    assert (config["add_bos_token"], config["add_eos_token"]) == flags


@pytest.mark.parametrize(
    ("model_type", "named"),
    [
        ("olmo3", "GPT2Tokenizer"),
        ("granite", "GPT2Tokenizer"),
        ("mixtral", "LlamaTokenizer"),
        ("llama", "LlamaTokenizerFast"),
        ("llama", "GPT2Tokenizer"),
        ("qwen2", "LlamaTokenizerFast"),
        ("gpt_neox", None),
    ],
)
def test_an_export_gets_the_class_of_the_original(model_type, named, tmp_path):
    base = make_model(tmp_path / "base", None, {**ROLES, "tokenizer_class": named}, model_type)
    copy = auto(export(load_vocabulary(base), "hf", tmp_path, verify=False).path)
    assert type(copy) is type(auto(base))
    assert copy.encode("In 2024, it's\n\n  x") == auto(base).encode("In 2024, it's\n\n  x")


def test_every_correction_that_transformers_makes_is_known():
    from transformers.models.auto import tokenization_auto as theirs

    generic = ("TokenizersBackend", "MistralCommonBackend")
    corrected = {
        kind: classes.GENERIC if name in generic else name
        for kind, name in theirs.TOKENIZER_MAPPING_NAMES.items()
        if name in generic or kind in theirs.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
    }
    assert corrected.items() - classes.WHATEVER_IS_NAMED.items() == set()


def test_the_generic_class_is_given_what_the_models_class_supplied(tmp_path):
    base = make_model(tmp_path / "base", None, {"tokenizer_class": "LlamaTokenizer"}, "mistral")
    config = config_of(export(load_vocabulary(base), "hf", tmp_path, verify=False).path)
    assert (config["tokenizer_class"], config["padding_side"]) == (classes.GENERIC, "left")
    assert config["model_input_names"] == ["input_ids", "attention_mask"]


@pytest.mark.parametrize("option", ["add_prefix_space", "from_slow"])
@pytest.mark.parametrize("value", [True, False])
def test_no_option_makes_transformers_4_look_for_a_sentencepiece_file(option, value, tmp_path):
    write_tokenizer(base := tmp_path / "base", byte_fallback_tokenizer)
    values = {"tokenizer_class": "LlamaTokenizer", option: value}
    edit_json(base / hf.CONFIG_NAME, lambda config: config.update(values))
    if values.get("add_prefix_space") is False:
        never = {"prepend_scheme": "never"}
        edit_json(base / hf.TOKENIZER_NAME, lambda d: d["pre_tokenizer"].update(never))
    out = export(load_vocabulary(base), "hf", tmp_path, verify=False).path
    assert option not in config_of(out) or config_of(out)["tokenizer_class"] == classes.GENERIC
    assert auto(out).encode("user assistant") == auto(base).encode("user assistant")


def test_where_transformers_loaded_a_tokenizer_from_is_not_exported(tmp_path):
    paths = {"name_or_path": str(tmp_path), "special_tokens_map_file": str(tmp_path / "map.json")}
    base = load_vocabulary(make_model(tmp_path / "base", None, ROLES | paths))
    assert tmp_path.name.encode() not in hf.files(base)[hf.CONFIG_NAME] + native.dumps(base)
