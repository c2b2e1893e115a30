import sys
import unicodedata
from pathlib import Path

import pytest

from support.sweeps import sweep
from toktui.engine.base.display import visible


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2J\a", r"\x1b[2J\x07"),
        ("a\r\n\tb", r"a\r\n\tb"),
        ("\x9b31m", r"\u009b31m"),
        ("gpj.\u202eexe", r"gpj.\u202eexe"),
        ("\U000e0041", r"\U000e0041"),
        (b"caf\xc3", r"caf\xc3"),
        (b"\x9b", r"\x9b"),
        ("\udbc0", r"\udbc0"),
        (Path("bad\udcff.txt"), r"bad\xff.txt"),
    ],
)
def test_hidden_things_are_spelled_out(text, shown):
    assert visible(text) == shown


@pytest.mark.parametrize(
    "text", ["[b]x[/b] :smile:", "हिन्दी", "世界\u3000!", "👩\u200d💻", r"C:\x"]
)
def test_ordinary_text_is_untouched(text):
    assert visible(text) == visible(text.encode()) == text


def test_tokens_that_look_alike_are_told_apart():
    tokens = [" ", "·", "\xa0", "\u3000", "\n", "↵", "\t", "→", "\r", "\u200d"]
    shown = [visible(token, whitespace=True) for token in tokens]
    assert len(set(shown)) == len(tokens)
    assert all(text.isprintable() and text.strip() for text in shown)


def test_line_breaks_can_stay():
    assert visible("a b\r\nc", multiline=True) == "a b\\r\nc"
    assert visible("a b\nc", multiline=True, whitespace=True) == "a·b↵\nc"


@pytest.mark.parametrize("whitespace", sweep([False, True], quick=1))
def test_no_code_point_reaches_the_terminal_as_a_control(whitespace):
    shown = set(visible("".join(map(chr, range(sys.maxunicode + 1))), whitespace=whitespace))
    assert not {"Cc", "Cs", "Zl", "Zp"} & set(map(unicodedata.category, shown))
    assert not shown & set("\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068")
