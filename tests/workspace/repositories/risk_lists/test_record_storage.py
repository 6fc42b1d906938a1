import json

from factories import get_simulated_dataset
from sqlalchemy import func, select
from workspace_factories import list_students, make_current_frame, publish_frame

from core.workflows.advising.student_profile import load_student_profile
from core.workspace.database.schema import record_chunks, student_courses
from core.workspace.repositories.cohorts import delete_cohort
from core.workspace.repositories.models import delete_model
from core.workspace.repositories.publications import withdraw_publication
from core.workspace.repositories.risk_lists.course_rosters import build_roster_query
from core.workspace.repositories.risk_lists.reader import get_list
from core.workspace.repositories.students.erasure import erase_student, export_student


def count_stored_rows(session):
    with session.workspace.engine.connect() as connection:
        tables = (record_chunks, student_courses)
        return [connection.scalar(select(func.count()).select_from(table)) for table in tables]


def list_roster_keys(session, list_id, course_key):
    with session.workspace.engine.connect() as connection:
        return [row.student_key for row in connection.execute(build_roster_query([list_id], [course_key]))]


def test_records_are_shared_between_lists_exported_and_deleted(session):
    frame, records = make_current_frame(), get_simulated_dataset().records
    records = records[records["student_id"].isin(frame["student_id"])].copy()
    first = publish_frame(session, frame, age_days=7, records=[records])
    student, first_counts = list_students(session)[-1], count_stored_rows(session)

    def load_record():
        return load_student_profile(session, first.list_id, student.row).view.record

    first_record = load_record()
    (term,) = first_record.terms
    assert term.earned == frame["term1_credits_earned"][student.row] and first_record.get_programme_means(term).grade

    records.loc[records.index[records["student_id"] == student.student_id][0], "course"] = "NEW 100"
    second = publish_frame(session, frame, records=[records])
    assert "NEW 100" in load_record().current_courses
    assert count_stored_rows(session) == [first_counts[0] + 1, first_counts[1] + len(first_record.current_courses)]
    assert list_roster_keys(session, second.list_id, "new 100") == [student.student_key]
    assert not list_roster_keys(session, first.list_id, "new 100")
    exported_lists = json.loads(export_student(session, student.student_id))["lists"]
    assert [item["record"] for item in exported_lists] == [first_record.to_json(), load_record().to_json()]

    withdraw_publication(session, second.id)
    delete_cohort(session, get_list(session, second.list_id).cohort_id)
    assert load_record() == first_record and count_stored_rows(session) == first_counts

    erase_student(session, student.student_id)
    assert count_stored_rows(session) == [first_counts[0] - 2, first_counts[1] - len(first_record.current_courses)]
    delete_model(session, get_list(session, first.list_id).model_id)
    assert count_stored_rows(session) == [0, 0]
