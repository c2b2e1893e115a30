from dataclasses import replace

import pytest

from support.app import open_app
from support.chat import UNTAGGED
from support.models import write_tokenizer


async def test_tokens_and_ids_follow_the_typing(train):
    ids = train("mine").vocabulary.encoder.encode("toast 12")
    async with open_app() as user:
        await user.press("5")
        await user.see("mine · ")
        await user.press("i", "enter", *"toast 12")
        await user.see(f"mine · {len(ids)} tokens")
        await user.until(lambda: " ".join(map(str, ids)) in " ".join(user.text.split()))
        assert "gpt2 and gpt4 could not be loaded" in user.text


@pytest.mark.baselines
async def test_the_baselines_cut_the_same_text(train):
    train("mine")
    async with open_app() as user:
        await user.press("5")
        await user.see("gpt4 · ")
        await user.press("i", "enter", *"hello")
        await user.see("gpt2 · 1 token ★")
        await user.see("31373")


async def test_compared_runs_are_cut_in_line(train):
    small = train("small", vocab_size=270)
    train("large")
    async with open_app() as user:
        await user.see("run large")
        user.session.toggle_rival(small)
        await user.press("5")
        await user.see("they differ in")
        large_row, small_row = (
            next(row for row in user.lines if row.startswith(f"│ {name}  "))
            for name in ("large", "small")
        )
        assert large_row.index("tokens") == small_row.index("tokens")


async def test_it_works_without_a_run():
    async with open_app(page="5") as user:
        await user.see("Bytes · ")


async def test_search_finds_a_token_with_its_tree_and_frequency(train):
    run = train("mine")
    left, right = run.vocabulary.merges[400]
    async with open_app() as user:
        await user.press("5")
        await user.see("mine · ")
        await user.press("slash", *"400")
        await user.see(f"{run.frequency_of(400):,} when merged")
        assert f"#{left}" in user.text
        assert f"#{right}" in user.text
        await user.press("backspace", "backspace", "backspace", *str(left))
        await user.see("A half of")
        await user.press("z")
        await user.see("No token has that")


async def test_a_conversation_shows_its_loss_mask(train):
    train("mine")
    async with open_app() as user:
        await user.press("5")
        await user.see("mine · ")
        await user.click_text("m Conversation")
        await user.see("tokens are learned")
        await user.see("<|user_start|>")
        await user.press("enter", "x")
        await user.see("That is not a conversation yet")


async def test_any_template_shows_its_loss_mask(train, tmp_path):
    write_tokenizer(model := tmp_path / "model")
    (tmp_path / "t.jinja").write_text(UNTAGGED, encoding="utf-8")
    train("mine", chat_template=tmp_path / "t.jinja", special=["<|im_start|>", "<|im_end|>"])
    async with open_app() as user:
        await user.press("5")
        await user.see("mine · ")
        await user.press("m")
        await user.see("tokens are learned")
        await user.see("<|im_start|>")
        user.session.settings = replace(user.session.settings, baselines=(str(model),))
        await user.press("1", "5", "m")
        await user.see("next model")
        await user.press("n")
        await user.see("</s>")


async def test_a_tokenizer_without_chat_tokens_says_so(train):
    train("plain", no_specials=True)
    async with open_app() as user:
        await user.press("5")
        await user.see("plain · ")
        await user.press("m")
        await user.see("“Chat template”")
        assert "✗" not in user.text


async def test_the_vocabulary_is_filtered_and_sorted(train):
    run = train("mine")
    async with open_app() as user:
        await user.press("5")
        await user.see("mine · ")
        await user.press("v", "f")
        await user.click_text("special")
        await user.see("special · by id")
        await user.press("o")
        await user.click_text("longest")
        await user.see("special · by longest")
        specials = run.vocabulary.specials
        longest_first = sorted(specials, key=len, reverse=True)
        assert user.page.browser.table.items == [specials[text] for text in longest_first]
