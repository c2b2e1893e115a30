import os

import pytest

import toktui
from support.exports import DOCUMENTS, export, trained
from toktui.engine.base.errors import ToktuiError
from toktui.engine.runs.loading import load_tokenizer


@pytest.fixture
def run_folder(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus.txt").write_text(DOCUMENTS[0], encoding="utf-8")
    toktui.train("corpus.txt", vocab_size=300, name="small")
    return home / "runs" / "small"


def test_a_run_is_found_every_way(run_folder):
    for spec in ("latest", "small", run_folder, run_folder / "toktui.json"):
        loaded = load_tokenizer(spec)
        assert (loaded.run.name, loaded.vocabulary.size, loaded.notices) == ("small", 300, ())
    assert load_tokenizer().label == "small"


@pytest.mark.parametrize("name", ["small", "latest", "gpt2"])
def test_a_path_wins_over_a_name_with_a_note(name, run_folder, tmp_path):
    export(trained(), "json", tmp_path / name)
    loaded = load_tokenizer(name)
    assert (loaded.vocabulary, loaded.run) == (trained(), None)
    assert f"./{name}" in loaded.notices[0].text


def test_a_corpus_that_hides_a_run_is_explained(run_folder, tmp_path):
    (tmp_path / "small").mkdir()
    with pytest.raises(ToktuiError, match="hides the run") as failure:
        load_tokenizer("small")
    assert failure.value.remedy.endswith(str(run_folder))


def test_a_run_with_a_damaged_record_still_gives_its_tokenizer(run_folder):
    (run_folder / "run.json").write_text("{", encoding="utf-8")
    loaded = load_tokenizer("small")
    assert (loaded.vocabulary.size, loaded.run) == (300, None)
    assert "run.json" in loaded.notices[0].text


def test_a_pattern_for_a_tokenizer_that_has_one_is_warned_of(tmp_path):
    loaded = load_tokenizer(export(trained(), "json", tmp_path).path, pattern="gpt2")
    assert loaded.vocabulary == trained()
    assert "--pattern does not apply" in loaded.notices[0].text


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("latest", "no run yet"),
        ("missing.json", "no file, folder or run"),
        ("", "no file, folder or run"),
        ("x" * 5000, "no file, folder or run"),
        ("~nobody-at-all/x", "no file, folder or run"),
        (os.devnull, "not a regular file"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_there_is_explained(spec, message):
    with pytest.raises(ToktuiError, match=message):
        load_tokenizer(spec)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", b"Just some text.\n", "not a tokenizer"),
        ("empty", b"", "not a tokenizer"),
        ("config.json", b'{"name": "x"}', "not a tokenizer"),
        ("list.json", b"[1, 2]", "not a JSON object"),
        ("cut.json", b'{"model": {', "not valid JSON"),
        ("deep.json", b"[" * 100_000, "not valid JSON"),
        ("vocab.json", b'{"a": 0, "model": 1}', "no merges.txt beside it"),
        ("merges.txt", b"#version: 0.2\n", r"Cannot read .*vocab\.json"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_is_no_tokenizer_is_explained(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ToktuiError, match=message):
        load_tokenizer(tmp_path / name)


def test_stray_spaces_in_merges_are_ignored(tmp_path):
    _, merges = export(trained("gpt2"), "gpt2", tmp_path, verify=False).files
    merges.write_bytes(merges.read_bytes().replace(b"\n", b" \n") + b"  \n")
    assert load_tokenizer(merges, pattern="gpt2").vocabulary == trained("gpt2")


def test_a_bad_id_in_gpt2s_vocabulary_is_named(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0, "b": "1"}', encoding="utf-8")
    with pytest.raises(ToktuiError, match="does not map text to ids"):
        load_tokenizer(tmp_path / "vocab.json")


def test_a_folder_with_two_tokenizers_says_which_is_used(tmp_path):
    folder = export(trained(), "hf", tmp_path, verify=False).path
    export(trained("gpt2"), "pickle", folder, verify=False)
    (notice,) = load_tokenizer(folder).notices
    assert "tokenizer.json. The tokenizer.pkl beside it" in notice.text


def test_a_file_too_large_for_a_tokenizer_is_refused_unread(tmp_path):
    with (path := tmp_path / "corpus.json").open("wb") as file:
        file.truncate(1_200_000_000)
    with pytest.raises(ToktuiError, match=r"has 1\.2 GB.*at most 256 MB"):
        load_tokenizer(path)


def test_an_unknown_rank_file_in_a_folder_needs_its_pattern(tmp_path):
    export(trained(), "tiktoken", tmp_path).path.rename(tmp_path / "tokenizer.model")
    with pytest.raises(ToktuiError, match="stores no split pattern"):
        load_tokenizer(tmp_path)


def test_clips_files_are_refused_by_name(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0, "b</w>": 1, "ab</w>": 2}', encoding="utf-8")
    (tmp_path / "merges.txt").write_text("#version: 0.2\na b</w>\n", encoding="utf-8")
    with pytest.raises(ToktuiError, match="CLIP's style"):
        load_tokenizer(tmp_path)
