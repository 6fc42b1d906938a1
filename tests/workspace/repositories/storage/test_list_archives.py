import json
from datetime import timedelta

import pytest
from database_dump import dump_database
from factories import get_simulated_dataset
from sqlalchemy import update
from workspace.student_factories import read_stored_text
from workspace_factories import (
    ANA,
    create_accounts,
    list_students,
    log_contact,
    make_current_frame,
    publish_frame,
    sign_in_as,
)

from core.errors import InputError
from core.outreach.playbook import get_default_playbook
from core.scoring.band_rule import BandRule
from core.workflows.administration.storage import restore_list, set_retention_days
from core.workflows.publishing import publish
from core.workspace.backups import restore_backup, write_backup
from core.workspace.database.schema import cohorts, get_utc_now
from core.workspace.permissions import Permission
from core.workspace.repositories.cohorts import list_cohorts, load_sources
from core.workspace.repositories.contact_log import list_entries
from core.workspace.repositories.playbooks import save_playbook
from core.workspace.repositories.publications import withdraw_publication
from core.workspace.repositories.risk_lists.reader import StudentFilter, find_students, get_list
from core.workspace.repositories.risk_lists.student_detail import load_student_view
from core.workspace.repositories.storage.archiving import archive_next_list
from core.workspace.repositories.storage.retention import delete_expired_uploads, get_storage_status
from core.workspace.repositories.students.erasure import erase_student, export_student

STUDENT_COUNT = 60
LIST_TABLE_NAMES = ("list_rows", "list_details", "record_chunks", "student_courses")


def publish_weeks(session, week_count):
    """Every week, each risk and one course change. The last student leaves after the first week."""
    frame, records, publications = make_current_frame().iloc[:STUDENT_COUNT], get_simulated_dataset().records, []
    records = records[records["student_id"].isin(frame["student_id"])].copy()
    for week in range(week_count):
        records.loc[records.index[0], "course"] = f"NEW {week}"
        students = frame.assign(term1_gpa=frame["term1_gpa"] * (1 - week / 100)).iloc[: STUDENT_COUNT - (week > 0)]
        weekly_records = records[records["student_id"].isin(students["student_id"])]
        publications.append(publish_frame(session, students, 7 * (week_count - week), records=[weekly_records]))
    return publications


def dump_lists(session):
    return {name: rows for name, rows in dump_database(session).items() if name in LIST_TABLE_NAMES}


def export_lists(session, student):
    return json.loads(export_student(session, student.student_id))["lists"]


def test_archiving_is_lossless(session, monkeypatch, tmp_path):
    monkeypatch.setattr(publish, "reduce_storage_after_publication", lambda _: None)
    create_accounts(session)
    first, second, third, fourth = publish_weeks(session, 4)
    students = {item.row: item for item in find_students(session, first.list_id, StudentFilter())}
    student, leaver = students[30], students[STUDENT_COUNT - 1]

    def load_views():
        own_view = load_student_view(sign_in_as(session, ANA), first.list_id, student.row)
        return own_view, load_student_view(session, first.list_id, leaver.row)

    expected_tables, expected_views, expected_export = dump_lists(session), load_views(), export_lists(session, student)
    assert [archive_next_list(session) for _ in range(3)] == [True, True, False]
    assert len(dump_lists(session)["list_rows"]) < 2.2 * STUDENT_COUNT
    assert load_views() == expected_views and len(expected_views[0].history) == 4
    with pytest.raises(InputError, match="archived"):
        find_students(session, first.list_id, StudentFilter())
    with (tmp_path / "backup.zip").open("wb") as output:
        write_backup(session, output)
    restore_backup(session, tmp_path / "backup.zip", replace=True)
    assert export_lists(session, student) == expected_export

    withdraw_publication(session, fourth.id)
    view = load_student_view(session, third.list_id, 40)
    assert view.previous.stored_list.id == second.list_id
    restore_list(session, first.list_id)
    tables = dump_database(session)
    assert dump_lists(session) == expected_tables and tables["list_archives"] == tables["risk_history"] == []


def test_band_rule_applies_to_every_row_of_withdrawn_archived_list(session):
    first, *_ = publish_weeks(session, 3)
    withdraw_publication(session, first.id)
    assert dump_database(session)["risk_history"]
    save_playbook(session, get_default_playbook().copy_with(rule=BandRule(by="count", high=20, medium=10)))
    restore_list(session, first.list_id)
    bands = [student.band for student in find_students(session, first.list_id, StudentFilter())]
    assert bands == ["High"] * 20 + ["Medium"] * 10 + ["Low"] * (STUDENT_COUNT - 30)


def test_erasure_reaches_archives_after_uploads_expire(session):
    first, *_, last = publish_weeks(session, 3)
    student, other = (item for item in list_students(session) if item.row in (30, 31))
    log_contact(session, other, "Kept")
    history = load_student_view(session, last.list_id, other.row).history
    assert dump_database(session)["risk_history"]
    with session.transaction(Permission.EDIT_DATA) as connection:
        connection.execute(update(cohorts).values(created_at=get_utc_now() - timedelta(400)))

    assert delete_expired_uploads(session) == set_retention_days(session, 401) == 0
    with pytest.raises(InputError, match="7 to"):
        set_retention_days(session, 0)
    assert set_retention_days(session, 399) == 1
    assert len(list_cohorts(session)) == get_storage_status(session).upload_count == 2
    with pytest.raises(InputError, match="retention period"):
        load_sources(session, get_list(session, first.list_id).cohort_id)
    assert load_student_view(session, last.list_id, other.row).history == history and len(history) == 3
    assert [item.entry.note for item in list_entries(session)] == ["Kept"]

    erase_student(session, student.student_id)
    stored_text = read_stored_text(session)
    assert student.name.lower() not in stored_text and student.student_id.lower() not in stored_text
    restore_list(session, first.list_id)
    assert len(find_students(session, first.list_id, StudentFilter())) == STUDENT_COUNT - 1
