import io
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from core.errors import InputError
from core.workflows.datasets.uci_download import add_uci_cohort
from core.workspace.repositories.cohorts import list_cohorts


@contextmanager
def serve_mirror(directory, monkeypatch, content):
    (directory / "uci.zip").write_bytes(content)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)) as server:
        monkeypatch.setenv("STAYCOURSE_UCI_URL", f"http://127.0.0.1:{server.server_port}/uci.zip")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield
        finally:
            server.shutdown()


def create_zip(lines):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", b"".join(lines))
    return buffer.getvalue()


@pytest.fixture
def lines(data_directory):
    return (data_directory / "uci697/data.csv").read_bytes().splitlines(keepends=True)


def test_add_uci_cohort_stores_enrolled_students_as_unlabelled(session, tmp_path, monkeypatch, lines):
    with serve_mirror(tmp_path, monkeypatch, create_zip(lines)):
        add_uci_cohort(session)
    (cohort,) = list_cohorts(session)
    assert (cohort.size.student_count, cohort.labelled_count, cohort.unlabelled_count) == (4424, 3630, 794)


@pytest.mark.parametrize(
    "make_content", [lambda lines: create_zip(lines[:900]), lambda _: b"<html>Sign in to the network</html>"]
)
def test_add_uci_cohort_rejects_unexpected_content(session, tmp_path, monkeypatch, lines, make_content):
    with (
        serve_mirror(tmp_path, monkeypatch, make_content(lines)),
        pytest.raises(InputError, match="What was downloaded is not"),
    ):
        add_uci_cohort(session)
    assert not list_cohorts(session)


def test_add_uci_cohort_explains_manual_download_when_offline(session, tmp_path, monkeypatch):
    with serve_mirror(tmp_path, monkeypatch, b""):
        pass
    with pytest.raises(InputError, match=r"offline.*upload it"):
        add_uci_cohort(session)
