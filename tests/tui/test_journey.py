"""From a fresh install with no network to an exported tokenizer."""

import pickle

import pytest

from support.app import open_app
from support.sweeps import sweep
from toktui.engine.runs.folders import find_run


def assert_exported(folder):
    run = find_run("latest")
    exported = folder / f"{run.name}-tokenizer"
    assert len(list(exported.iterdir())) == 3
    encoding = pickle.loads((exported / "tokenizer.pkl").read_bytes())
    assert encoding.encode("import os") == run.vocabulary.encoder.encode("import os")


async def test_by_keyboard_with_the_defaults(folder):
    async with open_app() as user:
        await user.press("3", "enter")
        await user.see("trained in")
        assert user.session.run.recipe.sources == ("sample",)
        await user.press("enter")
        await user.see("Languages")
        assert "korean" in user.text
        await user.press("x")
        await user.see("Formats")
        await user.press("enter")
        await user.see("Wrote 3 formats")
    assert_exported(folder)


async def test_by_mouse(folder, corpus):
    async with open_app(page="1") as user:
        await user.click("Add files")
        await user.click_text("words.txt", times=2)
        await user.see("data words.txt")
        await user.click("Use it")
        await user.see("What will happen")
        await user.click("Train")
        await user.see("trained in")
        await user.settle()  # the card may move when its verdict arrives
        await user.click_text("enter Evaluate")
        await user.see("Languages")
        await user.click_text("6 Export")
        await user.see("Formats")
        await user.click("Export")
        await user.see("Wrote 3 formats")
    assert_exported(folder)


@pytest.mark.parametrize("key", "4678")
async def test_an_empty_screen_names_the_next_step(key):
    async with open_app() as user:
        await user.press(key)
        await user.see("3  Train one")
        await user.press("enter")
        await user.see("What will happen")


@pytest.mark.parametrize("sizes", sweep([[(9, 3), (80, 24)], [(200, 60), (40, 12)]], quick=1))
async def test_every_screen_survives_any_size(train, sizes):
    train("one")
    async with open_app(size=(200, 60)) as user:
        await user.see("run one")
        await user.press("3", "v", "2", "enter")
        await user.settle()
        for size in sizes:
            await user.pilot.resize_terminal(*size)
            for key in "012345678":
                await user.press(key)
                await user.settle()
                if size[0] >= 80:
                    assert "$ toktui" in user.lines[-2]
                    assert user.lines[-1].rstrip().endswith("^q quit")
                else:
                    assert len(user.lines) == size[1]
