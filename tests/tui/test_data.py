import json
from pathlib import Path

from support.app import open_app
from toktui.engine.hub.datasets import DATASETS
from toktui.tui.settings import Settings


async def add(user, path):
    await user.press("a")
    await user.see("Or type")
    await user.press(*path, "enter")


async def test_a_download_can_be_cancelled_and_resumed(loopback_hub):
    shards = loopback_hub.add_shards("fineweb-edu", 3)
    loopback_hub.faults["shard_00001.parquet"] = ["stall"] * 9  # a stall that times out is retried
    async with open_app(page="1") as user:
        await user.press("down")
        await user.see("fineweb-edu is not on disk yet")
        await user.press("d")
        await user.see("How many shards?")
        await user.press("0", "enter")
        await user.see("Give 1 or more")
        await user.press("backspace", "3")
        await user.see("about 300 MB in all")
        await user.press("enter")
        await user.until(lambda: user.text.count(" done") == 2)
        assert "fetching" in next(row for row in user.lines if "shard_00001" in row)
        assert "downloading…" in user.text
        await user.press("escape")
        await user.see("d Resume")
        assert "unfinished" in next(row for row in user.lines if "○ fineweb-edu" in row)
        loopback_hub.resume.set()
        await user.press("d")
        await user.see("How many shards?")
        await user.press("enter")
        await user.see("✓ Downloaded 3 files")
        await user.see("3 shards")
        assert user.session.recipe.sources == ("fineweb-edu",)
        assert user.session.recipe.preset == "nanochat"
    files = DATASETS["fineweb-edu"].on_disk().files
    assert {path.name: path.read_bytes() for path in files} == shards


async def test_a_failed_download_says_why():
    async with open_app(page="1") as user:
        await user.press("down", "enter")
        await user.see("How many shards?")
        await user.press("enter")
        await user.see("toktui is offline")


async def test_a_text_column_is_chosen_and_documents_are_leafed_through():
    rows = [{"title": f"Title {n}", "body": f"Body {n}"} for n in range(3)]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    async with open_app(page="1") as user:
        await add(user, "rows.jsonl")
        await user.see("t  Choose the text column")
        await user.press("t")
        await user.see("enter choose")
        await user.press("down", "enter")
        await user.see("Body 0")
        await user.press("right")
        await user.see("Body 1")
        await user.see("toktui train rows.jsonl --text-column body")


async def test_sources_are_mixed_in_and_taken_out(corpus):
    async with open_app(page="1") as user:
        await add(user, corpus)
        await user.see("data words.txt")
        await user.press("space")
        await user.see("That is the only source")
        await user.press("down", "space")
        await user.see("data words.txt + sample")
        await user.press("space")
        assert user.session.recipe.sources == (corpus,)


async def test_the_picker_walks_into_folders():
    Path("outer/inner").mkdir(parents=True)
    Path("outer/inner/a.txt").write_text("found it", encoding="utf-8")
    async with open_app(page="1") as user:
        await user.press("a")
        await user.see("outer/")
        await user.press("end", "enter", "end", "enter", "backspace", "end", "space")
        await user.see("found it")
        assert user.session.recipe.sources == (str(Path("outer/inner")),)


async def test_the_picker_filters_and_completes():
    Path("outer").mkdir()
    for name in ("korean-1.txt", "korean-2.txt", "hindi.txt"):
        Path("outer", name).write_text(f"text of {name}", encoding="utf-8")
    async with open_app(page="1") as user:
        await user.press("a")
        await user.see("outer/")
        await user.press("o", "u", "tab")
        await user.see("hindi.txt")
        await user.press("K", "tab")
        await user.see("outer/korean-")
        assert "hindi.txt" not in user.text
        await user.press("down", "down", "enter")
        await user.see("text of korean-2.txt")
        assert user.page.table.items[0].name == str(Path("outer/korean-2.txt"))


async def test_a_wrong_source_is_marked_and_removing_it_leaves_the_cursor_on_the_data(corpus):
    async with open_app(page="1") as user:
        await add(user, corpus)
        await user.see("data words.txt")
        await add(user, "wrods.txt")
        await user.see("not found")
        await user.press("r")
        await user.until(lambda: "wrods.txt" not in user.text)
        assert user.page.table.current.name == corpus


async def test_a_source_is_remembered_until_it_is_removed(corpus):
    async with open_app(page="1") as user:
        await add(user, corpus)
        await user.see("data words.txt")
    async with open_app(page="1") as user:
        await user.see("○ words.txt")
        await user.press("home", "r")
        assert "words.txt" not in user.text
    assert Settings.load().sources == ()
