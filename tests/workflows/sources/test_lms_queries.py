import pandas as pd
import pytest
from lms_databases import CanvasSite, MoodleSite, simulate_courses

from core import ASSETS
from core.ingestion.readers.dispatch import ReadOptions
from core.workflows.sources.query_files import read_query_file

QUERIES = ASSETS / "queries"


@pytest.fixture
def write_site(request, monkeypatch):
    def write(site, server_name):
        url = request.getfixturevalue(server_name)()
        site.write(url)
        monkeypatch.setenv(f"STAYCOURSE_CONNECTION_{'MOODLE' if isinstance(site, MoodleSite) else 'CANVAS'}", url)

    return write


def read_rows(query_name, *headers):
    table = read_query_file(QUERIES / f"{query_name}.sql", ReadOptions())
    return sorted(zip(*(table[header].to_strings() for header in headers), strict=True))


@pytest.mark.parametrize(
    ("platform", "site_class", "server_name"), [("moodle", MoodleSite, "mariadb"), ("canvas", CanvasSite, "postgresql")]
)
def test_shipped_queries_train_and_score_without_options(platform, site_class, server_name, write_site, cli, tmp_path):
    site = site_class()
    enrolled_students = [student for student in simulate_courses(site) if not student.has_left]
    write_site(site, server_name)
    cohort_path = QUERIES / platform / "enrolments.sql"
    arguments = [cohort_path]
    for path in sorted({*cohort_path.parent.glob("*.sql")} - {cohort_path}):
        arguments += ["--records", path]
    model_path, list_path = tmp_path / "model.staycourse", tmp_path / "list.csv"

    summary = cli("train", *arguments, "--out", model_path, "--json").json
    assert {"Missed submissions", "Average mark"} <= set(summary["inputs"])
    result = cli("score", *arguments, "--model", model_path, "--out", list_path)
    assert result.exit_code == 0, result.stderr

    risks = pd.read_csv(list_path, dtype={"student_id": str}).set_index("student_id")["risk"].dropna()
    diligence = pd.Series({student.student_id: student.diligence for student in enrolled_students})
    assert sorted(risks.index) == sorted(diligence.index)
    assert risks.corr(diligence) < -0.5


@pytest.mark.parametrize("server_name", ["mariadb", "postgresql"])
def test_moodle_queries_apply_platform_rules(server_name, write_site):
    site = MoodleSite()
    past, ungraded, current = site.add_course(200), site.add_course(200), site.add_course(30)
    site.add_student(past, "teacher", role="editingteacher")
    site.add_student(past, "failed", final_percent=49)
    site.add_student(past, "suspended", leaving_day=12, role=None)
    site.add_student(past, "closed", leaving_day=60, final_percent=50)
    reenrolled = site.add_student(past, "reenrolled", leaving_day=3, final_percent=80)
    site.add_row("user_enrolments", enrolid=site.add_row("enrol", courseid=past), userid=reenrolled, timemodified=0)
    no_id_user = site.add_student(ungraded, "")
    user = site.add_student(current, "007", final_percent=10)

    assignments = [site.add_assignment(current, 10) for _ in range(7)]
    draft, reopened, extended, overridden, group_overridden, team, excused = assignments
    undated = site.add_assignment(current, None)
    site.add_assignment(current, 10, is_online=False)
    site.add_assignment(current, 10, visible=0)
    site.add_assignment(current, 10, availability='{"op":"&","c":[{"type":"group","id":9}]}')
    site.add_submission(current, user, draft, 9, status="draft")
    site.add_submission(current, user, reopened, 8, 75)
    site.add_submission(current, user, reopened, 12, status="reopened")
    site.add_row("groups_members", groupid=4, userid=user)
    site.add_row("assign_user_flags", assignment=extended, userid=user, extensionduedate=site.get_time(current, 17))
    site.add_row("assign_user_flags", assignment=overridden, userid=user, extensionduedate=0)
    site.add_row("assign_overrides", assignid=overridden, userid=user, duedate=site.get_time(current, 15))
    for assignment in (overridden, group_overridden):
        site.add_row("assign_overrides", assignid=assignment, groupid=4, duedate=site.get_time(current, 13))
    time = site.get_time(current, 11)
    site.add_row("assign_submission", assignment=team, userid=0, groupid=4, status="submitted", timemodified=time)
    site.add_row("grade_grades", itemid=site.grade_items[excused], userid=user, finalgrade=0, excluded=time)
    for values in ({}, {"origin": "ws"}, {"origin": "cli"}, {"realuserid": 1}):
        site.add_activity(current, user, 4, **values)
    write_site(site, server_name)

    assert read_rows("moodle/enrolments", "student_id", "moodle_leaving_day", "moodle_result") == [
        ("007", "", ""),
        ("closed", "", "Passed"),
        ("failed", "", "Failed"),
        (f"moodle-{no_id_user}", "", ""),
        ("reenrolled", "", "Passed"),
        ("suspended", "12", "Withdrew"),
    ]
    assert read_rows("moodle/submissions", "assignment", "due_day", "submitted_day") == [
        (f"Essay {draft}", "10", ""),
        (f"Essay {reopened}", "10", "8"),
        (f"Essay {extended}", "17", ""),
        (f"Essay {overridden}", "15", ""),
        (f"Essay {group_overridden}", "13", ""),
        (f"Essay {team}", "10", "11"),
        (f"Essay {undated}", "", ""),
    ]
    assert read_rows("moodle/grades", "student_id", "graded_day", "grade_percent") == [("007", "10", "75.00")]
    assert read_rows("moodle/activity", "student_id", "activity_day", "action_count") == [("007", "4", "2")]


def test_canvas_queries_apply_platform_rules(write_site):
    site = CanvasSite()
    past, ungraded, current = site.add_course(200), site.add_course(200), site.add_course(30)
    for enrolment_type in ("TeacherEnrollment", "StudentViewEnrollment"):
        site.add_student(past, enrolment_type, type=enrolment_type)
    site.add_student(past, "failed", final_percent=59)
    site.add_student(past, "concluded", leaving_day=56, state="completed", final_percent=60)
    site.add_student(past, "dropped before the start", leaving_day=-3)
    site.add_student(past, "inactive", leaving_day=20, state="inactive")
    leaver = site.add_student(past, "deleted", leaving_day=12)
    moved = site.add_student(past, "moved section", leaving_day=3, final_percent=80)
    site.add_row("enrollments", user_id=moved, course_id=past, updated_at=site.get_time(past, 3))
    no_id_user = site.add_student(ungraded, "")
    user = site.add_student(current, "007", final_percent=10)
    site.add_row("pseudonyms", user_id=user, sis_user_id="old", workflow_state="deleted")

    past_assignment = site.add_assignment(past, 6)
    site.add_submission(past, leaver, past_assignment, 5, 50, workflow_state="deleted", cached_due_date=None)
    missing, extended, excused, unassigned, accepted = (site.add_assignment(current, 10) for _ in range(5))
    site.add_submission(current, user, missing)
    site.add_submission(current, user, extended, 14, 75, cached_due_date=site.get_time(current, 17))
    site.add_submission(current, user, excused, excused=True)
    site.add_submission(current, user, unassigned, workflow_state="deleted")
    site.add_submission(current, user, accepted, 9, 90, submitted_at=None)
    for values in ({"submission_types": "{on_paper}"}, {"workflow_state": "unpublished"}):
        site.add_submission(current, user, site.add_assignment(current, 10, **values))
    write_site(site, "postgresql")

    assert read_rows("canvas/enrolments", "student_id", "canvas_leaving_day", "canvas_result") == [
        ("007", "", ""),
        (f"canvas-{no_id_user}", "", ""),
        ("concluded", "", "Passed"),
        ("deleted", "12", "Withdrew"),
        ("failed", "", "Failed"),
        ("inactive", "20", "Withdrew"),
        ("moved section", "", "Passed"),
    ]
    assert read_rows("canvas/submissions", "assignment", "due_day", "submitted_day") == [
        (f"Essay {past_assignment}", "6", "5"),
        (f"Essay {missing}", "10", ""),
        (f"Essay {extended}", "17", "14"),
    ]
    assert read_rows("canvas/grades", "student_id", "graded_day", "grade_percent") == [
        ("007", "11", "90.00"),
        ("007", "16", "75.00"),
        ("deleted", "7", "50.00"),
    ]
