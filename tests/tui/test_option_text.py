import random

import pytest

from toktui.engine.base.errors import UsageError
from toktui.engine.recipe.keywords import OPTIONS, make_recipe
from toktui.tui.option_text import Typed, in_form_terms, parse, spell


def through_the_form(name, value):
    option = OPTIONS[name]
    return option.read(parse(option, Typed(spell(option, value))))


def test_any_texts_survive_being_edited():
    chance, pieces = random.Random(1), [*" \t\n\\'\"nx#다\x1b\u202e", "\\n", "x1b"]
    for _ in range(500):
        texts = tuple("".join(chance.choices(pieces, k=chance.randint(1, 6))) for _ in range(3))
        assert through_the_form("token", texts) == texts
        assert through_the_form("text_separator", texts[0]) == texts[0]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("forbid", (r"regex:\d+\\n", "a b")),
        ("validation", (r"C:\new\text.txt",)),
        ("text_separator", ""),
        ("max_memory", 8_000_000_001),
        ("max_memory", 8_000_000_000),
        ("holdout", 0.015),
        ("mix", (60.0, 39.5, 0.5)),
        ("max_chars", 2_000_000_000),
    ],
)
def test_a_value_survives_being_edited(name, value):
    assert through_the_form(name, value) == value


def test_an_error_names_the_row_and_keeps_what_was_typed():
    with pytest.raises(UsageError) as failure:
        make_recipe("sample", alphabet="--vocab-size")
    assert in_form_terms(failure.value).cause == "Alphabet cannot be '--vocab-size'."
