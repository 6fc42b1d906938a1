import numpy as np
import pandas as pd
import pytest
from factories import get_simulated_dataset, make_source_tables

from core.dataset.cohort import build_cohort
from core.dataset.layout_resolution.resolution import resolve_layout
from core.scoring.courses.recommendations import CourseAdvice
from core.scoring.courses.recommender import Recommender
from core.scoring.courses.transcripts import read_transcripts

CURRICULA = {
    "B": (["BIO 1", "CHE 1"], ["BIO 2", "CHE 2", "STA 1"]),
    "H": (["HIS 1", "LAT 1"], ["HIS 2", "LAT 2", "STA 1"]),
}


def build_transcripts(cohort, records):
    sources = make_source_tables(cohort, records=[records])
    return read_transcripts(build_cohort(sources, resolve_layout(sources).layout))


def make_course_records():
    """Two curricula. Weak students fail CHE 2, and every student gets an A in LAT 2."""
    rng, rows = np.random.default_rng(0), []
    for number in range(400):
        curriculum, is_weak = "BH"[number % 2], number % 3 == 0
        for term, courses in zip(("Fall 2023", "Spring 2024"), CURRICULA[curriculum], strict=True):
            for course in courses:
                grades = (
                    "FFWD" if is_weak and course == "CHE 2" else "A" if course == "LAT 2" else "CD" if is_weak else "AB"
                )
                rows.append((f"{curriculum}{number:04}", term, course, rng.choice(list(grades))))
    for student, grade, courses in (("strong", "A", "B"), ("weak", "D", "B"), ("historian", "C", "H")):
        rows += [(student, "Fall 2024", course, grade) for course in CURRICULA[courses][0]]
        rows += [(student, "Spring 2025", "CHE 2", "")] * (courses == "B")
    rows += [("strong", "Fall 2024", "STA 1", "B"), ("weak", "Fall 2024", "STA 1", "F")]
    return pd.DataFrame(rows, columns=["student_id", "term", "course", "grade"])


CURRENT = pd.DataFrame({"student_id": ["strong", "weak", "historian", "new"], "entry_score": [80, 55, 70, 66]})


@pytest.fixture(scope="module")
def advice():
    transcripts = build_transcripts(CURRENT, make_course_records())
    return dict(
        zip(CURRENT["student_id"], Recommender(transcripts.rows).recommend_courses(transcripts.students), strict=True)
    )


def get_suggestions(advice):
    return {item.course: item for item in advice.suggested_courses}


def test_suggestions_are_personalised_and_exclude_passed_courses(advice):
    assert set(get_suggestions(advice["strong"])) == {"BIO 2", "CHE 2"}
    assert set(get_suggestions(advice["weak"])) == {"BIO 2", "STA 1"}
    assert set(get_suggestions(advice["historian"])) == {"HIS 2", "LAT 2", "STA 1"}
    assert advice["new"] is None


def test_expected_grade_depends_on_student_and_course(advice):
    strong, weak, historian = (get_suggestions(advice[name]) for name in ("strong", "weak", "historian"))
    assert strong["BIO 2"].expected_grade > weak["BIO 2"].expected_grade + 1
    assert historian["LAT 2"].expected_grade > historian["HIS 2"].expected_grade + 0.5
    assert (
        advice["strong"].format_reason(strong["BIO 2"])
        == "Of the 60 most similar students, 60 took it next and 60 passed."
    )


def test_risky_courses_depend_on_peer_failure_rate(advice):
    (risky_course,) = advice["weak"].risky_courses
    assert risky_course.course == "CHE 2" and 0.6 < risky_course.peer_failure_count / risky_course.peer_count < 0.9
    assert not advice["strong"].risky_courses


def test_recommender_requires_multi_term_transcripts():
    rows = make_course_records()
    current = build_transcripts(CURRENT, rows[rows["student_id"].isin(CURRENT["student_id"])])
    assert Recommender(current.rows).recommend_courses(current.students) == [None] * 4
    merged = current.merge_students(build_transcripts(CURRENT, rows))
    assert (
        len(merged.rows) == len(rows)
        and Recommender(merged.rows).recommend_courses(current.students)[0].suggested_courses
    )


def test_read_transcripts_joins_subject_and_number_and_requires_course():
    rows = make_course_records()
    split_rows = rows.assign(subject=rows["course"].str[:3], course_number=rows["course"].str[4:] + "01").drop(
        columns="course"
    )
    assert "BIO 201" in set(build_transcripts(CURRENT, split_rows).rows["course"])
    assert build_transcripts(CURRENT, rows.drop(columns="course")) is None


def test_recommender_excludes_passed_courses_on_simulated_data():
    transcripts = build_transcripts(get_simulated_dataset().past, get_simulated_dataset().records)
    passed = transcripts.rows[transcripts.rows["passed"] == 1].groupby("student")["course"].agg(set)
    advice = dict(
        zip(transcripts.students, Recommender(transcripts.rows).recommend_courses(transcripts.students), strict=True)
    )
    assert sum(len(student_advice.recommendations) for student_advice in advice.values()) > 1000
    assert not any(
        recommendation.course in passed.get(student, ())
        for student, student_advice in advice.items()
        for recommendation in student_advice.recommendations
    )


def test_select_suggestions_is_stricter_at_higher_risk():
    # Each course: name, expected grade, neighbours who took and passed it, peers who took and failed it, is planned.
    hard, safe, rare = (
        ["Hard", 2.5, 50, 45, 100, 22, False],
        ["Safe", 3.0, 20, 19, 100, 5, False],
        ["Rare", 3.5, 3, 3, 0, 0, False],
    )
    advice = CourseAdvice.from_list([60, hard, safe, rare])
    assert [[item.course for item in advice.select_suggestions(band)] for band in ("Low", "Medium", "High")] == [
        ["Hard", "Safe"],
        ["Safe", "Hard"],
        ["Safe"],
    ]
    advice = CourseAdvice.from_list([60, hard, rare])
    assert advice.is_informative("Low") and not advice.is_informative("High")
