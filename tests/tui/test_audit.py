"""From a folder to an audited, mended and exported tokenizer."""

import re
from pathlib import Path

import pytest

from support.app import open_app
from support.training import documents, write
from toktui.engine.runs.loading import load_vocabulary

JUNK = b" ZQXJKW"


@pytest.fixture
def spoiled():
    """A folder in which one document makes a token by itself."""
    write(Path("corpus/good.jsonl"), documents(300))
    write(Path("corpus/spam.jsonl"), [JUNK.decode() * 2000])
    return "corpus"


@pytest.mark.parametrize("by_mouse", [False, True])
async def test_a_junk_token_is_traced_forbidden_and_left_out_of_the_export(spoiled, by_mouse):
    async with open_app() as user:
        user.session.choose_sources((spoiled,))
        await user.press("3")
        await user.fill("vocab_size", "500")
        await user.press("enter")
        await user.see("trained in")
        assert JUNK in user.session.run.vocabulary.ranks
        steps = [
            ("8", "8 Audit", "Audit it on other text"),
            ("enter", "enter audit", "spam.jsonl, line 1"),
            ("a", "Mark the worst", "--forbid"),
            ("enter", "Retrain", "from counts in memory"),
            ("escape", "Close", "is wasted on this text"),
            ("x", "6 Export", "Formats"),
            ("enter", "enter export", "Wrote 3 formats"),
        ]
        for key, label, outcome in steps:
            await (user.click_text(label) if by_mouse else user.press(key))
            await user.see(outcome)
            if "counts" in outcome:
                assert "·ZQXJKW" in user.text
                assert "2,000 words" in user.text
    [exported] = Path().glob("*-tokenizer/toktui.json")
    assert not any(b"ZQ" in token for token in load_vocabulary(exported).ranks)


async def test_markup_and_escapes_in_a_suspect_are_drawn_as_text(train):
    write(Path("[b].jsonl"), [*documents(100), "[/]\x1b[\u202e x" * 2000])
    train("mine", sources=["[b].jsonl"])
    async with open_app() as user:
        await user.press("8")
        await user.see("Audit mine")
        await user.press("enter")
        await user.see("[b].jsonl, line 101")
        await user.press("space")
        await user.see("1 marked text")
        assert "[/]\\x1b[\\u202e" in user.text
        assert all(row.isprintable() for row in user.lines)


async def test_suspects_are_filtered_sorted_and_marked(train, spoiled):
    train("mine", sources=[spoiled])
    async with open_app() as user:
        await user.press("8")
        await user.see("Audit mine")
        await user.press("enter")
        await user.see("suspects")
        await user.press("space")
        await user.see("1 marked text")
        await user.press("space")
        await user.see("$ toktui audit mine")
        await user.press("f")
        await user.see("Filter by flag")
        await user.press("down", "enter", "o")
        await user.click_text("longest")
        await user.see("sort longest")
        suspects = user.page.suspects
        expected = [
            each for each in user.page.audit.suspects if suspects.filters["flag"] in each.flags
        ]
        assert suspects.table.items == sorted(expected, key=lambda each: -len(each.data))
        assert len(expected) < len(user.page.audit.suspects)
        await user.press("v")
        await user.see("The waste, by flag")


async def test_the_measured_cure_is_one_key_away(train, spoiled):
    train("mine", sources=[spoiled])
    async with open_app() as user:
        await user.press("8")
        await user.see("Audit mine")
        await user.press("enter")
        await user.see("Word cap 3: 1 → 0")
        await user.press("v")
        await user.see("The waste, by flag")
        await user.press("end")
        await user.see("as it is")
        assert re.search("Word cap 3 .* suggested", user.text)
        await user.press("escape")
        await user.see("Word cap 3: 1 → 0")
        await user.press("t")
        await user.see("What changed")
        assert "·ZQXJKW" in user.text
        assert user.session.run.recipe.word_cap == 3
