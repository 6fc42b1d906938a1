import subprocess
import sys

import pytest

from core.workflows import temporary_files
from core.workflows.atomic_write import open_output_file, write_files

KILLED_WRITER = """
import os, signal, sys
from pathlib import Path
from core.workflows import atomic_write, temporary_files

if sys.argv[2] == "named":
    temporary_files._open_unnamed_file = lambda directory: None
with atomic_write.open_output_file(Path(sys.argv[1])) as file:
    file.write(b"student data")
    file.flush()
    os.kill(os.getpid(), signal.SIGTERM)
"""


def run_killed_writer(path, kind):
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, path, kind]).returncode in (-15, 15)


def test_killed_writer_leaves_no_file_with_o_tmpfile(tmp_path):
    if not (probe := temporary_files._open_unnamed_file(tmp_path)):
        pytest.skip("the file system has no O_TMPFILE")
    probe.close()
    (path := tmp_path / "backup.zip").write_bytes(b"previous")
    run_killed_writer(path, "unnamed")
    assert [entry.name for entry in tmp_path.iterdir()] == ["backup.zip"] and path.read_bytes() == b"previous"


def test_orphaned_temporary_file_is_visible_and_removed_by_next_write(tmp_path):
    run_killed_writer(tmp_path / "backup.zip", "named")
    (orphan,) = tmp_path.iterdir()
    assert not orphan.name.startswith(".") and orphan.stat().st_mode & 0o077 == 0
    write_files({tmp_path / "scores.csv": b"complete"})
    assert [entry.name for entry in tmp_path.iterdir()] == ["scores.csv"]


def test_cleanup_removes_legacy_backup_and_keeps_user_files(tmp_path):
    (tmp_path / ".staycourse-k3_x9a0b").write_bytes(b"PK\x03\x04 truncated")
    user_files = {".staycourse-settings", "staycourse-notes.partial"}
    for name in user_files:
        (tmp_path / name).write_text("user data")
    write_files({tmp_path / "backup.zip": b"complete"})
    assert {entry.name for entry in tmp_path.iterdir()} == user_files | {"backup.zip"}


def test_cleanup_keeps_temporary_file_of_live_writer(tmp_path, monkeypatch):
    monkeypatch.setattr(temporary_files, "_open_unnamed_file", lambda directory: None)
    with open_output_file(tmp_path / "first") as file:
        file.write(b"first")
        file.flush()
        write_files({tmp_path / "second": b"second"})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"first": b"first", "second": b"second"}
