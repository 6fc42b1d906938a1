import json

import pandas as pd
import pytest
import workspace_factories
from database_dump import dump_database
from factories import get_simulated_dataset, make_source_tables
from sqlalchemy import text

from core.errors import InputError
from core.workflows.datasets.draft import CohortDraft
from core.workspace.database import dialects, vacuum
from core.workspace.database.connection import Workspace
from core.workspace.permissions import LOCAL_USER, Permission
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.cohorts import list_cohorts, load_sources
from core.workspace.repositories.contact_log import list_entries
from core.workspace.repositories.jobs import add_job
from core.workspace.repositories.students.erasure import ResidualDataCause, erase_student, export_student, find_student

ID, NAME, NOTE = "X7734q", "Zebedee Unique", "A note about Zebedee"


@pytest.fixture
def stored_row_count(session):
    """Store one student on two lists, in a log, in a warning, and in a joined table and records.

    Return their file row count.
    """
    frame = workspace_factories.make_current_frame()
    old_id = frame["student_id"][0]
    frame.loc[0, ["student_id", "name", "email"]] = [ID, NAME, f"{ID}@example.edu"]
    workspace_factories.publish_frame(session, frame, age_days=7)
    workspace_factories.publish_frame(session, pd.concat([frame.iloc[:1], frame]))
    for student in workspace_factories.list_students(session, search=NAME)[:1] + workspace_factories.list_students(
        session, search="n001"
    ):
        workspace_factories.log_contact(session, student, NOTE if student.name == NAME else "Someone else's")
    records = get_simulated_dataset().records.replace({"student_id": {old_id: ID.upper()}})
    housing = pd.DataFrame({"student_id": frame["student_id"], "hall": "North"})
    CohortDraft.from_upload(make_source_tables(frame, joins=[housing], records=[records])).save(session, "With records")
    return int((records["student_id"] == ID.upper()).sum()) + 5


def dump_workspace_text(session):
    tables = [table for cohort in list_cohorts(session) for table in load_sources(session, cohort.id).tables]
    return (
        str(dump_database(session) | {"file_parts": [], "models": []})
        + "".join(table.frame.to_csv() for table in tables)
    ).lower()


def test_export_contains_all_and_only_the_students_data(session, stored_row_count):
    exported = export_student(session, f" {ID.lower()} ")
    document = json.loads(exported)
    assert sum(len(file["rows"]) for file in document["files"]) == stored_row_count
    assert len(document["lists"]) == 3 and document["contact_log"][0][0]["entry"]["note"] == NOTE
    assert document["audit_log"][0]["action"] == "logged" and b"pupil" not in exported
    with pytest.raises(InputError, match="Nothing is held"):
        export_student(session, "0" + ID)


def test_erasure_removes_all_and_only_the_students_data(session, stored_row_count, home):
    other_students, audit_event_count = (
        workspace_factories.list_students(session, search="pupil"),
        len(read_audit_log(session)),
    )
    assert ID.lower() in dump_workspace_text(session) and find_student(session, ID).identity.name == NAME
    assert erase_student(session, ID).summaries[ID].row_count == stored_row_count

    assert ID.lower() not in dump_workspace_text(session) and "zebedee" not in dump_workspace_text(session)
    for file in home.iterdir():
        assert b"zebedee" not in file.read_bytes().lower() and ID.lower().encode() not in file.read_bytes().lower()
    assert len(read_audit_log(session)) == audit_event_count + 1 and "(erased)" in set(
        read_audit_log(session)["student"]
    )
    assert workspace_factories.list_students(session) == other_students and [
        history.entry.note for history in list_entries(session)
    ] == ["Someone else's"]
    assert {cohort.size.student_count for cohort in list_cohorts(session)} == {299}
    assert find_student(session, ID) is None and erase_student(session, ID).not_found == [ID]


def test_erasure_deletes_published_cohort_with_one_student(session):
    frame = workspace_factories.make_current_frame().iloc[:1]
    workspace_factories.publish_frame(session, frame)
    (summary,) = erase_student(session, frame["student_id"][0]).summaries.values()
    assert summary.row_count == 1
    assert list_cohorts(session) == []


def test_erasure_is_rejected_while_job_runs(session):
    workspace_factories.publish_frame(session)
    add_job(session, "Scoring", {"kind": "score"})
    with pytest.raises(InputError, match="job is running"):
        erase_student(session, workspace_factories.make_current_frame()["student_id"][0])
    assert len(workspace_factories.list_students(session)) == 300


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_erasure_purges_postgresql_tables_indexes_and_statistics(session, stored_row_count):
    engine = session.workspace.engine.execution_options(isolation_level="AUTOCOMMIT")
    files = text(
        "WITH tables AS (SELECT oid, reltoastrelid FROM pg_class WHERE relfilenode > 0"
        " AND relnamespace = CAST(current_schema() AS regnamespace) OR relname = 'pg_statistic')"
        " SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class"
        " WHERE oid IN (SELECT oid FROM tables UNION SELECT reltoastrelid FROM tables)"
    )

    def read_relation_files():
        with engine.connect() as connection:
            connection.execute(text("CHECKPOINT"))
            return b"".join(connection.scalars(files)).lower()

    with engine.connect() as connection:
        # Other tests' schemas share pg_statistic and have the same student, so autovacuum must not analyse them again.
        other_tables = "SELECT CAST(relid AS regclass) FROM pg_stat_user_tables WHERE schemaname <> current_schema()"
        for table in connection.scalars(text(other_tables)).all():
            connection.execute(text(f"ALTER TABLE {table} SET (autovacuum_enabled = false)"))
        other_relations = "SELECT oid FROM pg_class WHERE relnamespace <> CAST(current_schema() AS regnamespace)"
        connection.execute(text(f"DELETE FROM pg_statistic WHERE starelid IN ({other_relations})"))
    assert ID.lower().encode() in read_relation_files()
    erase_student(session, ID)
    assert ID.lower().encode() not in read_relation_files() and b"zebedee" not in read_relation_files()


def test_erasure_reports_residue_while_reader_holds_snapshot(session, monkeypatch):
    workspace_factories.publish_frame(session)
    for module in (dialects, vacuum):
        monkeypatch.setattr(module, "LOCK_TIMEOUT_SECONDS", 0)
    zero_timeout_session, student_id = (
        Workspace(session.workspace.home).create_session(LOCAL_USER),
        workspace_factories.make_current_frame()["student_id"][0],
    )
    with session.transaction(Permission.ADMINISTER):
        list_cohorts(session)
        assert erase_student(zero_timeout_session, student_id).residues == [ResidualDataCause.DATABASE_BUSY]
    zero_timeout_session.workspace.engine.dispose()
    assert find_student(session, student_id) is None
