import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from factories import get_simulated_dataset, make_source_tables
from sqlalchemy import delete, text, update
from workspace_factories import list_students, log_contact, publish_frame

from core.errors import InputError
from core.workflows.datasets.draft import CohortDraft
from core.workspace.database.connection import LATEST_REVISION, Workspace, list_revisions
from core.workspace.database.schema import audit_log, entries, metadata
from core.workspace.permissions import LOCAL_USER, Permission
from core.workspace.repositories.cohorts import load_sources
from core.workspace.repositories.contact_log import list_entries
from core.workspace.repositories.models import list_models


def test_migrations_match_schema(session):
    with session.transaction(Permission.ADMINISTER) as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    assert list_revisions()[0] == LATEST_REVISION


def test_workspace_persists_after_reopening(session, home):
    publish_frame(session)
    log_contact(session, list_students(session)[0], "Before the restart")
    sources = make_source_tables(get_simulated_dataset().past, records=[get_simulated_dataset().records])
    cohort_id = CohortDraft.from_upload(sources).save(session, "Past")
    expected = (list_models(session), list_students(session), list_entries(session))
    session.workspace.engine.dispose()

    reopened_session = Workspace(home).create_session(LOCAL_USER)
    assert (
        list_models(reopened_session),
        list_students(reopened_session),
        list_entries(reopened_session),
    ) == expected
    for stored_table, source_table in zip(
        load_sources(reopened_session, cohort_id).tables, sources.tables, strict=True
    ):
        assert stored_table.frame.astype(object).equals(source_table.frame.astype(object))
    reopened_session.workspace.engine.dispose()


def test_triggers_reject_log_changes(session):
    publish_frame(session)
    log_contact(session, list_students(session)[0], "As written")
    for statement in (update(audit_log).values(detail=""), delete(audit_log), update(entries).values(note="")):
        with (
            pytest.raises(InputError, match=r"only be added to|never overwritten"),
            session.transaction(Permission.EDIT_DATA) as connection,
        ):
            connection.execute(statement)
    assert list_entries(session)[0].entry.note == "As written"


def test_workspace_rejects_unknown_revision(session, home):
    with session.transaction(Permission.EDIT_DATA) as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="later version"):
        Workspace(home)
