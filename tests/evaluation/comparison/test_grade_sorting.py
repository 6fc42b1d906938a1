import numpy as np
import pandas as pd
import pytest

from core.dataset.layout.schema import ColumnSpec
from core.dataset.layout.storage import find_layout
from core.evaluation.comparison.grade_sorting import format_baseline_name, predict_from_grade, select_grade_column
from core.modeling.training.training_data import LabelledDataset


def make_column(name, **fields):
    return ColumnSpec(name=name, theme="academic", **fields)


def test_grade_columns_are_selected_in_order_of_preference():
    record_fields = {"table": "terms", "fact": "grades"}
    expected = [
        make_column("Cumulative GPA", formula="latest", operands=["gpa_cumul"], **record_fields),
        make_column("Grade average", formula="mean", operands=["gpa_term"], **record_fields),
        make_column("term2_gpa", known_at="term:2"),
        make_column("term1_gpa", known_at="term:1"),
        make_column("hs_gpa"),
    ]
    others = [
        expected[1].copy_with(name="Percentile", relative="percentile"),
        expected[1].copy_with(name="Change in GPA", scope="change"),
        expected[1].copy_with(name="Grade trend", formula="trend"),
        make_column("attendance_score"),
        make_column("credits_earned"),
    ]
    for index, column in enumerate(expected):
        assert select_grade_column(others + expected[index:][::-1]) == column
    assert select_grade_column(others) is None
    assert [format_baseline_name(expected[index]) for index in (0, -1)] == ["Sorting by GPA", "Sorting by entry GPA"]


@pytest.mark.parametrize(
    ("layout_name", "expected_title"),
    [("oulad", "Weighted mark so far"), ("uci697", "Average grade, semester 2")],
)
def test_grade_column_of_bundled_layout(layout_name, expected_title):
    assert select_grade_column(find_layout(layout_name).get_columns_by_role("input")).title == expected_title


@pytest.mark.parametrize("direction", [-1, 1])
def test_risk_sorts_by_grade_in_direction_of_training_set(direction):
    rng = np.random.default_rng(0)
    grades = rng.uniform(1, 5, 400)
    labels = np.digitize(direction * (grades - 3) + rng.normal(size=400), [0, 1])
    at_risk, columns = np.array([False, True, True]), [make_column("gpa")]
    train = LabelledDataset(pd.DataFrame({"gpa": grades}), columns, labels, at_risk, np.arange(400))
    probabilities = predict_from_grade(train, pd.DataFrame({"gpa": [1, 2.01, 2.02, 5, np.nan]}), "gpa")
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (direction * np.diff(probabilities[:4, at_risk].sum(axis=1)) > 0).all()
