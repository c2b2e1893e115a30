"""Turns Textual's SVG screenshot into a small PNG. Needs rsvg-convert and DejaVu Sans Mono.

Other scripts need a font too, such as Debian's fonts-noto-cjk and fonts-noto-core.
"""

import html
import re
import shutil
import subprocess
from pathlib import Path

from rich.cells import cell_len

CELL_WIDTH = 12.2  # Rich's grid

_TEXT = re.compile(r'<text class="([^"]+)" x="([\d.]+)" y="([\d.]+)" textLength[^>]*>(.*?)</text>')
# A word in an Indic script is shaped as a whole, and a combining mark stays with its letter.
_GLYPH = re.compile("◌?[\u0900-\u0dff]+|.[\u0300-\u036f]*")
_BRAILLE_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))


def save_png(svg: str, path: Path, zoom: float = 0.75) -> None:
    svg = re.sub(r"font-family: (Fira Code, monospace|arial)", "font-family: DejaVu Sans Mono", svg)
    svg = _TEXT.sub(_on_the_grid, svg.replace("font-size: 20px", "font-size: 20.4px"))
    subprocess.run(["rsvg-convert", f"--zoom={zoom}", "-o", path], input=svg.encode(), check=True)
    if shutil.which("pngquant"):
        subprocess.run(["pngquant", "--nofs", "--force", "--output", path, "128", path], check=True)


def _on_the_grid(match: re.Match[str]) -> str:
    """Place each glyph in its cell, as a terminal does and rsvg does not."""
    style, x, y = match[1], float(match[2]), float(match[3])
    shapes = []
    for glyph in _GLYPH.findall(html.unescape(match[4])):
        if 0x2800 <= ord(glyph[0]) <= 0x28FF:
            shapes += (
                f'<circle class="{style}" r="1.9" cx="{x + 3 + 6 * i}" cy="{y - 15 + 6.1 * j}"/>'
                for bit, (i, j) in enumerate(_BRAILLE_DOTS)
                if ord(glyph) >> bit & 1
            )
        elif glyph.strip():
            shapes.append(f'<text class="{style}" x="{x}" y="{y}">{html.escape(glyph)}</text>')
        x += cell_len(glyph) * CELL_WIDTH
    return "".join(shapes)
