import re

import pytest

from support.app import open_app


@pytest.mark.baselines
async def test_tables_stand_side_by_side_and_stack_when_narrow(train):
    train("mine")
    async with open_app(size=(140, 40)) as user:
        await user.press("4")
        await user.see("against gpt2")
        assert any("against gpt2" in row and "against gpt4" in row for row in user.lines)
        assert re.search(
            r"unseen texts, mine beats gpt2 on \d of 5 and gpt4 on \d of 5\.", user.text
        )
        news = user.page.evaluation.rows[0]
        drawn = next(row for row in user.lines if " news " in row.replace("▌", " "))
        assert all(f" {count:,} " in drawn for count in news.tokens.values())
        assert "★" not in next(row for row in user.lines if "words-train" in row)
        await user.pilot.resize_terminal(80, 24)
        await user.until(lambda: not any(row.count("against") > 1 for row in user.lines))
        await user.press("down", "enter")
        await user.see("gpt4 · ")
        assert "korean" in user.lines[0]


async def test_without_baselines_it_says_so_and_still_compares_runs(train):
    train("small", vocab_size=300)
    train("large")
    async with open_app() as user:
        await user.press("4")
        await user.see("gpt2 and gpt4 did not load")
        await user.press("o")
        await user.see("Compare with")
        await user.press("enter")
        await user.see("large (")
        assert "$ toktui eval large small" in user.text
        await user.press(*["end", "down"] * 4)
        await user.see("Longest tokens")


async def test_in_a_large_terminal_the_cuts_follow_the_cursor(train):
    train("mine")
    async with open_app(size=(200, 60)) as user:
        await user.press("4")
        await user.see("Council·approves")
        await user.press("down", "down")
        await user.see("def·")
