import pytest
from table_factories import compute_formula_features, make_cohort


def compute_term_features(**columns):
    cohort = {"student_id": ["S1"], "campus": "North", "credits": 60}
    return compute_formula_features(
        make_cohort(cohort, records=[{"student_id": "S1", "term": "Fall 2020"} | columns])
    ).iloc[0]


@pytest.mark.parametrize(
    ("grades", "failure_feature", "expected_failures", "expected_credits"),
    [
        (["A", "B+", "D-", "F", "P", "W"], "Courses failed", 1, 4),
        (["A", "C", "E", "F"], "Courses failed", 1, 3),
        (["A", "B", "C", "E"], "Courses failed", 1, 3),
        ([1.3, 2.7, 4.0, 5.0], "Courses failed", 1, 3),
        ([2, 3, 4.5, 5], "Grades below 3", 1, 3),
        ([4.5, 6, 9.5, "NP"], "Grades below 5", 1, 2),
        ([9.5, 10, 17, "ABS"], "Grades below 10", 1, 2),
        ([35, 55, 90], "Grades below 50", 1, 2),
    ],
)
def test_failures_and_earned_credits_follow_grade_scale(grades, failure_feature, expected_failures, expected_credits):
    features = compute_term_features(credits=1, grade=grades)
    assert (features[failure_feature], features["Credits earned"]) == (expected_failures, expected_credits)


def test_five_point_scale_has_no_inferred_pass_mark():
    assert set(compute_term_features(grade=[1, 2, 3, 5]).index) == {
        "Grade average",
        "Grade trend",
        "Entries in records0",
        "Grade average in the latest term",
        "Change in grade average",
        "Lowest grade",
        "Terms away",
        "Term of the year",
        "Short sessions attended",
    }


def test_result_column_overrides_inferred_pass_mark():
    features = compute_term_features(credits=4, nota=[5.5, 9, 0], situação=["Reprovado", "Aprovado", "Trancado"])
    assert list(features[["Courses failed", "Courses withdrawn from", "Credits earned"]]) == [1, 1, 4]


@pytest.mark.parametrize(
    "attendance", [{"status": ["Present", "Absent", "Absent"]}, {"anwesend": ["ja", "nein", "nein"]}]
)
def test_attendance_column_gives_absence_count(attendance):
    assert compute_term_features(**attendance)["Absences"] == 2


def test_unknown_numeric_column_is_averaged():
    assert compute_term_features(pisteet=[2.5, 3.5])["Pisteet, average"] == 3


def test_repeated_student_attributes_give_no_features():
    assert list(compute_term_features(campus=["North"] * 2, age=19, course_id=[7, 8], cumulative_gpa=3.1).index) == [
        "Entries in records0"
    ]
