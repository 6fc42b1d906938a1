import numpy as np
import pandas as pd
import pytest
from course_factories import SCHEDULE, make_course
from pydantic import ValidationError
from table_factories import compute_formula_features, make_cohort

STUDENTS = {"student_id": ["S1", "S2"]}
TERMS = pd.DataFrame(
    [
        ("S1", "Fall 2019", 15, 3.1, 3.1, "140901", "Good"),
        ("S1", "Spring 2020", 12, 2.9, 3.0, "141001", "Good"),
        ("S1", "Summer 2020", 3, 4.0, 3.1, "141001", "Good"),
        ("S1", "Fall 2020", 6, 1.9, 2.9, "90401", "Academic probation"),
        ("S2", "Fall 2019", 12, 2.0, 2.0, "520201", "Good"),
        ("S2", "Fall 2020", 9, 3.0, 2.4, "520201", "Good"),
        ("S2", "Spring 2021", 9, 0.5, 1.8, "240199", "Academic probation"),
        ("S1", "Spring 2021", 9, 0.5, 2.4, "240199", "Good"),
    ],
    columns=["student_id", "term", "credits_attempted", "term_gpa", "cumulative_gpa", "cip6", "standing"],
)


def compute_term_features(terms=TERMS, checkpoint="term:3"):
    # With more students, the summer is a small enough part of the records to be a short session.
    others = [terms[terms["student_id"] == "S2"].assign(student_id=f"T{number}") for number in range(10)]
    terms = pd.concat([terms, *others])
    cohort = make_cohort(terms[["student_id"]].drop_duplicates(), records=[terms], checkpoint=checkpoint)
    return compute_formula_features(cohort).head(2)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("GPA in the latest term", [1.9, 3.0]),
        ("Change in GPA", [-1.0, 1.0]),
        ("Lowest term GPA", [1.9, 2.0]),
        ("Cumulative GPA", [2.9, 2.4]),
        ("Credits attempted in the latest term", [6, 9]),
        ("Change in credits attempted", [-6, -3]),
        ("Credits attempted per term", [12, 7]),
        ("Term of the year", [2, 2]),
        ("Terms away", [0, 1]),
        ("Short sessions attended", [1, 0]),
        ("Changes of programme", [2, 0]),
        ("Programme family", ["09", "52"]),
        ("Standing, latest", ["Academic probation", "Good"]),
    ],
)
def test_term_features_follow_main_terms_up_to_checkpoint(name, expected):
    assert list(compute_term_features()[name]) == expected


def test_change_is_missing_in_first_term():
    features = compute_term_features(checkpoint="term:1")
    assert features[["Change in GPA", "Change in credits attempted"]].isna().all(axis=None)


def test_cumulative_value_repeated_on_every_term_is_not_a_feature():
    terms = TERMS.assign(cumulative_gpa=TERMS.groupby("student_id")["cumulative_gpa"].transform("last"))
    assert "Cumulative GPA" not in compute_term_features(terms)


def test_inferred_titles_omit_table_name():
    students, submissions = make_course()
    for cohort in (
        make_cohort(STUDENTS, records=[TERMS]),
        make_cohort(students, joins=[SCHEDULE], records=[submissions]),
    ):
        assert not [column.title for column in cohort.layout.columns if "records0" in column.title]


def test_weighted_mark_and_missed_share_use_weights():
    submissions = pd.DataFrame(
        [("S1", "A0", 6, 1), ("S1", "A1", 14, 80), ("S1", "A2", 27, 40), ("S2", "A1", 12, 70), ("S2", "A2", 31, 99)],
        columns=["student_id", "assessment_id", "day", "score"],
    )
    features = compute_formula_features(
        make_cohort(STUDENTS, joins=[SCHEDULE], records=[submissions], checkpoint="day:30")
    )
    assert features[["Grade average", "Lowest mark", "Missed submissions", "Share of due work missed"]].to_dict(
        "list"
    ) == {
        "Grade average": [50, 70],
        "Lowest mark": [40, 70],
        "Missed submissions": [0, 1],
        "Share of due work missed": [0, 0.75],
    }


def test_assessment_of_weight_zero_changes_only_activity():
    students, submissions = make_course()
    is_unweighted = submissions["assessment_id"] == "A0"
    changed = submissions.assign(score=np.where(is_unweighted, 1, submissions["score"]))
    changed = changed[~is_unweighted | (changed.index % 2 == 0)]
    before, after = (
        compute_formula_features(make_cohort(students, joins=[SCHEDULE], records=[frame], checkpoint="day:30"))
        for frame in (submissions, changed)
    )
    changed_names = {name for name in before if not before[name].equals(after[name])}
    assert (
        {"Entries in records0"}
        <= changed_names
        <= {
            "Entries in records0",
            "Days with activity",
            "Days since last activity",
            "Days since last submission, against the class",
            "Work behind the class",
            "Lateness percentile in class",
        }
    )


def test_season_within_course_is_half_of_year_at_start():
    students, submissions = make_course(years=("2024B", "2024J"))
    cohort = make_cohort(students, joins=[SCHEDULE], records=[submissions], checkpoint="day:30", intake="intake")
    assert compute_formula_features(cohort)["Half of the year at the start"].tolist() == [1] * 40 + [2] * 40


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("student_id", {"scope": "latest"}, "needs a formula over records"),
        ("Grade trend", {"scope": "change"}, "cannot have the scope 'change'"),
        ("Programme family", {"relative": "percentile"}, "needs the kind 'number'"),
    ],
)
def test_layout_rejects_modifier_that_does_not_apply(name, changes, message):
    with pytest.raises(ValidationError, match=message):
        make_cohort(STUDENTS, records=[TERMS]).layout.replace_column(name, **changes)
