import re

import pytest

from support.app import open_app
from support.training import documents, write


@pytest.mark.baselines
async def test_one_table_has_a_column_for_each_tokenizer(train):
    train("mine")
    async with open_app(size=(140, 40)) as user:
        await user.press("4")
        await user.see("mine against gpt2 and gpt4")
        assert re.search(
            r"mine: \d+% more tokens than GPT-2 and \d+% more than GPT-4 on", user.text
        )
        news = user.page.evaluation.rows[0]
        drawn = next(row for row in user.lines if " news " in row.replace("▌", " "))
        assert all(f" {count:,} " in drawn for count in news.tokens.values())
        assert "★" not in next(row for row in user.lines if "words-train" in row)
        assert "too little to rank by." in user.text
        await user.pilot.resize_terminal(80, 24)
        await user.see("Languages")
        assert any(row.count("Diff %") == 2 for row in user.lines)
        await user.press("down", "enter")
        await user.see("gpt4 · ")
        assert "korean" in user.lines[0]


async def test_a_file_is_added_and_dropped_and_a_missing_one_only_reported(train, folder):
    train("mine")
    (folder / "notes.txt").write_text("notes of my own", encoding="utf-8")
    async with open_app() as user:
        await user.press("4")
        for name in ("gone", "notes.txt"):
            await user.see("Languages")
            await user.press("a")
            await user.see("Or type")
            await user.press(*name, "enter")
            await user.settle()
        await user.see("$ toktui eval mine --data notes.txt")
        assert [r.text for r in user.page.evaluation.rows if r.kind == "data"] == [
            "notes of my own"
        ]
        await user.press("end", "d")
        await user.settle()
        assert "notes.txt" not in user.text


async def test_without_baselines_it_says_so_and_still_compares_runs(train):
    train("small", vocab_size=300)
    train("large")
    async with open_app() as user:
        await user.press("4")
        await user.see("gpt2 and gpt4 did not load")
        await user.press("o")
        await user.see("Compare with")
        await user.press("enter")
        await user.see("large and small")
        assert "$ toktui eval large small" in user.text
        assert "Rényi" not in user.text
        await user.press("v")
        await user.see("Rényi")
        await user.press(*["end", "down"] * 2)
        await user.see("Longest tokens")


async def test_in_a_large_terminal_the_cuts_follow_the_cursor(train):
    train("mine")
    async with open_app(size=(200, 60)) as user:
        await user.press("4")
        await user.see("Council·approves")
        await user.press("down", "down")
        await user.see("def·")


async def test_held_out_documents_that_training_met_are_dropped_and_counted(train, folder):
    texts = documents(40)
    source, held_out = write(folder / "a.jsonl", texts[:30]), write(folder / "b.jsonl", texts[25:])
    train("mine", [source], validation=str(held_out))
    async with open_app() as user:
        await user.press("4")
        await user.see("5 documents of b-val.")


async def test_with_many_runs_every_heading_is_whole(train):
    names = [f"prose-candidate-{number}" for number in range(7)]
    runs = [train(name, vocab_size=300 + at) for at, name in enumerate(names)]
    async with open_app(size=(80, 60)) as user:
        await user.see("run prose-candidate-6")
        user.session.rivals = tuple(runs)
        await user.press("4")
        await user.see("(3 of 3)")
        headings = " ".join(row for row in user.lines if row.startswith("│"))
        assert all(name in headings for name in names)
        await user.pilot.resize_terminal(200, 60)
        await user.until(lambda: any(all(name in row for name in names) for row in user.lines[3:]))


@pytest.mark.baselines
async def test_an_extension_is_set_against_its_base_first(train):
    base = train("base", vocab_size=300)
    train("larger", vocab_size=None, extend="base", add=50)
    async with open_app(page="4") as user:
        await user.see("larger against base, gpt2 and gpt4")
        assert "Diff % base" in user.text
        news = user.page.evaluation.rows[0]
        assert news.tokens["base"] == len(base.vocabulary.encoder.encode(news.text))
