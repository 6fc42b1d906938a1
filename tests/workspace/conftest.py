import pytest

from core.workspace.database.connection import DATABASE_URL_VARIABLE


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, home, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv(DATABASE_URL_VARIABLE, request.getfixturevalue("postgresql")())
    return request.param
