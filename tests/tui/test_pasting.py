"""Pasted text arrives whole, and once, whatever has the focus."""

import asyncio
from pathlib import Path

import pytest
from textual import events

from support.app import open_app
from support.sweeps import sweep


async def paste(user, text):
    user.app.post_message(events.Paste(text))
    await user.pilot.pause()


@pytest.mark.parametrize("form", sweep(["{}", "\n{}\r\n", "'{}' ", '"{}"'], quick=2))
@pytest.mark.parametrize("keys", [[], ["x", "backspace"]])
async def test_the_picker_takes_a_pasted_path(form, keys):
    path = Path("my text.txt").absolute()
    path.write_text("the chosen words", encoding="utf-8")
    async with open_app(page="1") as user:
        await user.press("a")
        await user.see("Or type")
        await user.press(*keys)
        await paste(user, form.format(path))
        await user.press("enter")
        await user.see("the chosen words")
        assert [Path(name).absolute() for name in user.session.recipe.sources] == [path]


async def test_inspect_takes_a_paste_inside_and_outside_its_fields(train):
    train("mine")
    async with open_app() as user:
        await user.press("5")
        await user.see("Vocabulary")
        await user.settle()
        await paste(user, "one\ntwo")
        await paste(user, " three")
        assert user.page.editor.text == "one\ntwo three"
        await user.press("escape", "v")
        await paste(user, "a\nb")
        await paste(user, "c\nd")
        assert user.page.browser.search.value == "a bc d"


@pytest.mark.parametrize("turns", [1, 2])
async def test_keys_that_reach_the_picker_in_a_burst_stay_in_order(turns):
    """A terminal that does not bracket a paste sends it like this."""
    typed = "abcdefghijklmnopqrstuvwxyz"
    async with open_app(page="1") as user:
        await user.press("a")
        await user.see("Or type")
        for letter in typed:
            await user.app.on_event(events.Key(letter, letter))
            for _ in range(turns):
                await asyncio.sleep(0)
        await user.settle()
        assert user.app.screen.query_one("#typed").value == typed
