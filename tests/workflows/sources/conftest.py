import pytest


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def source_url(request, tmp_path, monkeypatch):
    """The URL of an empty database, configured as the connection `sis`."""
    if request.param == "sqlite":
        (tmp_path / "sis #1.db").touch()
        url = f"sqlite:///{tmp_path / 'sis #1.db'}"
    else:
        url = request.getfixturevalue(request.param)()
    monkeypatch.setenv("STAYCOURSE_CONNECTION_SIS", url)
    return url
