import shlex
from pathlib import Path

import pytest

from toktui.engine.base.errors import UsageError
from toktui.engine.recipe.keywords import command_line, make_recipe, make_resources


def test_flags_override_the_preset():
    recipe = make_recipe("a", preset="nanochat", doc_cap=0, vocab_size=None)
    assert (recipe.doc_cap, recipe.max_chars, recipe.vocab_size) == (0, 2_000_000_000, 65_536)


def test_nanochats_datasets_imply_its_preset_unless_a_path_has_the_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert make_recipe("climbmix").doc_cap == 10_000
    assert make_recipe("climbmix", preset="none").doc_cap == 0
    assert make_recipe(["climbmix", "mine.txt"]).doc_cap == 0
    Path("climbmix").mkdir()
    assert make_recipe("climbmix").doc_cap == 0


def test_typed_text_and_values_make_the_same_recipe():
    typed = make_recipe(
        ["a", "b"], max_chars="2B", vocab_size="32,768", mix="60%, 40", sample_mb=".5"
    )
    values = make_recipe(
        [Path("a"), "b"], max_chars=2e9, vocab_size=32768, mix=[60, 40], sample_mb=0.5
    )
    assert typed == values
    assert make_resources(max_memory="8GB", threads="3").max_memory == 8_000_000_000


def test_specials_follow_the_presets_without_repeats():
    assert make_recipe("a", special=["<x>", "<|bos|>", "<x>"]).specials[8:] == (
        "<|output_end|>",
        "<x>",
    )
    assert make_recipe("a", special="<x>", no_specials=True).specials == ("<x>",)


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"vocab_size": 264}, "vocab_size"),
        ({"vocab_size": "many"}, "vocab_size"),
        ({"vocab_size": 300.5}, "vocab_size"),
        ({"vocab_size": float("inf")}, "vocab_size"),
        ({"vocab_size": 10**12}, "vocab_size"),
        ({"max_docs": -1}, "max_docs"),
        ({"sample_mb": float("nan")}, "sample_mb"),
        ({"sample_mb": "500M"}, "sample_mb"),
        ({"preset": "gpt"}, "preset"),
        ({"pattern": "gpt5"}, "pattern"),
        ({"pattern": "regex:("}, "pattern"),
        ({"pattern": "regex:"}, "pattern"),
        ({"alphabet": "words"}, "alphabet"),
        ({"on_error": "ignore"}, "on_error"),
        ({"special": [""]}, "special"),
        ({"special": ["\udcff"]}, "special"),
        ({"mix": "1,2,3"}, "mix"),
        ({"mix": "1,0"}, "mix"),
        ({"mix": "1,nan"}, "mix"),
        ({"mix": "1;2"}, "mix"),
        ({"extend": "gpt2", "alphabet": "chars"}, "extend"),
        ({"superword_from": 65_527}, "superword_from"),
        ({"superword_from": 100}, "superword_from"),
        ({"superword_from": 1000, "pattern": r"regex:\S+|\s+"}, "superword_from"),
        ({"vocabsize": 300}, "vocabsize"),
    ],
)
def test_a_bad_option_names_its_field(options, field):
    with pytest.raises(UsageError) as raised:
        make_recipe(["a", "b"], **options)
    assert raised.value.field == field


def test_the_command_line_has_only_what_differs():
    recipe = make_recipe(
        "my text", preset="tinystories", sample_mb=0, special="a b", text_separator=""
    )
    assert shlex.split(command_line(recipe)) == [
        *("toktui", "train", "my text", "--preset", "tinystories", "--special", "a b"),
        *("--sample-mb", "0", "--text-separator", "", "--headless"),
    ]
