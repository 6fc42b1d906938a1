"""Several current lists: a whole-university list under the default name, and a course's."""

from dataclasses import replace
from datetime import date

import pytest
from factories import get_simulated_training, make_source_tables
from workspace_factories import (
    ANA,
    BEN,
    create_accounts,
    get_model_file,
    get_weekly_queue,
    log_contact,
    make_current_frame,
    publish_frame,
    set_high_risk_values,
    sign_in_as,
)

from core.dataset.as_of import AsOf
from core.dataset.cohort import build_cohort
from core.dataset.labels.labelling import build_labels
from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile
from core.model_file.archive import serialize_model
from core.workflows.advising.student_profile import load_student_profile
from core.workflows.publishing.duplicate_lists import suggest_list_name
from core.workflows.publishing.gate import PublicationBlockedError
from core.workflows.publishing.preview import preview_publication
from core.workflows.publishing.publish import AlreadyPublishedError, publish_files, publish_list
from core.workspace.backups import restore_backup, write_backup
from core.workspace.permissions import PermissionDeniedError
from core.workspace.repositories.accounts import Account, save_account
from core.workspace.repositories.audit_log import read_audit_log
from core.workspace.repositories.cohorts import add_cohort
from core.workspace.repositories.contact_log import list_entries
from core.workspace.repositories.outcome_counts import load_band_outcomes
from core.workspace.repositories.outreach_statistics import compute_outreach_statistics
from core.workspace.repositories.publications import (
    end_publication,
    list_current_publications,
    list_publications,
    list_visible_publications,
    withdraw_publication,
)
from core.workspace.repositories.risk_lists.reader import ListStatus, StudentFilter, find_students, get_list
from core.workspace.repositories.row_access import CaseloadFilter
from core.workspace.repositories.students.erasure import erase_student
from core.workspace.repositories.weekly_queue import count_unassigned_high

COURSE, TUTOR = "BIO 101", "tutor@example.edu"
BAND_CODES = ["band-shares-shifted", "single-band"]


def make_frame(row_count=60):
    return make_current_frame()[:row_count]


def make_course_frame():
    """Return 20 students, whose values are all of high risk, without an advisor column."""
    return set_high_risk_values(make_frame(20), slice(None)).drop(columns="advisor")


def publish(session, frame, list_name="Main", age_days=0, accept=()):
    return publish_frame(session, frame, age_days, list_name=list_name, accept=[*BAND_CODES, *accept])


def list_students(session, publication, search=""):
    return find_students(session, publication.list_id, StudentFilter(search))


def get_name_prefixes(students):
    return {student.name.split()[0] for student in students}


def get_current_ids(session):
    return {publication.list_name: publication.id for publication in list_current_publications(session)}


def test_publishing_withdrawing_and_ending_affect_one_name(session):
    main, first = publish(session, make_frame()), publish(session, make_course_frame(), COURSE, age_days=7)
    second = publish(session, make_course_frame()[1:], "bio101", age_days=1)
    assert get_current_ids(session) == {"Main": main.id, COURSE: second.id}
    assert suggest_list_name(session, get_list(session, first.list_id)) == COURSE
    with pytest.raises(AlreadyPublishedError):
        publish(session, make_frame(), "MAIN")

    withdraw_publication(session, second.id)
    assert get_current_ids(session) == {"Main": main.id, COURSE: first.id}
    third = publish_list(session, second.list_id, date.today(), accept=BAND_CODES, list_name=COURSE).publication
    with pytest.raises(InputError, match="not current"):
        end_publication(session, first.id)
    end_publication(session, third.id)
    assert get_current_ids(session) == {"Main": main.id}
    assert get_list(session, third.list_id).status is ListStatus.ENDED
    assert compute_outreach_statistics(session, COURSE) is None
    profile = load_student_profile(session, first.list_id, 1)
    assert profile.is_delisted and [point.list_id for point in profile.view.history] == [first.list_id, third.list_id]
    with pytest.raises(AlreadyPublishedError, match="ended since"):
        publish(session, make_course_frame()[1:], COURSE)
    withdraw_publication(session, third.id)
    assert get_current_ids(session) == {"Main": main.id}


def test_gate_blocks_second_name_for_same_students(session, cli, tmp_path):
    main = publish(session, make_frame())
    with pytest.raises(PublicationBlockedError, match="same students as on 'Main'") as error:
        publish(session, make_frame()[2:], "Mian")
    assert [finding.code for finding in error.value.blocking] == ["duplicate-list"]
    assert get_current_ids(session) == {"Main": main.id}
    publish(session, make_frame()[2:], "Finance", accept=["duplicate-list"])
    assert "Finance" not in read_audit_log(session).to_csv()

    (tmp_path / "model.staycourse").write_bytes(get_model_file().data)
    make_frame()[3:].to_csv(tmp_path / "current.csv", index=False)
    arguments = ("publish", tmp_path / "current.csv", "--model", tmp_path / "model.staycourse", "--json")
    summary = cli(*arguments, "--list", "finance").json
    assert (summary["list_name"], summary["gone"], summary["accepted"]) == ("Finance", 1, [])


def test_list_without_advisors_inherits_caseloads_into_one_queue(session):
    create_accounts(session)
    main, course = publish(session, make_frame(), age_days=1), publish(session, make_course_frame(), COURSE)
    programmes = sorted({student.programme for student in list_students(session, course)})
    advisor = sign_in_as(session, ANA)
    course_students = list_students(advisor, course)
    assert len(course_students) == 8 and get_name_prefixes(course_students) == {"Anapupil"}
    unassigned_students = list_students(session, course, "Cypupil")
    assert (
        count_unassigned_high(session, course.list_id) == sum(item.band == "High" for item in unassigned_students) > 0
    )
    workloads = preview_publication(session, course.list_id, COURSE).workloads
    assert dict(workloads[["Advisor", "Students"]].values) == {"Ana Advisor": 8, "Ben Advisor": 8, "No advisor": 4}

    # A programme assignment must not reach the students whose advisor is named on the other list only.
    save_account(session, Account(TUTOR, roles=["advisor"], programmes=programmes))
    assert get_name_prefixes(list_students(sign_in_as(session, TUTOR), course)) == {"Cypupil"}

    scores = sorted((item.risk, item.student_key, item.band) for item in course_students + list_students(advisor, main))
    expected = {key: risk for risk, key, band in scores if band != "Low"}
    queue = get_weekly_queue(advisor, extra_capacity=100)
    assert queue.caseload_size == 24 and len(queue.rows) == len(expected)
    assert {row.student.student_key: row.student.risk for row in queue.rows} == expected
    assert {row.publication.list_name for row in queue.rows} == {"Main", COURSE}
    assert {row.reason for row in queue.rows} == {"Not yet contacted"}

    row = next(row for row in queue.rows if row.publication == course)
    profile = load_student_profile(advisor, course.list_id, row.student.row)
    assert [standing.list_name for standing in profile.view.standings] == [COURSE, "Main"]
    assert profile.view.previous is None and not profile.is_delisted
    log_contact(advisor, row.student)
    caseload_filter = CaseloadFilter(advisor.actor.account_id)
    for updated in (get_weekly_queue(advisor), get_weekly_queue(session, caseload_filter=caseload_filter)):
        assert (updated.contacted_count, updated.deferred_count, updated.caseload_size) == (1, 1, 24)
    assert (get_weekly_queue(session).caseload_size, get_weekly_queue(session).contacted_count) == (60, 1)
    assert compute_outreach_statistics(session, COURSE).reached_count == 1
    assert [history.list_name for history in list_entries(advisor)] == [COURSE]
    assert list_entries(sign_in_as(session, BEN)) == list_entries(sign_in_as(session, TUTOR)) == []

    publish(session, make_frame().replace({"advisor": {"Ana A.": "Ben B."}}))
    assert list_students(advisor, course) == list_entries(advisor) == []
    with pytest.raises(PermissionDeniedError):
        load_student_profile(advisor, course.list_id, row.student.row)


def test_list_with_advisors_grants_access_to_its_own_rows_until_it_ends(session):
    create_accounts(session)
    save_account(session, Account(TUTOR, roles=["advisor"], advisors=["Tess T."]))
    main = publish(session, make_frame())
    course = publish(session, make_course_frame().assign(advisor="Tess T."), COURSE)
    tutor, advisor = sign_in_as(session, TUTOR), sign_in_as(session, ANA)
    assert (list_visible_publications(tutor), list_visible_publications(advisor)) == ([course], [main])
    assert list_students(tutor, main) == list_students(advisor, course) == []
    assert [item.list_name for item in load_student_profile(tutor, course.list_id, 0).view.standings] == [COURSE]
    with pytest.raises(PermissionDeniedError):
        load_student_profile(tutor, main.list_id, 0)
    log_contact(tutor, list_students(tutor, course, "n000")[0], "From the tutor")
    assert [history.entry.note for history in list_entries(advisor)] == ["From the tutor"]

    end_publication(session, course.id)
    assert list_students(tutor, course) == list_entries(tutor) == get_weekly_queue(tutor).rows == []
    with pytest.raises(PermissionDeniedError):
        load_student_profile(tutor, course.list_id, 0)
    end_publication(session, main.id)
    assert get_weekly_queue(advisor) is None


def test_erasure_and_backup_cover_every_list(session, tmp_path):
    student = make_frame().iloc[0]
    publish(session, make_frame())
    publish(session, make_course_frame(), f"Group of {student['name']}")
    end_publication(session, publish(session, make_frame()[30:50], "Finished").id)
    erase_student(session, student["student_id"])
    publications = list_publications(session)
    assert [item.list_name for item in publications] == ["Finished", "Group of an erased student", "Main"]
    assert [len(list_students(session, item)) for item in publications] == [20, 19, 59]
    with (tmp_path / "backup.zip").open("wb") as file:
        write_backup(session, file)
    end_publication(session, publications[1].id)
    restore_backup(session, tmp_path / "backup.zip", replace=True)
    assert list_publications(session) == publications


def test_outcomes_count_against_list_that_predicts_them(session):
    model = get_simulated_training().model
    layout = model.card.layout
    columns = [item.copy_with(name="result") if item.name == layout.outcome.column else item for item in layout.columns]
    course_layout = layout.copy_with(columns=columns, outcome=layout.outcome.copy_with(column="result"))
    model_file = InputFile("course", serialize_model(replace(model, card=model.card.copy_with(layout=course_layout))))
    main, sources = publish(session, make_frame()), make_source_tables(make_frame(20))
    course = publish_files(session, sources, [model_file], AsOf(date.today()), accept=BAND_CODES, list_name=COURSE)

    for upload_layout, expected_ids in (
        (course_layout, {course.publication.id}),
        (layout, {course.publication.id, main.id}),
    ):
        sources = make_source_tables(make_frame(20).assign(**{upload_layout.outcome.column: ["Left", "Stayed"] * 10}))
        add_cohort(session, "Outcomes", sources, upload_layout, build_labels(build_cohort(sources, upload_layout)))
        assert load_band_outcomes(session).keys() == expected_ids
