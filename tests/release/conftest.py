import pytest

from support import release


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch, isolated):
    """The working directory and $TOKTUI_HOME hold what the release wrote."""
    release.stand_up(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKTUI_HOME", str(tmp_path / "home"))
