import pytest
from smtp_server import use_smtp_server


@pytest.fixture
def smtp_server(tmp_path, monkeypatch):
    with use_smtp_server(tmp_path, monkeypatch) as server:
        yield server
