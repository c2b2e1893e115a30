"""No output of a training takes the place of something that it reads, even with --force."""

import pytest

import toktui
from support.training import documents, train, write
from toktui.engine.base.errors import UsageError


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("s.txt", "corpus/a.txt", "held.txt", "ids.bin", "a.ds.index", "out/run.json"):
        write(tmp_path / name, documents(10))
    (tmp_path / "link.txt").hardlink_to(tmp_path / "s.txt")
    (tmp_path / "t.jinja").write_text("{{ messages }}", encoding="utf-8")
    train("s.txt", vocab_size=300, outputs={"name": "base", "exports": ["tiktoken=base.tiktoken"]})
    return tmp_path


@pytest.mark.parametrize(
    ("source", "options", "outputs"),
    [
        ("s.txt", {}, {"exports": ["tiktoken=s.txt"]}),
        ("s.txt", {}, {"exports": ["npy=link.txt"]}),
        ("corpus", {}, {"exports": ["tiktoken=corpus/a.txt"]}),
        ("corpus/*.txt", {}, {"exports": ["tiktoken=corpus/a.txt"]}),
        ("s.txt", {"validation": "held.txt"}, {"exports": ["json=held.txt"]}),
        ("s.txt", {"chat_template": "t.jinja"}, {"exports": ["json=t.jinja"]}),
        ("s.txt", {"forbid": "@held.txt"}, {"exports": ["json=held.txt"]}),
        ("s.txt", {"validation": "a.ds.index"}, {"encode": "a.ds"}),
        ("s.txt", {"extend": "base"}, {"name": "base"}),
        (
            "s.txt",
            {"extend": "base.tiktoken", "pattern": "nanochat"},
            {"exports": ["tiktoken=base.tiktoken"]},
        ),
        ("ids.bin", {"input_format": "text"}, {"encode": "ids.bin"}),
        ("out/run.json", {"input_format": "text"}, {"out": "out"}),
    ],
)
def test_an_output_that_is_an_input_is_refused(folder, home, source, options, outputs):
    def everything():
        files = [*folder.rglob("*"), *home.rglob("*")]
        return {file: file.read_bytes() for file in files if file.is_file()}

    before = everything()
    with pytest.raises(UsageError, match="both an input and an output"):
        train(source, vocab_size=350, outputs={**outputs, "force": True}, **options)
    assert everything() == before


@pytest.mark.parametrize("name", ["a.bin", "a.bin.json", "base.json"])
def test_decoded_text_may_not_be_appended_to_a_file_that_is_read(folder, cli, name):
    cli("export", "base", "--format", "json", "--out", "base.json")
    cli("encode", "base", "s.txt", "--out", "a.bin")
    before = (folder / name).read_bytes()
    with (folder / name).open("ab") as file:
        process = cli.start("decode", "base.json", "a.bin", stdout=file)
        assert f"{name} is both an input and an output" in process.communicate()[1].decode()
    assert (folder / name).read_bytes() == before


def test_a_later_export_spares_the_runs_template(folder):
    tokenizer = toktui.train("s.txt", vocab_size=300, chat_template="t.jinja")
    with pytest.raises(UsageError, match="both an input and an output"):
        tokenizer.export("json", "t.jinja", force=True)


@pytest.mark.parametrize("name", ["toktui.json", "run.json"])
def test_an_export_never_replaces_half_of_another_run(folder, name):
    other = toktui.train("s.txt", vocab_size=280)
    with pytest.raises(toktui.ToktuiError, match="belongs to a run"):
        other.export("json", toktui.load("base").run.path / name, force=True)
    assert len(toktui.load("base")) == 300


def test_an_export_cannot_take_the_place_of_the_manifest(folder):
    with pytest.raises(UsageError, match="would both write"):
        toktui.train("s.txt", export="json=new.npy.json", encode="new.npy", force=True)


def test_a_name_that_begins_with_a_tilde_is_an_ordinary_name(cli, tmp_path):
    write(tmp_path / "~notes.txt", documents(10))
    outputs = ("--out", "~run", "--export", "tiktoken=~ranks", "--encode", "~ids.npy")
    result = cli("train", "~notes.txt", "-v", 300, *outputs, "--json").result
    assert result["recipe"]["sources"] == [str(tmp_path / "~notes.txt")]
    assert {"~run", "~ranks", "~ids.npy"} <= {path.name for path in tmp_path.iterdir()}
