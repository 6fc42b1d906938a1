"""The backup and restore commands on a workspace that is missing, damaged or not writable."""

import gzip
import os
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest
from database_dump import dump_database
from generate_format_fixtures import FIXTURES_DIRECTORY
from sqlalchemy import create_engine, inspect
from workspace_factories import create_accounts, list_students, publish_frame

from core.outreach.playbook import get_default_playbook
from core.workspace.database.connection import DATABASE_URL_VARIABLE, Workspace
from core.workspace.database.dialects import DamagedWorkspaceError
from core.workspace.permissions import LOCAL_USER
from core.workspace.replaced_copies import list_replaced_copies
from core.workspace.repositories.playbooks import load_playbook, save_playbook

SQLITE_ONLY = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
OLD_BACKUP = FIXTURES_DIRECTORY / "0.2.0" / "backup.zip"
PAGE_SIZE = 4096


@pytest.fixture
def backup_path(session, cli, tmp_path):
    create_accounts(session)
    save_playbook(session, get_default_playbook())
    assert cli("backup", "--out", tmp_path / "backup.zip").exit_code == 0
    session.workspace.close()
    return tmp_path / "backup.zip"


def dump_without_audit_log(home):
    with closing(Workspace(home)) as workspace:
        return dump_database(workspace.create_session(LOCAL_USER)) | {"audit_log": []}


def test_backup_rejects_missing_workspace_and_creates_nothing(database, home, cli, tmp_path):
    (path := tmp_path / "backup.zip").write_bytes(b"previous backup")
    result = cli("backup", "--out", path)
    assert result.exit_code == 2 and "no workspace" in result.stderr
    assert [entry.name for entry in tmp_path.iterdir()] == ["backup.zip"] and path.read_bytes() == b"previous backup"
    if database == "postgresql":
        engine = create_engine(os.environ[DATABASE_URL_VARIABLE].replace("postgresql:", "postgresql+psycopg:"))
        assert inspect(engine).get_table_names() == []
        engine.dispose()


def test_backup_of_empty_workspace_does_not_overwrite_existing_file(session, cli, tmp_path):
    (path := tmp_path / "backup.zip").write_bytes(b"previous backup")
    result = cli("backup", "--out", path)
    assert result.exit_code == 2 and "is empty" in result.stderr and path.read_bytes() == b"previous backup"


def test_restore_of_invalid_file_creates_no_workspace(home, cli, tmp_path):
    (path := tmp_path / "backup.zip").write_bytes(b"not a zip")
    assert cli("restore", path).exit_code == cli("restore", tmp_path / "missing.zip").exit_code == 2
    assert not home.exists()


def test_replace_keeps_private_copy_that_undoes_it(backup_path, home, cli):
    expected = dump_without_audit_log(home)
    result = cli("restore", OLD_BACKUP, "--replace")
    (copy_path,) = list_replaced_copies(home)
    assert result.exit_code == 0 and str(copy_path) in result.stdout
    assert copy_path.stat().st_mode & 0o077 == copy_path.parent.stat().st_mode & 0o077 == 0
    assert dump_without_audit_log(home) != expected
    assert cli("restore", copy_path, "--replace").exit_code == 0
    assert dump_without_audit_log(home) == expected and len(list_replaced_copies(home)) == 2


def test_erase_rejects_missing_workspace_and_creates_nothing(database, home, cli):
    result = cli("erase", "S1")
    assert result.exit_code == 2 and "no workspace" in result.stderr and not home.exists()


@SQLITE_ONLY
def test_erase_names_the_replaced_copy(session, backup_path, home, cli):
    publish_frame(session)
    student_id = list_students(session)[0].student_id
    assert cli("backup", "--out", backup_path).exit_code == cli("restore", backup_path, "--replace").exit_code == 0
    (copy_path,) = list_replaced_copies(home)
    result = cli("erase", student_id)
    assert "Erased" in result.stdout and str(copy_path.parent) in result.stderr


def remove_table_from_backup(path):
    incomplete_path = path.with_name("incomplete.zip")
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(incomplete_path, "w") as target:
        for name in set(source.namelist()) - {"playbooks.arrows"}:
            target.writestr(name, source.read(name))
    return incomplete_path


def test_failed_replace_keeps_workspace_and_no_copy(backup_path, home, cli):
    expected = dump_without_audit_log(home)
    assert cli("restore", remove_table_from_backup(backup_path), "--replace").exit_code == 2
    assert dump_without_audit_log(home) == expected and list_replaced_copies(home) == []


def overwrite_playbooks_page(path):
    with closing(sqlite3.connect(path)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'playbooks'").fetchone()
    data = path.read_bytes()
    return data[: (page - 1) * PAGE_SIZE] + b"\xff" * PAGE_SIZE + data[page * PAGE_SIZE :]


CORRUPTIONS = {
    "header": lambda path: b"not a database " * 10 + path.read_bytes()[150:],
    "truncated": lambda path: path.read_bytes()[: 3 * PAGE_SIZE],
    "table page": overwrite_playbooks_page,
    "invalid UTF-8": lambda path: path.read_bytes().replace(b"Checking in", b"Checking\xff\xfe\xfd"),
}


@SQLITE_ONLY
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_damaged_file_is_reported_and_replaced(backup_path, home, cli, corruption):
    expected, backup_bytes, path = dump_without_audit_log(home), backup_path.read_bytes(), home / "workspace.sqlite"
    path.write_bytes(CORRUPTIONS[corruption](path))
    with pytest.raises(DamagedWorkspaceError), closing(Workspace(home)) as workspace:
        load_playbook(workspace.create_session(LOCAL_USER))
    result = cli("backup", "--out", backup_path)
    assert result.exit_code == 2 and "is damaged" in result.stderr and "--replace" in result.stderr
    assert backup_path.read_bytes() == backup_bytes

    damaged_bytes = path.read_bytes()
    assert cli("restore", backup_path).exit_code == 2
    assert cli("restore", remove_table_from_backup(backup_path), "--replace").exit_code == 2
    assert path.read_bytes() == damaged_bytes and list_replaced_copies(home) == []

    result = cli("restore", backup_path, "--replace")
    (copy_path,) = list_replaced_copies(home)
    assert result.exit_code == 0 and str(copy_path) in result.stdout
    assert copy_path.read_bytes() == damaged_bytes and copy_path.stat().st_mode & 0o077 == 0
    assert dump_without_audit_log(home) == expected


def run_backup_on_full_disk(output_path):
    """Simulate a full workspace disk: SQLite cannot extend any file, and the limit is lifted for the output."""
    script = """
import resource, zipfile, core.cli
def set_limit(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
class UnlimitedZipFile(zipfile.ZipFile):
    def __enter__(self):
        set_limit(resource.RLIM_INFINITY)
        return self
zipfile.ZipFile = UnlimitedZipFile
set_limit(0)
core.cli.main()
"""
    command = [sys.executable, "-B", "-c", script, "backup", "--out", output_path]
    return subprocess.run(command, capture_output=True, text=True)


@SQLITE_ONLY
@pytest.mark.skipif(os.name == "nt", reason="needs RLIMIT_FSIZE")
@pytest.mark.parametrize("state", ["closed", "open in a server", "not migrated"])
def test_backup_succeeds_on_full_workspace_disk(session, backup_path, home, cli, tmp_path, monkeypatch, state):
    if state == "not migrated":
        (home / "workspace.sqlite").write_bytes(
            gzip.decompress((FIXTURES_DIRECTORY / "0.2.0" / "workspace.sqlite.gz").read_bytes())
        )
    elif state == "open in a server":
        save_playbook(session, get_default_playbook())
    result = run_backup_on_full_disk(backup_path)
    assert result.returncode == 0 and "audit log" in result.stderr, result.stderr
    monkeypatch.setenv("STAYCOURSE_HOME", str(tmp_path / "other"))
    assert cli("restore", backup_path).exit_code == 0
    restored, expected = dump_without_audit_log(tmp_path / "other"), dump_without_audit_log(home)
    assert restored["playbooks"] == expected["playbooks"]
    assert {name: len(rows) for name, rows in restored.items()} == {name: len(rows) for name, rows in expected.items()}
