from support.app import open_app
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
    (train("mine").path / "toktui.json").write_text("{")
    async with open_app() as user:
        await user.see("run mine")
        for key in "456":
            await user.press(key)
            await user.see("✗ Cannot read")
