import toktui
from support.app import open_app
from toktui.engine.base.context import Context
from toktui.engine.evaluation.texts import RunTexts
from toktui.engine.runs.folders import list_runs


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


async def test_held_out_text_is_scored_as_eval_scores_it(train):
    train("plain")
    run = train("measured", holdout="10%")
    [text] = [each for each in RunTexts(run, Context()).read() if each.kind == "held-out"]
    tokens = toktui.load("measured").encode(text.content)
    async with open_app() as user:
        await user.press("7")
        await user.see(f"{len(text.content.encode()) / len(tokens):.3f}")
        await user.until(lambda: any("plain" in row and "–" in row for row in user.lines))


async def test_two_runs_are_compared_and_one_is_edited(train):
    older, newer = train("older", token="zzzz"), train("newer", vocab_size=501)
    gained = newer.vocabulary.ranks.keys() - older.vocabulary.ranks.keys()
    async with open_app() as user:
        await user.press("7")
        await user.see("● newer")
        await user.press("down", "v")
        await user.see(f"{len(gained)} only in newer")
        assert "$ toktui eval newer older" in user.text
        rows = [" ".join(row.strip("│ ").split()) for row in user.lines]
        assert {"Vocabulary 501 500", "Force tokens none zzzz"} <= set(rows)
        assert user.text.count("zzzz") == 2
        await user.press("escape", "e")
        await user.see("toktui train words.txt --vocab-size 500 --token zzzz")
        await user.press("enter")
        await user.see("words-500 has 500 tokens")
        assert user.session.run.vocabulary == older.vocabulary
