import json

import pandas as pd
import workspace_factories
from factories import get_simulated_dataset, make_source_tables

from core.jobs.handlers import handle_request
from core.jobs.requests import ScoreRequest, TrainRequest
from core.workflows.advising.student_profile import load_student_profile
from core.workflows.datasets.draft import CohortDraft
from core.workspace.database.schema import list_details
from core.workspace.repositories.models import list_models
from core.workspace.repositories.risk_lists.reader import StudentFilter, find_students, get_latest_list
from core.workspace.repositories.students.erasure import erase_student, export_student


def get_course_advice(session, student):
    return load_student_profile(session, get_latest_list(session).id, student.row).view.detail.courses


def get_first_student(session):
    return find_students(session, get_latest_list(session).id, StudentFilter(), limit=1)[0]


def test_course_advice_is_published_exported_and_erased(session):
    records = get_simulated_dataset().records
    workspace_factories.publish_frame(session, records=[records])
    student = workspace_factories.list_students(session)[-1]
    advice = get_course_advice(session, student)
    taken_courses = records["course"][records["student_id"] == student.student_id]
    assert advice.suggested_courses and all(
        item.course[:3] == taken_courses.iloc[0][:3] for item in advice.suggested_courses
    )
    assert not {item.course for item in advice.suggested_courses} & set(taken_courses)

    (exported_list,) = json.loads(export_student(session, student.student_id))["lists"]
    assert exported_list["courses"] == advice.model_dump(mode="json")
    erase_student(session, student.student_id)
    with session.workspace.engine.connect() as connection:
        assert student.row not in pd.read_sql(list_details.select(), connection)["row"].tolist()


def test_course_advice_is_none_without_course_records(session):
    workspace_factories.publish_frame(session)
    assert get_course_advice(session, get_first_student(session)) is None


def test_course_advice_uses_training_records(session, monkeypatch):
    monkeypatch.setattr("core.jobs.handlers.start_job", lambda *_: None)
    records = get_simulated_dataset().records
    past, current = (
        CohortDraft.from_upload(
            make_source_tables(frame, records=[records[records["student_id"].isin(frame["student_id"])]])
        ).save(session, "")
        for frame in (get_simulated_dataset().past, get_simulated_dataset().current)
    )
    handle_request(session, TrainRequest(cohort_id=past), lambda *_: None)()
    handle_request(session, ScoreRequest(cohort_id=current, model_id=list_models(session)[0].id), lambda *_: None)()
    assert get_course_advice(session, get_first_student(session)).suggested_courses
