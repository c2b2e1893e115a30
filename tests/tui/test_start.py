"""The first screen, the routes that begin there, and the holdout that they fill in."""

import asyncio
from pathlib import Path

import pytest

from support.app import open_app
from toktui.engine.base.context import Context
from toktui.engine.recipe.keywords import make_recipe
from toktui.tui.holdout import suggest_holdout
from toktui.tui.settings import Settings
from toktui.tui.text import in_app_terms


@pytest.mark.baselines
async def test_the_playground_counts_what_is_typed():
    async with open_app() as user:
        await user.press("H", "i", "space", "3")
        await user.see("GPT-2 · 2 tokens")
        await user.see("GPT-4 · 3 tokens")


async def test_enter_leads_from_a_model_to_its_extension(train, corpus):
    Path("other.txt").write_text("quite another text " * 9, encoding="utf-8")
    train("base", ["other.txt"], vocab_size=270)
    async with open_app(page="0") as user:
        await user.see("A toy tokenizer")  # there are no baselines here
        await user.press("down", "enter")
        await user.click_text("the current run")
        await user.see("Choose text in the language to add")
        user.session.choose_sources(("other.txt",))  # as an earlier job may have left it
        await user.press("a")
        await user.see("Or type")
        await user.press(*corpus, "enter")
        await user.see("data words.txt   run")
        for shown in ("How much text", "★ suggested", "Vocabulary       4,366", "fewer tokens"):
            await user.press("enter")
            await user.see(shown)
        recipe = user.session.run.recipe
        assert (recipe.add, recipe.holdout) == (4096, 0.05)
        await user.settle()  # the merges are listed in the background
        await user.press("right")
        await user.see("after 0 merges")


async def test_a_model_is_audited_on_the_chosen_text(train, corpus):
    run = train("base")
    Path("model.json").write_bytes((run.path / "toktui.json").read_bytes())
    Settings(models=(str(Path("model.json").absolute()),), sources=(corpus,)).save()
    async with open_app(page="0") as user:
        await user.press("end", "enter")
        await user.click_text("model.json")
        await user.see("Choose the text to look")
        await user.press("home", "enter")
        await user.see("Audit model.json")
        await user.press("enter")
        await user.see("v Summary")
        assert "model.json --data words.txt" in user.text


def test_a_holdout_is_suggested_only_where_it_would_hold_something_out(corpus):
    Path("one.txt").write_text("a single document", encoding="utf-8")
    Path("many.txt").write_text("a<|endoftext|>" * 3000, encoding="utf-8")
    shares = {corpus: 0.05, "many.txt": 0.01, "one.txt": 0, "sample": 0}
    assert {name: suggest_holdout(make_recipe(name), Context()) for name in shares} == shares


def test_messages_name_rows_and_keys_in_place_of_flags():
    assert in_app_terms("Pass --sample-mb 5, or `toktui x --mix 1`. See a--mix, --unknown.") == (
        "Set “Sample, MB” 5, or `toktui x --mix 1`. See a--mix, --unknown."
    )


@pytest.mark.parametrize("key", ["escape", "2"])
async def test_a_slow_dialog_is_given_up(key):
    async with open_app(page="1") as user:
        loading = asyncio.create_task(user.page.fetch_for_dialog(lambda job: job.sleep(20) or "it"))
        await user.see("esc cancel")
        await user.press(key)
        assert await loading is None
