"""Uses the toktui that is installed beside this Python, from a folder outside the checkout."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

TEXT = "Grüße, 世界! def main():\r\n\treturn 1234\n".encode()
OPEN_THE_APP = """
import asyncio
from toktui.tui.app import ToktuiApp

async def main():
    async with ToktuiApp().run_test() as pilot:
        await pilot.pause()

asyncio.run(main())
"""


def main(folder: Path) -> None:
    toktui = Path(sysconfig.get_path("scripts"), "toktui")
    environment = os.environ | {"TOKTUI_HOME": str(folder / "home"), "TOKTUI_OFFLINE": "1"}

    def run(*command: str | Path) -> bytes:
        return subprocess.check_output(command, cwd=folder, env=environment)

    (folder / "text.txt").write_bytes(TEXT)
    run(toktui, "train", "sample", "--headless", "--vocab-size", "2000", "--name", "smoke")
    run(toktui, "export", "smoke", "--format", "pickle", "--out", "smoke.pkl")
    run(toktui, "eval", "smoke", "--against", "smoke.pkl")
    run(toktui, "encode", "smoke.pkl", "text.txt", "--out", "text.npy", "--delimiter", "none")
    if (decoded := run(toktui, "decode", "smoke", "text.npy")) != TEXT:
        sys.exit(f"Decoding gave {decoded!r} instead of {TEXT!r}.")
    run(sys.executable, "-c", OPEN_THE_APP)
    print(f"{toktui} trains, exports, evaluates, encodes, decodes and opens the app.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
