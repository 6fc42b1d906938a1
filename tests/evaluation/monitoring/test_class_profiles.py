from functools import cache

import pytest
from course_factories import SCHEDULE, make_course
from factories import make_source_tables, train_test_model

from core.evaluation.monitoring.class_profiles import PARTIAL_CLASS
from core.findings import Severity
from core.workflows.publishing.gate import BLOCKING_CODES
from core.workflows.scoring.pipeline import score_cohort

CLASS_SIZE = 200


@cache
def get_model(checkpoint):
    students, submissions = make_course(CLASS_SIZE, (2021, 2022, 2023))
    return train_test_model(students, joins=[SCHEDULE], records=[submissions], checkpoint=checkpoint).model


def list_class_findings(checkpoint, select_students, mark_shift=0):
    students, submissions = make_course(CLASS_SIZE, seed=1)
    submissions = submissions[submissions["day"] <= 30].assign(score=submissions["score"] + mark_shift)
    marks = students["student_id"].map(submissions.groupby("student_id")["score"].mean())
    students = select_students(students.drop(columns="outcome").loc[marks.sort_values().index])
    submissions = submissions[submissions["student_id"].isin(students["student_id"])]
    sources = make_source_tables(students, joins=[SCHEDULE], records=[submissions])
    return [
        finding for finding in score_cohort(sources, get_model(checkpoint)).warnings if finding.code == PARTIAL_CLASS
    ]


@pytest.mark.parametrize("checkpoint", ["day:30", "every-week"])
@pytest.mark.parametrize(
    ("rows", "expected_text"),
    [(slice(-5, None), "has 5 enrolled"), (slice(None, None, 5), "has 40 enrolled"), (slice(105), "marks are unlike")],
    ids=["five students", "a fifth", "the weaker half"],
)
def test_part_of_class_is_blocking(checkpoint, rows, expected_text):
    [finding] = list_class_findings(checkpoint, lambda students: students.iloc[rows])
    assert finding.severity is Severity.BLOCKING and finding.code in BLOCKING_CODES
    assert expected_text in str(finding)


@pytest.mark.parametrize("mark_shift", [0, -10])
def test_whole_class_has_no_finding_even_with_harder_assessments(mark_shift):
    assert not list_class_findings("every-week", lambda students: students, mark_shift)
