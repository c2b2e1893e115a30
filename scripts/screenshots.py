"""Makes the pictures in docs/images/, by driving the app on the built-in sample.

    python scripts/screenshots.py

It needs rsvg-convert and DejaVu Sans Mono; pngquant makes the files smaller. The baselines come
from TIKTOKEN_CACHE_DIR, or are downloaded.
"""

import asyncio
import contextlib
import gc
import os
import sys
import tempfile
from pathlib import Path

from picture import save_png

ROOT = Path(__file__).resolve().parents[1]
SIZE = (140, 40)

sys.path.insert(0, str(ROOT / "tests"))


async def take_pictures(folder: Path) -> None:
    from support.app import open_app

    async with open_app(size=SIZE) as user:

        async def after(*keys: str) -> None:
            await user.press(*keys)
            await user.settle()

        def snap(name: str) -> None:
            if str(Path.home()) in user.text:
                raise SystemExit(f"{name} shows a path of this machine:\n{user.text}")
            save_png(user.app.export_screenshot(), folder / f"{name}.png")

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
        await after("2", "enter")
        snap("tune")
        user.app.restyle(theme="light")
        await after("6")
        await after("down", "down", "down", "down", "space", "enter")
        snap("export")


def main() -> None:
    gc.disable()  # the app holds collections off too; their pauses would show in the timings
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        home = Path.cwd()
        os.environ["HOME"] = str(home)
        os.environ["TOKTUI_HOME"] = str(home / ".local/share/toktui")
        os.environ["NANOCHAT_BASE_DIR"] = str(home / ".cache/nanochat")
        (home / "project").mkdir()
        with contextlib.chdir(home / "project"):
            asyncio.run(take_pictures(ROOT / "docs" / "images"))


if __name__ == "__main__":
    main()
