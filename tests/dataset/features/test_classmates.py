import numpy as np
import pandas as pd
import pytest
from course_factories import SCHEDULE, make_course
from factories import make_source_tables
from scipy.stats import percentileofscore
from table_factories import compute_formula_features, make_cohort

from core.dataset.cohort import build_cohort
from core.dataset.features.class_summary import ClassSummary

RELATIVE_NAMES = ["Mark percentile in class, latest", "Work behind the class", "Lateness percentile in class"]


def compute_course_features(students, submissions, day=30):
    """Return the features under the layout that is inferred for a whole class."""
    all_students, all_submissions = make_course(years=(2023, 2024))
    all_students = all_students.assign(withdrawal_day=np.where(all_students.index % 9, np.nan, 20))
    layout = make_cohort(
        all_students, joins=[SCHEDULE], records=[all_submissions], checkpoint=f"day:{day}", left_on="withdrawal_day"
    ).layout
    sources = make_source_tables(students, joins=[SCHEDULE], records=[submissions])
    return compute_formula_features(build_cohort(sources, layout)).set_axis(students["student_id"])


def test_relative_features_match_direct_computation():
    students, submissions = make_course()
    features = compute_course_features(students, submissions, day=20)
    essays = submissions[submissions["assessment_id"] == "A1"].set_index("student_id")
    expected = pd.DataFrame(
        {
            "Mark percentile in class, latest": percentileofscore(essays["score"], essays["score"], "mean"),
            "Mark against the class average, latest": essays["score"] - essays["score"].mean(),
        }
    ).reindex(features.index)
    # These two include the quiz, whose weight is 0.
    days = submissions[submissions["day"] <= 20].pivot(index="student_id", columns="assessment_id", values="day")
    days = days.reindex(features.index)
    percentiles = days.apply(lambda column: percentileofscore(column.dropna(), column, "mean"))
    expected["Lateness percentile in class"] = percentiles.mean(axis=1)
    expected["Work behind the class"] = (days.isna() * days.notna().mean()).sum(axis=1)
    pd.testing.assert_frame_equal(features[expected.columns], expected)


def test_later_submissions_of_classmates_change_nothing():
    students, submissions = make_course()
    pd.testing.assert_frame_equal(
        compute_course_features(students, submissions, day=27),
        compute_course_features(students, submissions[submissions["day"] <= 27], day=27),
    )


def test_current_students_alone_have_same_features_as_in_full_export():
    students, submissions = make_course(years=(2023, 2024))
    students = students.assign(withdrawal_day=np.where(students.index % 9, np.nan, 20))
    current = students[(students["intake"] == 2024) & students["withdrawal_day"].isna()]
    features = compute_course_features(current, submissions[submissions["student_id"].isin(current["student_id"])])
    assert features[RELATIVE_NAMES].notna().any().all()
    pd.testing.assert_frame_equal(features, compute_course_features(students, submissions).loc[features.index])


def test_relative_features_are_missing_without_enough_classmates():
    students, submissions = make_course()
    features = compute_course_features(students.head(9), submissions)
    assert features[RELATIVE_NAMES].isna().all(axis=None)
    assert features["Grade average"].notna().any()


@pytest.mark.parametrize("checkpoint", ["term:1", "term:2"])
def test_term_percentile_is_within_programme_family_and_ignores_later_intake(checkpoint):
    terms = pd.DataFrame(
        {"student_id": f"{cip}-{start}-{rank}", "term": term, "cip6": cip + rank % 2, "term_gpa": base + rank / 20}
        for cip, base in ((140901, 2), (520201, 3))
        for start, names in enumerate((["Fall 2020", "Spring 2021"], ["Spring 2021", "Fall 2021"]))
        for term in names
        for rank in range(start * 5, 20)
    )
    students = terms[["student_id"]].drop_duplicates()
    features = compute_formula_features(make_cohort(students, records=[terms], checkpoint=checkpoint))
    percentiles = features["GPA percentile in class, latest term"].set_axis(students["student_id"])
    assert percentiles[["140901-0-0", "140901-0-19", "520201-0-0"]].tolist() == [2.5, 97.5, 2.5]


def test_class_summary_omits_earlier_term_of_student_without_latest_grade():
    terms = pd.DataFrame(
        {"student_id": f"S{number}", "term": term, "term_gpa": 2 + number / 20}
        for term in ("Fall 2020", "Spring 2021")
        for number in range(30)
    )
    terms.loc[len(terms) - 1, "term_gpa"] = np.nan
    cohort = make_cohort(terms[["student_id"]].drop_duplicates(), records=[terms], checkpoint="term:2")
    column = cohort.layout.get_column("GPA percentile in class, average")
    assert ClassSummary.from_window(cohort.aggregators[column.table].window, column).classes["size"].tolist() == [29]
