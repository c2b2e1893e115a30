import pytest

from toktui.engine.chat import sandbox


@pytest.fixture(autouse=True)
def close_workers(monkeypatch):
    """A job ends by closing the processes that render. Here they stay, to save starting more."""
    close = sandbox.close_idle
    monkeypatch.setattr(sandbox, "close_idle", lambda: None)
    return close
