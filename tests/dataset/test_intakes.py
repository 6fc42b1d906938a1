import numpy as np
import pandas as pd
import pytest
from table_factories import make_text_column

from core.dataset.intakes import find_immature_intakes, parse_intakes
from core.dataset.layout.schema import ColumnSpec


def list_immature_intakes(*intakes):
    """Each of `intakes` is (at-risk count, unlabelled count) for 400 students."""
    codes = np.repeat(range(len(intakes)), 400)
    indices = np.tile(range(400), len(intakes))
    at_risk_counts, unlabelled_counts = np.array(intakes)[codes].T
    names = pd.Categorical.from_codes(codes, [str(2015 + n) for n in range(len(intakes))], ordered=True)
    return list(find_immature_intakes(names, indices < 400 - unlabelled_counts, indices < at_risk_counts))


@pytest.mark.parametrize("latest", [(10, 0), (300, 0), (80, 200)])
def test_find_immature_intakes_flags_anomalous_latest_intake(latest):
    assert list_immature_intakes((80, 0), (90, 0), (85, 0), latest) == ["2018"]


def test_find_immature_intakes_ignores_normal_variation_and_past_anomalies():
    assert list_immature_intakes((80, 0), (90, 0), (85, 0), (110, 10)) == []
    assert list_immature_intakes((80, 0), (10, 0), (85, 0), (90, 0)) == []
    assert list_immature_intakes((80, 0), (200, 0), (85, 0), (210, 0)) == []


def test_parse_intakes_orders_chronologically_if_possible():
    def parse_values(*values):
        return parse_intakes(ColumnSpec(name="x", kind="category"), make_text_column(values))

    assert list(parse_values("Fall 2020", "Spring 2021", "Spring 2020").categories) == [
        "Spring 2020",
        "Fall 2020",
        "Spring 2021",
    ]
    assert list(parse_values("10", "9").categories) == ["9", "10"]
    assert list(parse_values("C10", "C9").categories) == ["C9", "C10"]
    assert not parse_values("Red", "Blue").ordered


def test_parse_intakes_groups_many_dates_by_quarter():
    days = pd.date_range("2020-09-01", periods=40).strftime("%Y-%m-%d")
    assert list(parse_intakes(ColumnSpec(name="x", kind="date"), make_text_column(days)).categories) == [
        "2020 Q3",
        "2020 Q4",
    ]
