import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import mariadb_server
import postgres
import pytest
from hypothesis import HealthCheck, settings

from core.cli import main
from core.modeling.learners.neural import is_installed
from core.server.oidc import REQUIRED_SETTINGS
from core.workflows.mail.settings import SENDER_VARIABLE, SMTP_URL_VARIABLE
from core.workflows.scoring.spark.session import find_missing_dependency
from core.workspace.database.connection import DATABASE_URL_VARIABLE, Workspace
from core.workspace.permissions import LOCAL_USER

settings.register_profile("quick", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("quick")
# At import, so that no test and no module-scoped server sends e-mail through the developer's mail server.
for variable in (SMTP_URL_VARIABLE, SENDER_VARIABLE):
    os.environ.pop(variable, None)


def require_dependency(is_available, reason):
    if not is_available:
        (pytest.fail if os.environ.get("STAYCOURSE_TEST_EVERYTHING") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data_directory():
    """The public data sets that docs/contributing.md lists."""
    directory = Path(os.environ.get("STAYCOURSE_DATA") or Path(__file__).parents[2] / "shared" / "data")
    require_dependency(directory.is_dir(), f"the public data is not in {directory}; set STAYCOURSE_DATA")
    return directory


@pytest.fixture
def deep_learning():
    require_dependency(is_installed(), "Keras and JAX are not installed; install the extra 'deep'")


@pytest.fixture(scope="session")
def pyspark():
    require_dependency(not find_missing_dependency(), find_missing_dependency())


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Use a temporary `STAYCOURSE_HOME`, so that no test touches the developer's workspace."""
    monkeypatch.setenv("STAYCOURSE_HOME", str(tmp_path / "home"))
    for name in (DATABASE_URL_VARIABLE, *REQUIRED_SETTINGS):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def postgresql():
    """Yield a function that creates an empty database and returns its URL."""
    require_dependency(postgres.BIN_DIRECTORY, "PostgreSQL's server is not installed")
    with postgres.run_postgres() as create_database:
        yield create_database


@pytest.fixture(scope="session")
def mariadb():
    """Yield a function that creates an empty database and returns its URL."""
    require_dependency(mariadb_server.SERVER_PROGRAM, "MariaDB's server is not installed")
    with mariadb_server.run_mariadb() as create_database:
        yield create_database


@pytest.fixture
def database():
    """SQLite, except under tests/workspace, where each test runs on both."""


@pytest.fixture
def session(home, database):
    workspace = Workspace(home)
    yield workspace.create_session(LOCAL_USER)
    workspace.engine.dispose()


@pytest.fixture(scope="session")
def chromium():
    from browser.page_driver import CHROMIUM

    require_dependency(CHROMIUM, "chromium is not installed; set CHROMIUM to its path")


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.exit_code == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def cli(monkeypatch, capsys):
    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["staycourse", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    return run_command
