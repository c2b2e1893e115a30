"""Other people's tokenizers: remembered, compared with, extended and pruned."""

import json
from pathlib import Path

import pytest

from support.app import open_app
from support.models import prune, write_model
from support.training import HANGUL, documents, write
from toktui.tui.screens.export import ExportPage
from toktui.tui.settings import Settings


@pytest.fixture
def model(folder):
    return write_model(folder / "tiny")


async def add(user, name):
    await user.press("b")
    await user.see("o200k")
    await user.press("a")
    await user.see("Or type")
    await user.press(*name, "enter")


async def test_a_baseline_is_used_and_survives_a_change_of_theme(train, model):
    train("mine")
    async with open_app() as user:
        await user.press("4")
        await user.see("Languages")
        await add(user, "tiny")
        await user.see("1,000 ids")
        await user.press("escape")
        await user.see("mine against tiny")
        assert "--against tiny" in user.text
        user.app.restyle(theme="light")
    async with open_app() as user:
        await user.press("5")
        await user.see("tiny · ")
        await user.press("b")
        await user.click_text("[✓] tiny")
        await user.press("d")
        await user.see("Forgot tiny")
    assert Settings.load() == Settings("light")


async def test_what_is_no_tokenizer_is_refused(corpus):
    async with open_app() as user:
        await user.press("b")
        await user.see("o200k")
        await user.press("escape")
        await add(user, corpus)
        await user.see("✗")
    assert Settings.load() == Settings()


@pytest.mark.parametrize("by_mouse", [False, True])
async def test_from_a_model_to_an_extended_model(model, by_mouse):
    write(Path("korean.txt"), documents(60, letters=HANGUL))
    async with open_app() as user:
        user.session.choose_sources(("korean.txt",))
        await add(user, "tiny")
        await user.see("1,000 ids")
        await (user.click("Extend") if by_mouse else user.press("e"))
        await user.see("How many tokens")
        await user.press(*"200")
        steps = [
            ("enter", "OK", "Vocabulary       1,200"),
            ("enter", "enter train", "trained in"),
            ("x", "6 Export", "[✓] model"),
            ("enter", "enter export", "Wrote 1 format"),
        ]
        for key, label, outcome in steps:
            await (user.click_text(label) if by_mouse else user.press(key))
            await user.see(outcome)
    [config] = Path().glob("*-tokenizer/model/config.json")
    assert json.loads(config.read_text(encoding="utf-8"))["vocab_size"] == 1200


async def test_a_size_is_chosen_from_the_curve_of_its_cost(model):
    write(Path("domain.txt"), documents(100))
    async with open_app() as user:
        user.session.choose_sources(("domain.txt",))
        await add(user, "tiny")
        await user.see("1,000 ids")
        await user.press("p")
        await user.see("512 of 1,000 ids")
        await user.press("end")
        await user.see("●")
        await user.press("home", "down", "down")
        await user.see("$ toktui prune tiny domain.txt --vocab-size 609 --holdout")
        await user.press("enter")
        await user.see("391 of the 1,000 ids")
        assert user.session.run.vocab_size == 609


async def test_an_untested_type_of_model_is_pruned_only_after_a_question(tmp_path):
    prune(write_model(tmp_path / "novel", model_type="novel"), tmp_path)
    async with open_app() as user:
        await user.press("6")
        await user.see("[✓] model")
        for answer, outcome in (("n", "✗"), ("y", "Wrote 1 format")):
            assert not list(Path().glob("*-tokenizer/model"))
            await user.press("enter")
            await user.see("Prune an untested model?")
            await user.press(answer)
            await user.see(outcome)
        assert user.app.screen.query_one(ExportPage).commands()[0][-1] == "--untested-model"
