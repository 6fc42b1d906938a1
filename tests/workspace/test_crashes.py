"""Real processes that are killed at each statement of a write, or that run out of disk space."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from database_dump import dump_database
from sqlalchemy import event
from workspace_factories import get_model_file, list_students, log_contact, make_current_frame, publish_frame

from core.errors import InputError
from core.workspace.repositories.contact_log import list_entries

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs fork and SIGKILL")

# Forks a child for each INSERT or UPDATE, and kills it after that statement. The last child is killed just after its
# commit. Prints the workspace's total row count after each child.
CRASH_SCRIPT = """
import itertools, os, signal, sys
from datetime import date
from pathlib import Path
from sqlalchemy import event, func, select
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.outreach.contact_log import ContactEntry
from core.workflows.datasets.draft import CohortDraft
from core.workflows.publishing.as_of import AsOf
from core.workflows.publishing.publish import publish_files
from core.workspace.database.connection import Workspace, get_default_home
from core.workspace.database.schema import metadata
from core.workspace.permissions import LOCAL_USER
from core.workspace.repositories.contact_log import log_entry

operation, cohort_path, model_path, student_key = sys.argv[1:]
sources, model_file = read_sources(InputFile.from_path(Path(cohort_path))), InputFile.from_path(Path(model_path))
run_operation = {
    "upload": lambda session: CohortDraft.from_upload(sources).save(session, "Next week"),
    "publish": lambda session: publish_files(session, sources, [model_file], AsOf(date.today())),
    "log": lambda session: log_entry(
        session, student_key, ContactEntry("contact", date.today(), "Email", "Reached"), "token"
    ),
}[operation]
workspace = Workspace(get_default_home())
for kill_index in itertools.count():
    workspace.engine.dispose()
    reader, writer = os.pipe()
    if os.fork() == 0:
        write_counter = itertools.count()

        @event.listens_for(workspace.engine, "after_cursor_execute")
        def kill_at_statement(connection, cursor, statement, *args):
            if statement.startswith(("INSERT", "UPDATE")) and next(write_counter) == kill_index:
                os.kill(os.getpid(), signal.SIGKILL)

        run_operation(workspace.create_session(LOCAL_USER))
        os.write(writer, b"committed")
        os.kill(os.getpid(), signal.SIGKILL)
    os.close(writer)
    assert os.WTERMSIG(os.wait()[1]) == signal.SIGKILL
    with workspace.engine.connect() as connection:
        print(sum(connection.scalar(select(func.count()).select_from(table)) for table in metadata.sorted_tables))
    if os.read(reader, 9):
        break
"""


@pytest.fixture
def input_paths(session, tmp_path):
    publish_frame(session)
    log_contact(session, list_students(session)[0], "Confirmed earlier")
    make_current_frame().iloc[1:].to_csv(tmp_path / "next.csv", index=False)
    (tmp_path / "model").write_bytes(get_model_file().data)
    return tmp_path / "next.csv", tmp_path / "model"


@pytest.mark.parametrize("operation", ["upload", "publish", "log"])
def test_write_is_atomic_under_sigkill(session, input_paths, operation):
    command = [
        sys.executable,
        "-c",
        CRASH_SCRIPT,
        operation,
        *input_paths,
        list_students(session)[1].student_key,
    ]
    initial_count = sum(map(len, dump_database(session).values()))
    result = subprocess.run(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, check=True, timeout=120)
    *killed_counts, committed_count = map(int, result.stdout.split())
    # The student is already registered, so logging inserts only the entry and its audit event.
    assert len(killed_counts) >= (2 if operation == "log" else 3)
    assert set(killed_counts) == {initial_count} and committed_count > initial_count
    assert "Confirmed earlier" in [history.entry.note for history in list_entries(session)]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_full_database_rejects_writes_and_recovers(session, input_paths):
    student, expected, engine = (
        list_students(session)[0],
        dump_database(session),
        session.workspace.engine,
    )

    def limit_page_count(connection, _record):
        connection.execute("PRAGMA max_page_count = 1")

    event.listen(engine, "connect", limit_page_count)
    engine.dispose()
    for write in (
        lambda: publish_frame(session, make_current_frame().iloc[1:]),
        lambda: log_contact(session, student, "学" * 10_000),
    ):
        with pytest.raises(InputError, match=r"disk is full.*was not saved"):
            write()
    assert dump_database(session) == expected
    event.remove(engine, "connect", limit_page_count)
    engine.dispose()
    assert publish_frame(session, make_current_frame().iloc[1:]).student_count == 299


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_commands_exit_cleanly_at_file_size_limit(session, input_paths, tmp_path):
    script = "import resource, core.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000,) * 2); core.cli.main()"
    expected = dump_database(session)
    session.workspace.engine.dispose()
    for arguments in (
        ["publish", input_paths[0], "--model", input_paths[1]],
        ["backup", "--out", tmp_path / "backup.zip"],
    ):
        command = [sys.executable, "-c", script, *arguments]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 2 and "Traceback" not in result.stderr, result.stderr
    assert dump_database(session) | {"audit_log": []} == expected | {"audit_log": []}
    assert {path.name for path in tmp_path.iterdir()} == {"home", "next.csv", "model"}
