"""Makes the pictures and the recording in docs/images/, by driving the app on the built-in sample.

    python scripts/screenshots.py

It needs Pillow, rsvg-convert and DejaVu Sans Mono; pngquant makes the files smaller. The baselines
come from TIKTOKEN_CACHE_DIR, or are downloaded.
"""

import asyncio
import contextlib
import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from picture import save_png
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
SIZE = (140, 40)
RECORDING_SIZE = (100, 26)

sys.path.insert(0, str(ROOT / "tests"))


def screenshot(user: Any) -> str:
    if str(Path.home()) in user.text:
        raise SystemExit(f"The screen shows a path of this machine:\n{user.text}")
    return str(user.app.export_screenshot())


async def record(path: Path) -> None:
    """Type into the playground, train, replay the merges, and see where the cuts differ."""
    from support.app import open_app

    frames: list[tuple[str, float]] = []  # each screen, and the seconds for which it is shown
    async with open_app(size=RECORDING_SIZE) as user:

        async def after(*keys: str, seconds: float = 2.5) -> None:
            await user.press(*keys)
            await user.settle()
            frames.append((screenshot(user), seconds))

        await after(seconds=2.5)
        user.page.editor.text = ""
        for word in (
            "Tokenizers ",
            "cut ",
            "unbelievably ",
            "strangely: ",
            "1234567, ",
            "안녕하세요",
        ):
            user.page.editor.insert(word)
            await after(seconds=0.45)
        await after(seconds=1.2)
        await after("3", seconds=1.5)
        await after("enter", seconds=2.5)
        await after("right", seconds=0.8)
        for _ in range((len(user.page.view.replay.steps) - 1) // 3):
            await after("right", "right", "right", seconds=0.25)
        await after(seconds=1.5)
        await after("enter", seconds=3)
        await after("5", seconds=3.5)

    images = []
    for svg, _ in frames:
        save_png(svg, frame := Path("frame.png"))
        with Image.open(frame) as image:
            images.append(image.convert("RGBA"))
    durations = [round(seconds * 1000) for _, seconds in frames]
    images[0].save(path, save_all=True, append_images=images[1:], duration=durations, loop=0)


async def take_pictures(folder: Path) -> None:
    from support.app import open_app

    async with open_app(size=SIZE) as user:

        async def after(*keys: str) -> None:
            await user.settle()
            for key in keys:
                await user.press(key)
                await user.settle()

        def snap(name: str) -> None:
            save_png(screenshot(user), folder / f"{name}.png")

        async def train(**fields: str) -> None:
            await after("3", "n")
            for name, value in fields.items():
                await user.fill(name, value)
            await after("escape", "enter")

        await after()
        snap("start")
        await train(vocab_size="4096")
        await after("8", "enter")  # the sample is too small for a cure of the larger runs
        snap("audit")
        await train(vocab_size="16384", superword_from="13000", name="superwords")
        await train(superword_from="")
        await after(*["left"] * 14)
        snap("train")
        await after("enter")
        snap("evaluate")
        await after("5")
        snap("inspect")
        await after("7")
        snap("runs")
        await after("2", "enter")
        snap("tune")
        user.app.restyle(theme="light")
        await after("6")
        await after("enter")
        snap("export")


@contextlib.contextmanager
def new_user() -> Iterator[None]:
    """An empty home, so that no run or path of the real one is shown."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        home = Path.cwd()
        os.environ["HOME"] = str(home)
        os.environ["TOKTUI_HOME"] = str(home / ".local/share/toktui")
        os.environ["NANOCHAT_BASE_DIR"] = str(home / ".cache/nanochat")
        (home / "project").mkdir()
        with contextlib.chdir(home / "project"):
            yield


def main() -> None:
    gc.disable()  # the app holds collections off too; their pauses would show in the timings
    images = ROOT / "docs" / "images"
    with new_user():
        asyncio.run(take_pictures(images))
    with new_user():
        asyncio.run(record(images / "tour.gif"))


if __name__ == "__main__":
    main()
