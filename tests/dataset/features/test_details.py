import numpy as np
import pandas as pd
import pytest
from course_factories import SCHEDULE
from table_factories import make_cohort

from core.dataset.features.details import find_missed_work, find_value_change

STUDENTS = {"student_id": [f"S{number:02}" for number in range(20)]}
# S00 missed both essays that were due, and S01 to S03 the second.
SUBMISSIONS = pd.DataFrame(
    {"student_id": f"S{number:02}", "assessment_id": item, "day": day, "score": 50 + number}
    for item, day, first_number in (("A1", 13, 1), ("A2", 27, 4))
    for number in range(first_number, 20)
)


@pytest.mark.parametrize(
    ("schedule", "expected_names"),
    [
        (SCHEDULE, ["Essay 2", "Essay 1", ""]),
        (SCHEDULE.assign(title=["Warm-up", "Plan", "Draft", "Report"]), ["Draft", "Plan", ""]),
    ],
)
def test_find_missed_work_names_item_that_most_classmates_submitted(schedule, expected_names):
    cohort = make_cohort(STUDENTS, joins=[schedule], records=[SUBMISSIONS], checkpoint="day:30")
    missed = find_missed_work(cohort, cohort.layout.get_column("Missed submissions"), np.array([1, 0, 19]))
    assert missed.names.tolist() == expected_names
    np.testing.assert_array_equal(missed.submitted_shares, [0.8, 0.95, np.nan])
    assert missed.counts.tolist() == [1, 2, 0]


def test_find_value_change_returns_previous_and_latest_gpa():
    terms = {"student_id": "S00", "term": ["Fall 2020", "Spring 2021", "Fall 2021"], "term_gpa": [2.5, 3.1, 1.9]}
    cohort = make_cohort({"student_id": ["S00"]}, records=[terms], checkpoint="term:3")
    change = find_value_change(cohort, cohort.layout.get_column("Change in GPA"), np.array([0]))
    assert (change.previous.tolist(), change.latest.tolist()) == ([3.1], [1.9])
    assert find_value_change(cohort, cohort.layout.get_column("Grade average"), np.array([0])) is None
