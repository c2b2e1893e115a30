import pytest


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    """Writes a file, and returns its relative path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def tiny_windows(monkeypatch):
    """Puts many cuts into a small file."""
    monkeypatch.setattr("toktui.engine.sources.kinds.boundaries.WINDOW_BYTES", 16)
