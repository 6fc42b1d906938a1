"""Which list is current after going back, and what the history keeps."""

from datetime import date, datetime

import pytest
import workspace_factories
from sqlalchemy import MetaData, Table, insert, select, text

from core.workflows.advising.student_profile import load_student_profile
from core.workflows.publishing.publish import AlreadyPublishedError, publish_list
from core.workspace.database.connection import upgrade_schema
from core.workspace.database.dialects import get_last_id, set_last_id
from core.workspace.database.schema import cohorts, metadata, outcome_counts, publications, risk_lists
from core.workspace.permissions import Permission
from core.workspace.repositories.cohorts import delete_cohort
from core.workspace.repositories.models import delete_model
from core.workspace.repositories.publications import get_current_publication, list_publications, withdraw_publication
from core.workspace.repositories.risk_lists.reader import ListStatus, get_list
from core.workspace.repositories.students.erasure import erase_student


@pytest.mark.parametrize("source", ["file", "stored list"])
def test_republishing_replaced_list_makes_it_current(session, source):
    first = workspace_factories.publish_frame(session)
    expected_students = workspace_factories.list_students(session)
    workspace_factories.publish_frame(
        session,
        workspace_factories.set_high_risk_values(workspace_factories.make_current_frame(), [expected_students[-1].row]),
    )

    def publish_first_again():
        if source == "file":
            return workspace_factories.publish_frame(session)
        return publish_list(session, first.list_id, date.today()).publication

    third = publish_first_again()
    assert get_current_publication(session) == third and workspace_factories.list_students(session) == expected_students
    assert get_list(session, first.list_id).status is ListStatus.REPLACED
    history = load_student_profile(session, third.list_id, expected_students[-1].row).view.history
    assert [point.band for point in history] == ["Low", "High", "Low"]
    with pytest.raises(AlreadyPublishedError) as raised:
        publish_first_again()
    assert raised.value.publication == third

    withdraw_publication(session, third.id)
    with pytest.raises(AlreadyPublishedError, match="withdrawn since"):
        workspace_factories.publish_frame(session)


@pytest.mark.parametrize("delete", [delete_cohort, delete_model])
def test_deletion_keeps_withdrawn_publication(session, delete):
    published = workspace_factories.publish_frame(session)
    withdraw_publication(session, published.id)
    delete(session, 1)
    (remaining,) = list_publications(session)
    assert (remaining.list_id, remaining.band_counts, remaining.has_list) == (1, published.band_counts, False)
    with pytest.raises(AlreadyPublishedError, match="withdrawn since"):
        workspace_factories.publish_frame(session)


def test_deleting_simulated_cohort_withdraws_its_publication(session):
    first = workspace_factories.publish_frame(session)
    workspace_factories.publish_frame(session, workspace_factories.make_current_frame().iloc[1:])
    delete_cohort(session, 2)
    assert get_current_publication(session) == first and list_publications(session)[0].withdrawn_at


def test_erasing_the_only_student_of_a_cohort_keeps_its_publication(session):
    frame = workspace_factories.make_current_frame().iloc[:1]
    published = workspace_factories.publish_frame(session, frame)
    erase_student(session, frame["student_id"][0])
    assert [(row.id, row.has_list) for row in list_publications(session)] == [(published.id, False)]
    assert get_current_publication(session) is None


def insert_row(connection, table, **values):
    """Fill the other required columns with placeholders."""
    placeholders = {int: 1, float: 0.0, bool: False, str: "", bytes: b"", date: date(2026, 1, 1)}
    placeholders[datetime] = datetime(2026, 1, 1)
    required = {column.name: column.type.python_type for column in table.c if not column.nullable}
    connection.execute(
        insert(table).values({name: placeholders.get(kind, {}) for name, kind in required.items()} | values)
    )


def test_migration_marks_stale_lists_and_keeps_outcome_counts(session):
    with session.transaction(Permission.EDIT_DATA) as connection:
        for table in (*reversed(metadata.sorted_tables), Table("alembic_version", MetaData())):
            table.drop(connection)
        upgrade_schema(connection, "0001")
        old_schema = MetaData()
        old_schema.reflect(connection)
        tables = old_schema.tables
        insert_row(connection, tables["models"])
        for cohort_id in (1, 11):
            insert_row(connection, tables["cohorts"], id=cohort_id)
        for list_id, cohort_id, day in ((1, 1, 1), (2, 1, 3), (3, 11, 1)):
            values = {"id": list_id, "cohort_id": cohort_id, "created_at": datetime(2026, 1, day)}
            insert_row(connection, tables["risk_lists"], fingerprint=f"hash {list_id}", **values)
        change = {"action": "changed", "detail": "The layout of cohort 1", "created_at": datetime(2026, 1, 2)}
        insert_row(connection, tables["audit_log"], **change)
        insert_row(connection, tables["publications"], list_id=2)
        insert_row(connection, tables["outcome_counts"], known=40)
        set_last_id(connection, "publications", 5)

        upgrade_schema(connection, "0003")
        stale_ids = select(risk_lists.c.id).join(cohorts).where(risk_lists.c.layout_version != cohorts.c.layout_version)
        assert connection.scalars(stale_ids).all() == [1]
        assert connection.scalars(select(publications.c.fingerprint)).all() == ["hash 2"]
        assert connection.scalars(select(outcome_counts.c.known)).all() == [40]
        assert get_last_id(connection, "publications") == 5
        connection.execute(text("UPDATE publications SET withdrawn_at = created_at"))
        connection.execute(text("DELETE FROM risk_lists"))
        assert connection.scalars(select(publications.c.list_id)).all() == [2]
