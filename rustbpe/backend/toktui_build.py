"""The build backend: maturin, once the top-level folders are linked into the package.

maturin cannot rename folders, and `cli` or `engine` must not become import names.
"""

import sys
from pathlib import Path

from maturin import *  # noqa: F403  (every PEP 517 hook)

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "rustbpe" / "python" / "toktui"


def link_into_package(name: str) -> None:
    link = PACKAGE / name
    if link.is_dir():  # linked already, or a real folder in an sdist
        return
    if sys.platform == "win32":  # junctions need no privilege, unlike symbolic links
        import _winapi

        _winapi.CreateJunction(str(ROOT / name), str(link))
    else:
        link.symlink_to(Path("../../..") / name)


for folder in ("cli", "engine", "themes", "tui"):
    link_into_package(folder)
