import pytest
from textual.color import Color

from toktui.themes import SERIES_COLORS, TOKEN_COLORS, load_themes


def contrast(one, other):
    """WCAG 2's ratio."""

    def luminance(color):
        channels = Color.parse(color).normalized
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    darker, lighter = sorted([luminance(one), luminance(other)])
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize(("name", "least"), [("dark", 4.5), ("light", 4.5), ("high-contrast", 7)])
def test_text_is_legible_on_what_it_is_drawn_on(tmp_path, name, least):
    colors = load_themes(tmp_path)[0][name].variables
    inks = ["foreground", "muted", "primary", "accent", "success", "warning", "error"]
    pairs = [(ink, paper) for ink in inks for paper in ("background", "surface", "selection")]
    pairs += [("token-text", f"token-{i}") for i in range(TOKEN_COLORS)]
    pairs += [(f"series-{i}", "background") for i in range(SERIES_COLORS)]
    pairs += [("on-primary", "primary")]
    ratios = {pair: contrast(colors[pair[0]], colors[pair[1]]) for pair in pairs}
    assert {pair: ratio for pair, ratio in ratios.items() if ratio < least} == {}


def test_the_terminal_theme_uses_only_the_terminals_colours(tmp_path):
    theme = load_themes(tmp_path)[0]["terminal"]
    assert theme.ansi
    assert all(color.startswith(("ansi_", "dim")) for color in theme.variables.values())


def test_a_users_theme_needs_only_what_differs(tmp_path):
    content = (
        'format_version = 1\ndark = false\n[colors]\nprimary = "red"\ntokens = ["#111", "#222"]'
    )
    (tmp_path / "my sepia.toml").write_text(content, encoding="utf-8")
    themes, warnings = load_themes(tmp_path)
    mine = themes["my-sepia"]
    assert warnings == []
    assert (mine.primary, mine.background) == ("#FF0000", themes["light"].background)
    assert [mine.variables[f"token-{i}"] for i in range(3)] == ["#111111", "#222222", "#111111"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"colors = [", "Invalid value"),
        (b"\xff\xfe", "utf-8"),
        (b"format_version = 2", "upgrade"),
        (b"dark = 3", "Expected `bool`, got `int` - at `$.dark`"),
        (b"colours = {}", "'colours' is not one of"),
        (b"[colors]\nprimry = 'red'", "'primry' is not one of"),
        (b"[colors]\nprimary = 'blurple'", "'blurple' is not a colour"),
        (b"[colors]\nprimary = 'rgb(1,2)'", "not a colour"),
        (b"[colors]\nseries = 'red'", "two colours or more"),
    ],
)
def test_a_broken_theme_warns_and_is_left_out(tmp_path, content, complaint):
    (tmp_path / "broken.toml").write_bytes(content)
    themes, [warning] = load_themes(tmp_path)
    assert list(themes) == ["dark", "light", "high-contrast", "terminal"]
    assert "broken.toml" in warning
    assert complaint in warning
