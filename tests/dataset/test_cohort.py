import numpy as np
import pytest
from table_factories import make_cohort

from core.dataset.layout.schema import ColumnSpec
from core.errors import InputError
from core.findings import render_messages

IDS = {"student_id": ["A1", "B2", "C3", "D4"]}


@pytest.mark.parametrize(
    "columns",
    [
        {"date_unregistration": [-5, 100, 200, ""]},
        {"withdrawal_week": [1, 12, 30, ""]},
        {"start_date": "2020-09-01", "left_on": ["2020-08-20", "2020-12-01", "2021-03-01", "9999-12-31"]},
        {"cohort": "Fall 2020", "left_on": ["2020-09-20", "2020-12-01", "2021-03-01", ""]},
        {"cohort": "Fall 2020", "withdrawal_term": ["Fall 2020", "Fall 2020", "Spring 2021", ""]},
        {"cohort": "2020", "withdrawal_term": ["Fall 2020", "Fall 2020", "Spring 2021", ""]},
        {"cohort": "2020", "withdrawal_term": ["20201.0", "20201.0", "20202.0", ""]},
    ],
)
def test_left_before_checkpoint_supports_each_time_unit(columns):
    cohort = make_cohort(IDS | columns, checkpoint="term:1")
    assert list(~cohort.snapshots.is_enrolled) == [True, True, False, False]
    assert list(cohort.has_left) == [True, True, True, False]


def test_left_before_checkpoint_requires_start_for_inconsistent_dates():
    # Here 202110 is the autumn of 2020, and not October 2021.
    columns = {"cohort": "202110", "left_on": ["2020-09-20", "2020-12-01", "2021-03-01", ""]}
    with pytest.raises(InputError, match="--start"):
        _ = make_cohort(IDS | columns, checkpoint="term:1").snapshots


@pytest.mark.parametrize(
    ("formula", "expected"),
    [("ratio", [2, np.nan]), ("difference", [3, 4]), ("sum", [9, 4]), ("product", [18, 0])],
)
def test_compute_values_applies_formula(formula, expected):
    frame = {"earned": [6, 4, ""], "taken": [3, 0, 5]}
    layout = make_cohort(frame).layout
    derived = ColumnSpec(name="derived", formula=formula, operands=["earned", "taken"])
    cohort = make_cohort(frame, layout=layout.copy_with(columns=[*layout.columns, derived]))
    np.testing.assert_array_equal(cohort.compute_values([derived])["derived"], [*expected, np.nan])


def test_duplicate_ids_share_group_and_are_reported():
    cohort = make_cohort({"student_id": ["007", "7", "007", "8"], "gpa": [1.5, 2, 3, 4]})
    assert list(cohort.group_ids) == [0, 1, 0, 2]
    assert render_messages(cohort.collect_findings()) == [
        "2 rows share their id with another row, first '007' in row 2."
    ]


def test_composite_id_distinguishes_rows_of_one_student():
    cohort = make_cohort({"student": ["A1", "A1"], "module": ["Art", "Law"]}, ids=["student", "module"])
    assert not cohort.is_duplicate.any()
    assert list(cohort.group_ids) == [0, 0]
