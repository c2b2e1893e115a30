import shlex
from pathlib import Path

import pytest

from toktui.engine.base.errors import UsageError
from toktui.engine.recipe.keywords import OPTIONS, command_line, make_recipe, make_resources
from toktui.engine.recipe.kinds import SWITCH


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


def test_the_sample_has_a_size_of_its_own_and_a_larger_one_is_printed():
    assert make_recipe("sample").vocab_size == 8192
    assert command_line(make_recipe("sample")) == "toktui train sample --headless"
    assert "--vocab-size 65536" in command_line(make_recipe("sample", vocab_size=65536))
    for options in ({"preset": "nanochat"}, {"extend": "gpt2"}):
        assert make_recipe("sample", **options).vocab_size == 65_536
    assert make_recipe(["sample", "a.txt"]).vocab_size == 65_536


@pytest.mark.parametrize("name", [name for name in OPTIONS if OPTIONS[name].kind is SWITCH])
def test_a_switch_means_what_its_text_says(name):
    read = OPTIONS[name].read
    assert [read(each) for each in ("false", "No", "0", " off", 0, False)] == [False] * 6
    assert [read(each) for each in ("TRUE", "yes", "1", 1, True)] == [True] * 5
    for wrong in ("maybe", 2, [False]):
        with pytest.raises(UsageError, match=OPTIONS[name].flag):
            read(wrong)


@pytest.mark.parametrize("value", [True, {"1": 2}, object()], ids=["bool", "dict", "object"])
@pytest.mark.parametrize("name", [name for name in OPTIONS if OPTIONS[name].kind is not SWITCH])
def test_a_value_of_another_kind_is_refused(name, value):
    with pytest.raises(UsageError, match=OPTIONS[name].flag):
        OPTIONS[name].check(OPTIONS[name].read(value))


def test_choices_are_read_in_any_case_and_sets_in_one_order():
    given = make_recipe("a", alphabet="Chars", on_error="SKIP", special={"<b>", "<c>", "<a>"})
    assert given == make_recipe(
        "a", alphabet="chars", on_error="skip", special=["<a>", "<b>", "<c>"]
    )
    assert make_recipe("a", normalize="none").normalize is None


@pytest.mark.parametrize("size", [65_536, 70_000])
def test_two_sizes_are_refused_even_if_one_is_the_default(size):
    with pytest.raises(UsageError, match="both give the size"):
        make_recipe("a", extend="gpt2", add=10, vocab_size=size)


@pytest.mark.parametrize("role", ["bos", "eos", "pad"])
def test_a_role_of_none_makes_no_token(role):
    assert make_recipe("a", no_specials=True, **{role: "None"}).specials == ()
    assert make_recipe("a", special="none", **{role: "none"}).roles == {role: "none"}
    with pytest.raises(UsageError, match="keeps its base's roles"):
        make_recipe("a", extend="gpt2", **{role: "none"})


def test_no_bos_is_refused_while_the_preset_has_one():
    with pytest.raises(UsageError, match=r"<\|bos\|>.*--no-specials"):
        make_recipe("a", bos="none")
