"""Cutting, extension, and the rules that hold for every export."""

import json
import shutil
from importlib import metadata
from pathlib import Path

import pytest

import toktui
from support.exports import (
    DOCUMENTS,
    TEXTS,
    characters,
    export,
    export_job,
    extending,
    like_llama,
    tiktoken_ids,
    tokenizers_ids,
    trained,
    with_tokens,
)
from toktui.engine.base.errors import AlreadyExistsError, Cancelled, ToktuiError, UsageError
from toktui.engine.exporting.export import check_exports
from toktui.engine.exporting.request import Export
from toktui.engine.formats.table import FORMATS
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer, load_vocabulary
from toktui.engine.tokenizer.cutting import cut_to_size

pytestmark = pytest.mark.filterwarnings("ignore:.*combining marks")


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.jsonl"
    path.write_text(
        "".join(json.dumps({"text": text}) + "\n" for text in DOCUMENTS), encoding="utf-8"
    )
    return path


@pytest.mark.parametrize(
    ("larger", "smaller"),
    [
        ({}, {}),
        ({"preset": "tinystories"},) * 2,
        ({"preset": "tkn"},) * 2,
        ({"superword_from": 500},) * 2,
        ({"token": ["zzyzx"]},) * 2,
        ({"superword_from": 800, "pattern": "gpt2"}, {"pattern": "gpt2"}),
    ],
)
def test_a_cut_equals_training_at_that_size(larger, smaller, corpus, tmp_path):
    path = toktui.train(corpus, vocab_size=900, **larger).export(
        "json", tmp_path / "cut.json", vocab_size=600
    )
    assert load_vocabulary(path) == toktui.train(corpus, vocab_size=600, **smaller).vocabulary


def test_a_cut_below_the_superwords_never_loses_a_forced_phrase(corpus, tmp_path):
    tokenizer = toktui.train(corpus, vocab_size=900, superword_from=800, token="zz yy")
    with pytest.raises(UsageError, match="'zz yy' cannot be one token"):
        tokenizer.export("json", tmp_path / "cut.json", vocab_size=600)


@pytest.mark.parametrize("size", [0, 264, 1201])
def test_a_cut_keeps_the_bytes_and_the_specials(size):
    with pytest.raises(UsageError, match="between 265 and 1,200"):
        cut_to_size(trained(), size)
    assert cut_to_size(trained(), 265) == trained(size=265)


def test_an_extension_exports_and_is_cut_only_down_to_its_base(corpus, tmp_path):
    base = export(trained(size=400), "json", tmp_path).path
    options = {"extend": base, "special": ["<|new|>"]}
    extended = toktui.train(corpus, vocab_size=700, **options)
    vocabulary = extended.vocabulary
    path = extended.export("hf", tmp_path / "hf") / "tokenizer.json"
    assert tokenizers_ids(path) == tiktoken_ids(vocabulary) == extended.encode(TEXTS)
    assert (
        cut_to_size(vocabulary, 500) == toktui.train(corpus, vocab_size=500, **options).vocabulary
    )
    with pytest.raises(UsageError, match="between 401 and 700"):
        cut_to_size(vocabulary, 400)
    rows = json.loads(extended.export("new-tokens", tmp_path / "new.json").read_bytes())["tokens"]
    assert [row["id"] for row in rows] == list(range(400, 700))
    for row in rows:
        assert trained(size=400).encoder.decode(row["old_ids"]) == vocabulary.token_bytes(row["id"])


def test_superwords_give_the_same_ids_everywhere(corpus, tmp_path):
    tokenizer = toktui.train(corpus, vocab_size=1500, superword_from=700)
    assert any(b" " in token.strip() for token in tokenizer.vocabulary.ranks)
    path = tokenizer.export("hf", tmp_path / "hf") / "tokenizer.json"
    assert tokenizers_ids(path) == tiktoken_ids(tokenizer.vocabulary) == tokenizer.encode(TEXTS)


def test_new_tokens_version_1(tmp_path):
    base = extending(258, with_tokens(b"ab", specials={"<s>": 257}))
    extended = base.with_merges([(256, 99), (258, 258)]).with_specials(["<ab>"])
    fixture = Path(__file__).parents[1] / "fixtures" / "new-tokens-v1.json"
    written = export(extended, "new-tokens", tmp_path).path
    assert json.loads(written.read_bytes()) == json.loads(fixture.read_bytes())
    with pytest.raises(ToktuiError, match="extends none"):
        export(with_tokens(), "new-tokens", tmp_path)


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "model"])
def test_every_format_is_repeatable_and_replaces_nothing_unasked(name, tmp_path):
    other_styles = {"bpe-json": characters(), "sentencepiece": like_llama()}
    vocabulary = other_styles.get(name) or extending(900, trained("gpt2"))
    first = export(vocabulary, name, tmp_path)
    contents = [path.read_bytes() for path in first.files]
    assert list(first.files.values()) == [len(content) for content in contents]
    unverified = ["smoltoken", "bpe-json", "tkn", "tkn-list"]
    unverified += [] if shutil.which("llama-tokenize") else ["gguf"]
    assert first.verification.verified == (name not in unverified)
    with pytest.raises(AlreadyExistsError):
        export(vocabulary, name, tmp_path)
    assert [
        path.read_bytes() for path in export(vocabulary, name, tmp_path, force=True).files
    ] == contents
    exec(first.usage, {})


@pytest.mark.parametrize("name", ["hf", "gpt2", "smoltoken", "npy"])
def test_without_its_library_an_export_is_not_called_verified(name, tmp_path, monkeypatch):
    def absent(package):
        raise metadata.PackageNotFoundError(package)

    monkeypatch.setattr(metadata, "version", absent)
    exported = export(trained("gpt2"), name, tmp_path)
    assert not exported.verification.verified
    assert "is not installed" in exported.verification.summary
    assert exported.path.exists()


def test_a_pattern_that_leaves_gaps_is_warned_of(tmp_path):
    job = export_job(
        Loaded(with_tokens(pattern=r"\d+"), "gaps"), [Export.to("pickle", folder=tmp_path)]
    )
    job.run()
    assert "tiktoken drops it silently" in job.notices[0].text


def test_exports_are_checked_before_training(tmp_path):
    untrained, blocked = with_tokens(pattern="nanochat"), tmp_path / "file"
    blocked.touch()
    for specs, message in [
        (["gpt2"], "assume GPT-2's"),
        (["nanochat"], r"needs the special token <\|bos\|>"),
        ([f"hf={blocked}/inside"], "Cannot write"),
        ([f"pickle={tmp_path}/same", f"npy={tmp_path}/same"], "Two exports"),
        (["onnx"], "no format 'onnx'.*tiktoken"),
        (["hf="], "has no path"),
    ]:
        with pytest.raises(ToktuiError, match=message):
            check_exports([Export.parse(spec, tmp_path) for spec in specs], untrained)
    assert list(tmp_path.iterdir()) == [blocked]


def test_a_cancelled_export_writes_nothing(tmp_path):
    job = export_job(Loaded(trained(), "test"), [Export.to("hf", folder=tmp_path)])
    job.cancel()
    with pytest.raises(Cancelled):
        job.run()
    assert list(tmp_path.iterdir()) == []


def test_a_path_that_ends_in_a_slash_is_a_folder():
    assert Export.parse("tiktoken=new/").path == Path("new/tokenizer.tiktoken")
    assert Export.to("hf", "new/").path == Path("new")
    assert Export.to("json", "~no-such-user").path == Path("~no-such-user")


@pytest.mark.parametrize("path", ["", "-"])
def test_an_export_needs_a_real_path(path):
    with pytest.raises(UsageError, match="cannot go to"):
        Export.to("json", path)


@pytest.mark.parametrize(
    ("tokenizer", "name", "out"),
    [
        ("run", "tiktoken", "corpus.jsonl"),
        ("run", "tiktoken", "texts/more.txt"),
        ("run", "npy", "run/run.json"),
        ("hf", "hf", "hf"),
        ("hf/tokenizer.json", "json", "hf/tokenizer_config.json"),
        ("gpt2", "gpt2", "gpt2"),
        ("gpt2/vocab.json", "pickle", "link"),
    ],
)
def test_no_export_replaces_an_input(tokenizer, name, out, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("texts").mkdir()
    Path("texts/more.txt").write_text("more text", encoding="utf-8")
    run = toktui.train([corpus, "texts"], vocab_size=300, pattern="gpt2", out="run")
    for each in ("hf", "gpt2"):
        run.export(each, each, verify=False)
    Path("link").hardlink_to("gpt2/merges.txt")
    with pytest.raises(UsageError, match="both an input and an output"):
        export_job(
            load_tokenizer(tokenizer, pattern="gpt2"), [Export.to(name, out)], force=True
        ).run()
