"""Users' text is drawn as text: never as markup, never as a command to the terminal."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from rich.cells import cell_len
from textual import events

from support.app import open_app
from toktui.engine.base.shell import command_line

AWKWARD = "[/x] a[b]c \x1b[31m \u202e 漢字 :smile: $x \\"
ALLOWED = "\n"


def assert_safe(user):
    assert all(char.isprintable() or char in ALLOWED for char in user.text), user.text
    boxed = [row.rstrip() for row in user.lines if row.startswith("│")]
    assert {cell_len(row) for row in boxed if row.endswith("│")} <= {79, 80}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such file names")
async def test_on_every_screen(train):
    source = Path("[b]\x1b[2J\u202e漢 $x.txt")
    source.write_text(f"{AWKWARD}\n" * 200, encoding="utf-8")
    train("mine", sources=[source], special=["[/x]\x1b"])
    async with open_app() as user:
        await user.press("a")
        await user.see("[b]\\x1b[2J\\u202e漢")
        assert_safe(user)
        await user.press("down", "down", "enter")
        await user.see("[/x] a[b]c \\x1b[31m \\u202e 漢字 :smile: $x \\")
        for keys in ["1", "c", "2", "3", "v", "4", "enter", "escape", "6", "e", "escape", "7", "5"]:
            await user.press(keys)
            await user.settle()
            assert_safe(user)
        await user.press("enter")
        user.app.post_message(events.Paste(AWKWARD))
        await user.until(lambda: user.page.editor.text == AWKWARD)
        await user.see("\\x1b")
        assert_safe(user)
        await user.press("escape", "slash")
        user.app.post_message(events.Paste("\x1b"))
        await user.see("found")
        assert_safe(user)


@pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs bash")
def test_a_shell_reads_a_command_back_exactly():
    words = [AWKWARD, "it's\n\ta\\nb", "\udcff\udcfeface.txt", "a b", "", "$HOME!"]
    command = command_line(["printf", r"%s\0", *words])
    assert command.isprintable()
    echoed = subprocess.run(["bash", "-c", command], capture_output=True, check=True).stdout
    assert echoed.split(b"\0")[:-1] == [os.fsencode(word) for word in words]


async def test_a_name_that_is_not_utf8_can_be_copied():
    async with open_app() as user:
        user.session.choose_sources(("\udcff.txt",))
        await user.press("3", "c")
        assert user.app.clipboard == r"toktui train $'\xff.txt' --headless"
        user.app.copy_to_clipboard("\udcff")
        assert user.app.clipboard == r"\udcff"
