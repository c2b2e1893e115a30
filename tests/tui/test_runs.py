import re

import toktui
from support.app import open_app
from support.hub import sentences
from support.training import write
from toktui.engine.recipe.keywords import make_recipe
from toktui.engine.runs.folders import list_runs
from toktui.engine.workflows.train import TrainRequest


async def test_a_run_is_opened_with_its_curves_and_compared(train):
    train("older", vocab_size=300)
    train("newer")
    async with open_app() as user:
        await user.press("7")
        await user.see("● newer")
        await user.press("space", "down", "enter")
        await user.see("older has 300 tokens")
        await user.see("━ older  ╍ newer")


async def test_a_run_is_renamed_and_deleted(train):
    train("taken")
    train("mine")
    async with open_app() as user:
        await user.press("7")
        await user.see("● mine")
        await user.press("r")
        await user.see("Rename the run")
        await user.press(*"taken", "enter")
        await user.see("already")
        await user.press("2", "enter")
        await user.see("run taken2")
        await user.settle()
        await user.press("d")
        await user.see("Delete taken2?")
        await user.press("n")
        await user.settle()
        assert [run.name for run in list_runs()] == ["taken2", "taken"]
        await user.press("d")
        await user.see("Delete taken2?")
        await user.press("y")
        await user.see("run none yet")
    assert [run.name for run in list_runs()] == ["taken"]


async def test_a_damaged_run_is_reported_on_each_screen(train):
    (train("mine").path / "toktui.json").write_text("{", encoding="utf-8")
    async with open_app() as user:
        await user.see("run mine")
        for key in "456":
            await user.press(key)
            await user.see("✗ Cannot read")


def listed(user):
    """The names in the list, from top to bottom."""
    rows = (re.match(r"│[ ▌▎][ ●◆] (\S+) +\d", row) for row in user.lines)
    return [row[1] for row in rows if row]


async def test_runs_are_ranked_as_compare_ranks_them_and_can_be_sorted(train):
    train("middle", vocab_size=400, holdout="20%")
    train("top", holdout="20%", digits="1")
    train("bottom", vocab_size=300, holdout="30%")
    board = toktui.compare()
    async with open_app() as user:
        await user.press("7")
        await user.see("top is best")
        assert "x Export the run under the cursor" in user.text
        assert listed(user) == [entry.run for entry in board.ranking] == ["top", "middle", "bottom"]
        for entry in board.ranking:
            assert re.search(
                rf"{entry.run} +{entry.vocab_size} +{entry.bytes_per_token:.3f}", user.text
            )
        assert re.search(r"top .* best .* digits 1", user.text)
        assert user.page.table.current.name == "bottom"
        await user.press("s")
        await user.see("Sort by")
        await user.press("down", "enter")
        await user.until(lambda: listed(user) == ["bottom", "top", "middle"])
        await user.press("down", "i")
        await user.see("tiktoken, hf, llama.cpp")


async def test_a_filter_or_another_text_gets_past_a_run_that_has_seen_everything(train, folder):
    train("careful", holdout="20%")
    train("greedy", vocab_size=300)
    write(folder / "other.jsonl", sentences("other", 30, 60))
    async with open_app() as user:
        await user.press("7")
        await user.see("Not ranked. No unseen text is left")
        for words, shown in (("-greedy", "$ toktui compare careful"), ("zz", "No run matches")):
            await user.press("slash")
            await user.see("Filter")
            await user.press(*words, "enter")
            await user.see(shown)
            await user.settle()
            assert "Not ranked" not in user.text
        await user.press("d", "e", "v", "i", "enter", "slash")
        await user.see("Filter")
        await user.press("backspace", "enter")
        await user.see("Not ranked")
        await user.press("t")
        await user.see("Another text")
        await user.press("down", "enter")
        await user.see("Or type")
        await user.press(*"other.jsonl", "enter")
        await user.see("careful is best")
        assert "$ toktui compare --data other.jsonl" in user.text


async def test_ranking_waits_for_a_training(train, endless):
    train("small", vocab_size=300, holdout="20%")
    train("large", holdout="20%")
    async with open_app(TrainRequest(make_recipe(endless))) as user:
        await user.until(lambda: user.session.jobs.running)
        await user.press("7")
        await user.see("Ranking waits")
        user.session.jobs.cancel_all()
        await user.see("large is best")
        assert "times its size." in " ".join(user.text.replace("▌", "").split())


async def test_two_runs_are_compared_and_one_is_edited(train):
    older, newer = train("older", token="zzzz"), train("newer", vocab_size=501)
    gained = newer.vocabulary.ranks.keys() - older.vocabulary.ranks.keys()
    async with open_app() as user:
        await user.press("7")
        await user.see("● newer")
        await user.press("down", "v")
        await user.see(f"{len(gained)} only in newer")
        assert "$ toktui compare newer older" in user.text
        rows = [" ".join(row.strip("│ ").split()) for row in user.lines]
        assert {"Vocabulary 501 500", "Force tokens none zzzz"} <= set(rows)
        assert user.text.count("zzzz") == 2
        await user.press("escape", "e")
        await user.see("toktui train words.txt --vocab-size 500 --token zzzz")
        await user.press("enter")
        await user.see("words-500 has 500 tokens")
        assert user.session.run.vocabulary == older.vocabulary
