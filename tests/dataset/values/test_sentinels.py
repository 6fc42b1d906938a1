import numpy as np
import pytest
from table_factories import make_text_column

from core.dataset.labels.outcomes import read_outcome
from core.dataset.layout.schema import Outcome
from core.dataset.values.reading import read_numbers


@pytest.mark.parametrize(
    ("header", "real_values", "sentinels"),
    [
        ("gpa", [0, 2.5, 3.9], [-1, -2, 99, 999]),
        ("sat", [900, 1600], [9999, -9]),
        ("siblings", [0, 1, 2, 3], [-1]),
        ("absences", [0, 1, 4, 20], [-1, -2]),
        ("attendance", [40, 99, 100], [-99, 999]),
        ("x", [-1, -0.4, 0, 1.2], [-999]),
        ("credit_change", [-1, 0, 3, 12], []),
        ("opinion", [-2, -1, 0, 1, 2], []),
        ("registration_day", [-99, -57, -1, 0, 4], []),
        ("karakter", [-3, 0, 2, 4, 7, 10, 12], []),
        ("fees", [0, 120, 999], []),
        ("score", [500, 950, 999], []),
    ],
)
def test_read_numbers_blanks_only_sentinels(header, real_values, sentinels):
    numbers = read_numbers(make_text_column([*real_values, *sentinels], header))
    np.testing.assert_array_equal(numbers, [*real_values, *[np.nan] * len(sentinels)])


def test_real_range_decides_for_a_single_value():
    assert read_numbers(make_text_column([-1]), (-1.5, 2))[0] == -1
    assert np.isnan(read_numbers(make_text_column([-1]), (0, 4))[0])


def test_sentinel_outcome_is_in_no_class():
    outcomes = read_outcome(Outcome(column="x", cuts=[10]), make_text_column([4, 15, -999]))
    assert list(outcomes.codes) == [0, 1, -1]
