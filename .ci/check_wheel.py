"""Checks that a wheel holds the package's tracked files, the compiled core, and nothing else."""

import re
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("cli", "engine", "themes", "tui", "rustbpe/python/toktui")
CORE = re.compile(r"toktui/rustbpe/_core(\.abi3\.so|\.pyd)")
METADATA = re.compile(r"toktui-[^/]+\.dist-info/.+")


def tracked_files() -> set[str]:
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", *FOLDERS], cwd=ROOT, encoding="utf-8"
    )
    paths = filter(None, listing.split("\0"))
    return {f"toktui/{path.removeprefix('rustbpe/python/toktui/')}" for path in paths}


def problems(wheel: Path) -> list[str]:
    with ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if not METADATA.fullmatch(name)}
    cores = set(filter(CORE.fullmatch, shipped))
    expected = tracked_files()
    return [
        *([] if len(cores) == 1 else [f"{len(cores)} compiled cores instead of one"]),
        *(f"missing {name}" for name in sorted(expected - shipped)),
        *(f"stray {name}" for name in sorted(shipped - expected - cores)),
    ]


if __name__ == "__main__":
    (wheel,) = map(Path, sys.argv[1:])
    if found := problems(wheel):
        sys.exit("\n  ".join([f"{wheel.name}:", *found]))
    print(f"{wheel.name} holds what it should.")
