import re
from pathlib import Path

import numpy
import pytest

from support.app import open_app
from support.chat import ROWS, write_rows
from toktui.engine.runs.loading import load_vocabulary


async def open_export(user):
    await user.press("6")
    await user.see("Formats")


async def test_ticked_formats_are_written_verified_and_replaced_only_on_request(train):
    run = train("mine")
    async with open_app() as user:
        await open_export(user)
        await user.press("space", "down", "down", "space", "f")
        await user.see("Or type")
        await user.press(*"out", "enter")
        await user.see("Folder  out")
        await user.press("up", "enter")
        await user.see("Wrote 1 format, 1 verified")
        [file] = Path("out").iterdir()
        assert load_vocabulary(file) == run.vocabulary
        await user.press("y")
        assert file.name in user.app.clipboard
        file.write_text("precious", encoding="utf-8")
        for answer, is_kept in [("n", True), ("y", False)]:
            await user.press("enter")
            await user.see("Replace it?")
            await user.press(answer)
            await user.settle()
            assert (file.read_text(encoding="utf-8") == "precious") == is_kept


async def test_a_format_that_cannot_carry_the_run_says_why(train):
    train("letters", alphabet="chars", vocab_size=100)
    async with open_app() as user:
        await open_export(user)
        await user.press("w")
        await user.see("byte-level")
        assert "pickle" not in [each.name for each in user.page.table.items]


async def test_the_command_covers_every_ticked_format(train):
    train("plain", no_specials=True)
    async with open_app() as user:
        await open_export(user)
        await user.click_text("[ ] hf")
        await user.see("This run has no chat template")
        await user.press("c")
        commands = [each.split() for each in user.app.clipboard.split(" && ")]
        assert [words[4] for words in commands] == ["pickle", "json", "npy", "hf"]


@pytest.mark.parametrize(
    ("options", "ticked"),
    [({"preset": "nanochat"}, "nanochat"), ({"chat_template": "chatml"}, "hf")],
)
async def test_what_suits_the_run_is_ticked(train, options, ticked):
    train("mine", **options)
    async with open_app() as user:
        await open_export(user)
        assert [each.name for each in user.page.table.chosen] == [ticked]


async def test_a_trainers_files_are_written(train, corpus):
    train("mine")
    async with open_app() as user:
        user.session.choose_sources((corpus,))
        await open_export(user)
        await user.press("t")
        await user.click_text("Megatron")
        await user.see("megatron.bin")
        await user.press("enter")
        await user.see("✓ Encoded")
        assert "words.txt --index megatron" in user.text
    assert Path("mine-tokenizer/megatron.idx").read_bytes().startswith(b"MMIDIDX")


async def test_conversations_are_encoded_for_fine_tuning(train):
    train("mine", chat_template="chatml")
    async with open_app() as user:
        user.session.choose_sources((str(write_rows(Path("chats.jsonl"), [*ROWS.values()])),))
        await open_export(user)
        await user.press("t")
        await user.click_text("Fine-tuning")
        await user.see("sft.parquet")
        await user.press("enter")
        await user.see(f"✓ Encoded {len(ROWS)} conversations")
        assert "chats.jsonl --chat" in user.text
    assert Path("mine-tokenizer/sft.parquet").read_bytes().startswith(b"PAR1")


async def test_an_unusable_folder_is_reported(train, corpus):
    train("mine")
    async with open_app() as user:
        await open_export(user)
        await user.fill("folder", corpus)
        await user.press("escape", "enter")
        await user.see("✗ Cannot write")


async def test_the_chosen_data_is_encoded(train, corpus):
    run = train("mine")
    async with open_app() as user:
        user.session.choose_sources((corpus,))
        await open_export(user)
        await user.press("e")
        await user.see("Encode the data")
        await user.press("enter")
        await user.see("✓ Encoded")
    ids = numpy.load("mine-tokenizer/tokens.npy").tolist()
    documents = run.vocabulary.encoder.decode(ids).decode().split("<|bos|>")[1:]
    assert documents == Path(corpus).read_text(encoding="utf-8").split("<|endoftext|>")


async def test_no_formats_row_is_cut_off_before_or_after_an_export(train):
    def rows(user):
        return [row for row in user.lines if "[ ]" in row or "[✓]" in row]

    train("mine")
    async with open_app() as user:
        await open_export(user)
        await user.see("a pickled Encoding")
        for at, each in enumerate(user.page.table.items):
            user.page.table.move_to(at)
            await user.until(lambda each=each: any(each.holds in row for row in rows(user)))
            assert not any("…" in row for row in rows(user))
        user.page.table.move_to(0)
        await user.press("enter")
        await user.see("✓ verified")
        assert re.search(r"pickle +Python with tiktoken +[\d.]+ kB +✓ verified", user.text)
