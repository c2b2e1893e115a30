"""What all screens share: keys, help, palette, themes, and quitting."""

import asyncio
import json
import shutil
import sys
import threading
from inspect import getsource, isclass
from pathlib import Path

import pytest
from textual import events
from textual.widget import Widget
from textual.widgets import Input
from textual.worker import WorkerState

from support.app import open_app
from toktui.engine.base.errors import ToktuiError
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.runs.folders import list_runs
from toktui.engine.workflows.train import TrainRequest
from toktui.tui.settings import Settings
from toktui.tui.widgets.controls import Field
from toktui.tui.widgets.working import Working

FIXTURE = Path(__file__).parents[1] / "fixtures" / "app-v1.json"


def has_braille(text):
    return any("\u2801" <= char <= "\u28ff" for char in text)


async def test_digits_go_into_a_field_until_escape_leaves_it():
    async with open_app() as user:
        await user.press("3")
        assert not isinstance(user.app.focused, Field)
        await user.press("down", "down", *"4096")
        assert user.page.NAME == "Train"
        await user.press("escape", "c")
        assert user.app.clipboard == "toktui train sample --vocab-size 4096 --headless"
        await user.press("2")
        await user.see("$ toktui tune sample --vocab-size 4096")


async def test_help_has_the_screens_keys_and_a_glossary():
    async with open_app(page="1") as user:
        await user.press("question_mark")
        await user.see("Choose the text column")
        await user.press("end")
        await user.see("superword")
        await user.press("escape")
        assert user.app.screen is user.app.workbench


async def test_the_palette_runs_another_screens_action(train):
    train("one")
    async with open_app() as user:
        await user.run_command("Runs: rename")
        await user.see("Rename the run")
        assert "cannot be done" not in user.text


async def test_the_palette_says_when_an_action_must_wait():
    async with open_app() as user:
        await user.run_command("Export: choose the folder")
        await user.see("cannot be done yet")


async def test_enter_twice_at_once_closes_the_palette_once():
    async with open_app(page="1") as user:
        await user.press("ctrl+p")
        await user.see("Go to Tune")
        for _ in range(3):
            user.app.post_message(events.Key("enter", None))
        await user.see("What will happen")
        await user.settle()


async def test_enter_twice_at_once_runs_a_command_once():
    async with open_app() as user:
        await user.press("ctrl+p")
        await user.see("Search for commands")
        await user.press(*"glossary")
        await user.until(lambda: "help and glossary" in user.text and "Go to" not in user.text)
        palette = user.app.screen
        palette.query_one("CommandList").action_select()
        for _ in range(3):
            palette.post_message(Input.Submitted(palette.query_one(Input), ""))
        await user.see("↓ for the glossary")
        await user.settle()
        await user.press("escape")
        assert user.app.screen is user.app.workbench


async def test_theme_and_glyphs_are_remembered(train):
    train("one")
    async with open_app() as user:
        await user.press("7")
        await user.until(lambda: has_braille(user.text))
        await user.run_command("Theme: light")
        await user.run_command("Plots: use blocks")
        await user.until(lambda: not has_braille(user.text))
    assert json.loads(Settings.path().read_text(encoding="utf-8")) == json.loads(
        FIXTURE.read_text(encoding="utf-8")
    )
    async with open_app() as user:
        await user.press("7")
        await user.see("▀")
        assert user.app.current_theme.name == "light"
        assert "#0a6a88" in user.app.export_screenshot()


def test_settings_open_their_format_and_refuse_a_newer_one(home):
    home.mkdir()
    shutil.copy(FIXTURE, Settings.path())
    assert Settings.load() == Settings("light", braille=False)
    Settings.path().write_text('{"format_version": 2}', encoding="utf-8")
    with pytest.raises(ToktuiError, match="Upgrade toktui"):
        Settings.load()


async def test_a_broken_theme_and_broken_settings_only_warn(home):
    (home / "themes").mkdir(parents=True)
    (home / "themes" / "[b]ad.toml").write_text("colors = 3", encoding="utf-8")
    (home / "app.json").write_text("{", encoding="utf-8")
    async with open_app(size=(140, 40)) as user:
        await user.see("damaged.")  # one word, since the path before it decides where lines wrap
        assert "The theme" in user.text
        assert user.app.theme == "dark"


async def test_a_job_goes_on_behind_other_screens_and_quitting_stops_it(endless, home):
    async with open_app(TrainRequest(make_recipe(endless))) as user:
        job = user.app.training
        await user.see("● counting")
        await user.press("1")
        await user.see("● Training")
        await user.press("ctrl+q")
        await user.see("Training will be stopped")
        await user.press("n")
        assert job.state == "running"
        await user.press("question_mark", "ctrl+q")
        await user.see("Training will be stopped")
        await user.press("y")
        await user.until(lambda: job.state == "cancelled")
    for thread in threading.enumerate():
        if thread.name.startswith("toktui"):
            thread.join(5)
            assert not thread.is_alive()
    assert list_runs() == []
    assert [path for path in home.rglob("*") if path.is_file()] == []


async def test_the_palette_does_not_open_while_the_app_leaves(monkeypatch):
    stopping, may_stop = threading.Event(), threading.Event()
    async with open_app() as user:
        await user.settle()
        monkeypatch.setattr(
            user.session.jobs, "stop_all", lambda: (stopping.set(), may_stop.wait(20))
        )
        await user.press("ctrl+q")
        await user.until(stopping.is_set)
        await user.press("ctrl+p")
        screen = user.app.screen
        may_stop.set()
        assert screen is user.app.workbench


async def test_workers_stop_before_the_widgets_that_they_draw_on_are_removed():
    async def draw_for_ever(widget):
        while True:
            assert widget.is_attached
            await asyncio.sleep(0)

    async with open_app(page="3") as user:
        await user.press("f1")
        dialog = user.app.screen
        workers = [
            dialog.run_worker(draw_for_ever(dialog.query_one(".box"))),
            user.page.run_worker(draw_for_ever(user.page.card)),
        ]
        dialog.answer(None)
        await user.until(lambda: workers[0].is_finished)
    assert [worker.state for worker in workers] == [WorkerState.CANCELLED] * 2


def test_every_widget_with_workers_stops_them_in_time():
    modules = [module for name, module in sys.modules.items() if name.startswith("toktui.tui.")]
    classes = {each for module in modules for each in vars(module).values() if isclass(each)}
    widgets = [c for c in classes if issubclass(c, Widget) and c.__module__.startswith("toktui")]
    with_workers = [each for each in widgets if "@work" in getsource(each)]
    assert with_workers
    assert [each for each in with_workers if not issubclass(each, Working)] == []
