import numpy as np
import pandas as pd
import pytest
from table_factories import make_cohort, make_text_column

from core.dataset.labels.horizons import derive_outcomes
from core.dataset.labels.outcomes import drop_rare_classes, read_outcome
from core.dataset.layout.schema import Outcome
from core.errors import InputError


def list_classes(outcomes):
    return [value if isinstance(value, str) else None for value in outcomes]


def test_read_outcome_unlabels_missing_and_open_values():
    text_column = make_text_column(["Left", "left ", "Left", "Enrolled", "", "?", "None"])
    outcomes = read_outcome(Outcome(column="x", open_values=["enrolled"]), text_column)
    assert list_classes(outcomes) == ["Left", "Left", "Left", None, None, None, "None"]


def test_read_outcome_discretizes_numbers():
    outcomes = read_outcome(Outcome(column="x", cuts=[14, 10]), make_text_column(["9,5", "10", "14", "-"]))
    assert list_classes(outcomes) == ["below 10", "10 to under 14", "14 or more", None]


def test_read_outcome_rejects_text_among_numbers_unless_open():
    text_column = make_text_column(["9", "absent"])
    with pytest.raises(InputError, match="'absent' in row 3 is not a number"):
        read_outcome(Outcome(column="x", cuts=[10]), text_column)
    assert list_classes(read_outcome(Outcome(column="x", cuts=[10], open_values=["absent"]), text_column)) == [
        "below 10",
        None,
    ]


def test_read_outcome_rejects_too_many_classes():
    with pytest.raises(InputError, match="21 values; the limit is 20"):
        read_outcome(Outcome(column="x"), make_text_column(range(21)))


def test_drop_rare_classes_removes_and_reports_class():
    outcomes, findings = drop_rare_classes(pd.Categorical(["Left"] * 10 + ["Stayed"] * 10 + ["Died"]), np.arange(21))
    assert list(outcomes.categories) == ["Left", "Stayed"]
    assert "'Died'" in str(findings[0]) and "Died" not in str(findings[0].redact())


def test_drop_rare_classes_counts_students_not_rows():
    rows = pd.Categorical(["Left"] * 10 + ["Stayed"] * 10 + ["Died"] * 12)
    outcomes, _ = drop_rare_classes(rows, np.array([*range(20), *[20, 21] * 6]))
    assert list(outcomes.categories) == ["Left", "Stayed"]


def derive_retention_outcomes(**options):
    histories = {
        "returned": ("North", "Fall 2019", "Spring 2020", "Fall 2020"),
        "left": ("North", "Fall 2019", "Spring 2020"),
        "paused": ("North", "Fall 2019", "Spring 2021"),
        "graduated": ("North", "Fall 2019", "Spring 2020"),
        "too new": ("North", "Fall 2020", "Spring 2021"),
        "records end": ("South", "Fall 2019", "Spring 2020"),
        "no records": ("North",),
    }
    cohort_columns = {
        "student_id": list(histories),
        "institution": [institution for institution, *_ in histories.values()],
    }
    terms = [
        {"student_id": student_id, "term": term} for student_id, (_, *terms) in histories.items() for term in terms
    ]
    degrees = {"student_id": ["graduated", "paused"], "graduation_term": ["Spring 2020", "Spring 2024"]}
    cohort = make_cohort(cohort_columns, joins=[degrees], records=[terms], enrolled_after=1, **options)
    return cohort, dict(zip(histories, list_classes(derive_outcomes(cohort, cohort.snapshots)), strict=True))


def test_derive_outcome_labels_left_if_neither_enrolled_nor_graduated():
    cohort, outcomes = derive_retention_outcomes(checkpoint="term:1")
    assert cohort.layout.checkpoint == "term:1"
    assert outcomes == {
        "returned": "Stayed",
        "left": "Left",
        "paused": "Left",
        "graduated": "Stayed",
        "too new": None,
        "records end": None,
        "no records": None,
    }


def test_derive_outcome_rejects_checkpoint_at_horizon():
    with pytest.raises(InputError, match="outcome is already known"):
        derive_retention_outcomes(checkpoint="term:3")
