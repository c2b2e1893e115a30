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
RECORDING_SIZE = (110, 32)

sys.path.insert(0, str(ROOT / "tests"))


def screenshot(user: Any) -> str:
    if str(Path.home()) in user.text:
        raise SystemExit(f"The screen shows a path of this machine:\n{user.text}")
    return str(user.app.export_screenshot())


async def record(path: Path) -> None:
    """Train, evaluate, audit, forbid the worst tokens, and train again."""
    from support.app import open_app

    frames: list[tuple[str, float]] = []  # each screen, and the seconds for which it is shown
    async with open_app(size=RECORDING_SIZE) as user:

        async def after(*keys: str, seconds: float = 2.5) -> None:
            await user.press(*keys)
            while user.session.jobs.running:
                frames.append((screenshot(user), 0.3))
                await asyncio.sleep(0.3)
            await user.settle()
            frames.append((screenshot(user), seconds))

        await after(seconds=1.5)
        await after("3", seconds=1)
        await user.fill("vocab_size", "4096")
        await after(seconds=1)
        await after("enter")
        await after("enter")
        await after("8", "enter", seconds=3.5)
        await after("a", seconds=1.5)
        await after("enter", seconds=4)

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
            await user.press(*keys)
            await user.settle()

        def snap(name: str) -> None:
            save_png(screenshot(user), folder / f"{name}.png")

        await after("3")
        await user.fill("vocab_size", "16384")
        await after("enter")
        user.page.view.feed.action_step(3000)
        await after()
        snap("train")
        await after("enter")
        snap("evaluate")
        await after("5")
        snap("inspect")
        await after("8", "enter")
        snap("audit")
        await after("2", "enter")
        snap("tune")
        user.app.restyle(theme="light")
        await after("6")
        await after("down", "down", "down", "down", "space", "enter")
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
