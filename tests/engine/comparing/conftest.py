import pytest

from support.comparing import write_corpora


@pytest.fixture(autouse=True)
def corpora(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpora()
