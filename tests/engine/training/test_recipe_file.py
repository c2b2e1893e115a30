"""Recipes as TOML files: exported, moved, edited and trained again."""

import os
import random
import shutil
import tomllib
from pathlib import Path

import pytest

import toktui
from support.training import HANGUL, documents, write
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.recipe.origin import Origin
from toktui.engine.runs.recipe_file import read_recipe, write_recipe
from toktui.engine.sources import ReadOptions, resolve
from toktui.engine.sources.files import fingerprints
from toktui.engine.workflows.train import TrainRequest


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    write(tmp_path / "project/text/en/a.txt", documents(60))
    write(tmp_path / "project/text/en/b.txt", documents(20, seed=2))
    write(tmp_path / "project/text/ko.jsonl", documents(40, letters=HANGUL))
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def exported(path="recipes/mine.toml", **options):
    options = {"mix": "70,30", "vocab_size": 600, "special": ['<"é\t>']} | options
    tokenizer = toktui.train(["text/en", "text/ko.jsonl"], **options)
    tokenizer.export("recipe", path)
    return tokenizer


def retrain(file, *sources, **flags):
    job = TrainRequest(read_recipe(file, sources, **flags)).job()
    return job.run().run, " ".join(each.text for each in job.notices)


def recipe_of(text, **flags):
    Path("r.toml").write_bytes(text.encode())
    return read_recipe("r.toml", **flags)


def test_the_file_has_only_what_differs_and_no_absolute_path(project):
    exported()
    text = Path("recipes/mine.toml").read_text(encoding="utf-8")
    document = tomllib.loads(text)
    assert document.keys() == {"sources", "vocab_size", "special", "made"}
    sources = [(each["path"], each["share"]) for each in document["sources"]]
    assert sources == [("../text/en", 70), ("../text/ko.jsonl", 30)]
    assert str(project) not in text


def test_a_copy_elsewhere_gives_the_same_tokenizer(project, tmp_path, monkeypatch):
    Path("chat.jinja").write_text("{{ messages[0].content }}", encoding="utf-8")
    first = exported(chat_template="chat.jinja")
    shutil.copytree(project, tmp_path / "copy", copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(project)
    run, said = retrain("copy/recipes/mine.toml")
    assert (run.path / "toktui.json").read_bytes() == (first.run.path / "toktui.json").read_bytes()
    assert "This is the same as" in said
    assert run.warnings == first.run.warnings


def test_a_source_that_differs_is_named():
    exported()
    path = Path("text/en/b.txt")
    path.write_bytes(path.read_bytes().replace(b"e", b"q"))
    run, _ = retrain("recipes/mine.toml")
    about_source, about_result = run.warnings
    assert "text/en differs" in about_source
    assert "ko.jsonl" not in about_source
    assert "though the options are" in about_result


def test_an_edit_or_a_flag_is_no_surprise():
    exported()
    run, said = retrain("recipes/mine.toml", vocab_size="500")
    assert (run.vocab_size, run.recipe.mix, run.warnings) == (500, (70, 30), ())
    assert "The recipe was changed" in said
    with Path("recipes/mine.toml").open("a", encoding="utf-8") as file:
        file.write("digits = 1\n")
    run, _ = retrain("recipes/mine.toml")
    assert (run.recipe.digits, run.warnings) == ("1", ())


def test_a_flag_displaces_what_excludes_it():
    exported()
    assert read_recipe("recipes/mine.toml", temperature=3).mix == ()
    assert read_recipe("recipes/mine.toml", ["text/en"]).mix == ()
    assert read_recipe("recipes/mine.toml", extend="gpt2", add=5).add == 5


def test_a_source_that_changed_since_the_run_gets_no_fingerprint():
    tokenizer = toktui.train(["text/en", "text/ko.jsonl"], vocab_size=400)
    write(Path("text/ko.jsonl"), documents(41, letters=HANGUL))
    os.utime("text/ko.jsonl", (2**32, 2**32))
    with pytest.warns(match="no fingerprint of .*ko.jsonl"):
        tokenizer.export("recipe")
    sources = tomllib.loads(Path("recipe.toml").read_text(encoding="utf-8"))["sources"]
    assert ["fingerprint" in each for each in sources] == [True, False]


def test_a_recipe_inside_its_source_is_not_text():
    toktui.train("text", vocab_size=400).export("recipe", "text/recipe.toml")
    assert "This is the same as" in retrain("text/recipe.toml")[1]


def test_a_cut_recipe_trains_the_cut_tokenizer():
    toktui.train("text", vocab_size=600).export("recipe", vocab_size=400)
    run, said = retrain("recipe.toml")
    assert run.vocab_size == 400
    assert "This is the same as" in said


@pytest.mark.filterwarnings("ignore:There is no held-out")
def test_only_a_training_has_a_recipe():
    tokenizer = toktui.train("text", vocab_size=500)
    with pytest.raises(ToktuiError, match="is not a run"):
        toktui.load(tokenizer.export("json", "own.json")).export("recipe")
    with pytest.raises(ToktuiError, match="was pruned"):
        toktui.prune(tokenizer, "text", vocab_size=400).export("recipe")


def test_a_file_as_people_type_it(project):
    expected = make_recipe(["a", "b"], mix="60,40", vocab_size=32_000, holdout=0.01)
    assert expected == recipe_of(
        '\ufeffVocab-Size = "32k"\r\nholdout = "1%"\r\n\r\n'
        '[[sources]]\r\npath = "a"\r\nshare = "60%"\r\n[[sources]]\r\nPath = "b"\r\nshare = 40\r\n',
    )
    assert recipe_of('sources = ["a", "b"]\nmix = [60, 40]').mix == (60, 40)
    assert recipe_of('sources = "sample"').sources == ("sample",)


def test_paths_start_from_the_file_and_names_stay():
    Path("sub").mkdir()
    Path("sub/junk.txt").write_text("spam\n", encoding="utf-8")
    text = 'sources = ["a", "sample", "s3://b/c"]\nforbid = "@junk.txt"\nextend = "gpt2"'
    Path("sub/r.toml").write_text(text, encoding="utf-8")
    recipe = read_recipe("sub/r.toml")
    assert recipe.sources == ("sub/a", "sample", "s3://b/c")
    assert (recipe.forbid, recipe.extend) == (("spam",), "gpt2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('sources = "a"\nvocab_sise = 500', "no key 'vocab_sise' here. Did you mean vocab_size?"),
        ('sources = [{path = "a", shar = 1}]', "Did you mean share?"),
        ('[[sources]]\npath = "a"\nvocab_size = 500', "Move it to the top"),
        ('sources = "a"\nthreads = 2', "give --threads on the command line"),
        ('sources = "a"\nvocab_size = "many"', "r.toml: vocab_size"),
        ('sources = "a"\nvocab_size = 500\nvocab-size = 600', "twice"),
        ('sources = [{path = "a", share = 1}, "b"]', "b has no share"),
        ('sources = [{path = "a", share = "1,5"}]', "The share of a cannot be"),
        ("sources = [5]", "has no path"),
        ("vocab_size = 500", "names no sources"),
        ("sources = a", "not valid TOML"),
        ('sources = "a"\nmade = 5', "Remove it"),
    ],
)
def test_a_mistake_is_named_with_the_file(text, message):
    with pytest.raises(ToktuiError) as caught:
        recipe_of(text)
    assert message in str(caught.value)
    assert "r.toml" in str(caught.value)


def test_any_text_survives_the_file(project):
    rng, file = random.Random(0), project / "r.toml"
    for _ in range(50):
        texts = [
            "".join(rng.choices("a'\"\\\n\r\t\0\x1b\x7f#é\u202e😀\U000e0001 ", k=6)) for _ in "abc"
        ]
        recipe = make_recipe([project / "x y"], special=texts * 9, text_separator=texts[0])
        text = write_recipe(recipe, Origin(file=file))
        assert text.replace("\n", "").isprintable()
        file.write_bytes(text.encode())
        assert read_recipe(file) == recipe


def test_a_large_source_is_sampled_across_its_files(monkeypatch):
    monkeypatch.setattr(fingerprints, "_BLOCK_BYTES", 4)
    monkeypatch.setattr(fingerprints, "_MOST_BYTES", 16)

    def digest(content):
        write(Path("big/a.txt"), [content[:10]])
        write(Path("big/b.txt"), [content[10:]])
        context = Context()
        return fingerprints.content_fingerprint(
            resolve(["big"], ReadOptions(), context), context.check
        )

    noticed = [digest("a" * at + "b" + "a" * (23 - at)) != digest("a" * 24) for at in range(24)]
    assert noticed == ([True] * 4 + [False] * 4) * 3


def test_the_commands_and_python_take_a_recipe(cli):
    first = exported()
    assert toktui.train(recipe="recipes/mine.toml").vocabulary == first.vocabulary
    assert toktui.tune(recipe="recipes/mine.toml").recipe.mix == (70, 30)
    cli("train", "--recipe", "project/recipes/mine.toml", "-v", "500", "--export", "recipe=2.toml")
    assert read_recipe("../2.toml").vocab_size == 500
