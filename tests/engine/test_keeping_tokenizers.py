"""Pickling, saving or extending a tokenizer object loses nothing of it."""

import copy
import json
import pickle
import pickletools
import shutil

import pytest
import tokenizers

import toktui

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TEXTS = ["the farmer and the hare ran far", "a hare ran to the farm"] * 20
MORE = ["zebras graze on grassy plains"] * 20
HELLO = [{"role": "user", "content": "Hi"}]


class Subclass(toktui.RustBPETokenizer):
    def __init__(self, vocabulary, note):
        super().__init__(vocabulary)
        self._note = note


@pytest.fixture
def chatty(tmp_path):
    options = {"chat_template": "chatml", "pad": "<pad>", "no_specials": True}
    return toktui.train(texts=TEXTS, vocab_size=275, out=tmp_path / "run", **options)


@pytest.fixture
def hugging_face(chatty, tmp_path):
    return toktui.HuggingFaceTokenizer.from_directory(chatty.export("hf", tmp_path / "hf"))


def names_in(content):
    return [text for code, text, _ in pickletools.genops(content) if code.name == "GLOBAL"]


@pytest.mark.parametrize("name", ["chatty", "hugging_face"])
def test_a_pickle_names_one_public_function(name, request):
    tokenizer = request.getfixturevalue(name)
    tokenizer.encode("the farmer", allowed_special="all")  # what it caches must stay out
    content = pickle.dumps(tokenizer, protocol=3)
    assert names_in(content) == ["toktui restore_tokenizer"]
    again = pickle.loads(content)
    assert type(again) is type(tokenizer)
    assert again.render_conversation(HELLO) == tokenizer.render_conversation(HELLO)
    assert again.encode("hare", append="pad") == tokenizer.encode("hare", append="pad")


def test_a_pickle_keeps_its_run_without_the_folder(chatty):
    content = pickle.dumps(chatty)
    shutil.rmtree(chatty.run.path)
    run = pickle.loads(content).run
    assert (run.path, run.recipe) == (chatty.run.path, chatty.run.recipe)
    assert (run.frequencies, run.vocabulary) == (chatty.run.frequencies, chatty.vocabulary)
    assert not run.seen.is_complete  # the record of its text stays in the folder


def test_a_copy_keeps_its_class_and_attributes(chatty):
    tokenizer = Subclass(chatty.vocabulary, "mine")
    tokenizer.bos_token_id, tokenizer.itself = 7, tokenizer
    again = copy.deepcopy(tokenizer)
    assert (type(again), again._note, again.bos_token_id) == (Subclass, "mine", 7)
    assert again.itself is again


def test_extending_a_hugging_face_tokenizer_keeps_its_template_and_roles(chatty, hugging_face):
    for base in (hugging_face, pickle.loads(pickle.dumps(hugging_face))):
        extended = toktui.train(texts=MORE, extend=base, add=5, save=False)
        assert extended.chat_template == chatty.chat_template
        assert extended.vocabulary.roles == chatty.vocabulary.roles


def test_a_saved_hugging_face_tokenizer_keeps_its_template_and_roles(hugging_face, tmp_path):
    hugging_face.save(tmp_path / "saved")
    again = toktui.HuggingFaceTokenizer.from_directory(tmp_path / "saved")
    assert again.render_conversation(HELLO) == hugging_face.render_conversation(HELLO)
    assert again.encode("", append="pad") == hugging_face.encode("", append="pad")


@pytest.mark.parametrize("name", ["tokenizer_config.json", "chat_template.jinja"])
def test_a_plain_tokenizer_is_not_saved_beside_anothers_settings(hugging_face, tmp_path, name):
    plain = toktui.HuggingFaceTokenizer(hugging_face.tokenizer)
    plain.save(tmp_path / "saved")
    plain.save(tmp_path / "saved")
    (tmp_path / "saved" / name).write_text("{}", encoding="utf-8")
    with pytest.raises(toktui.ToktuiError, match=f"{name} is another tokenizer's"):
        plain.save(tmp_path / "saved")


def test_the_bos_that_is_given_to_a_hugging_face_tokenizer_is_extended(hugging_face):
    theirs = tokenizers.Tokenizer.from_str(hugging_face.tokenizer.to_str())
    base = toktui.HuggingFaceTokenizer(theirs, bos_token="<pad>")
    extended = toktui.train(texts=MORE, extend=base, add=5, save=False)
    assert extended.get_bos_token_id() == base.get_bos_token_id()


@pytest.mark.parametrize("load", [toktui.load, toktui.RustBPETokenizer.from_directory])
def test_a_saved_extension_keeps_its_lineage_and_nanochats_files(load, tmp_path):
    base = toktui.train(texts=TEXTS, vocab_size=280, save=False)
    extended = toktui.train(texts=MORE, extend=base, add=5, save=False)
    extended.save(tmp_path / "saved")
    assert pickle.loads((tmp_path / "saved/tokenizer.pkl").read_bytes()).n_vocab == 285
    added = load(tmp_path / "saved").export("new-tokens", tmp_path / "new.json")
    assert [token["id"] for token in json.loads(added.read_bytes())["tokens"]] == [*range(280, 285)]
