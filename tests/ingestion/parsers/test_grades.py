import numpy as np

from core.ingestion.parsers.grades import find_common_grade, parse_letter_grade


def test_parse_letter_grade_preserves_order():
    assert (
        np.diff([parse_letter_grade(grade) for grade in ("F", "E", "D-", "c", "C+", "B0", "A−", "A", "A*")]) > 0
    ).all()


def test_parse_letter_grade_returns_nan_for_withdrawal_and_pass():
    assert np.isnan([parse_letter_grade(grade) for grade in ("W", "P", "Art", "")]).all()
    assert [find_common_grade(grade)[0] for grade in ("W", "wf", "F")] == ["withdrawal", "fail", "fail"]
