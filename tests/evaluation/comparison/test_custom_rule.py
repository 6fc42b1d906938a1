import numpy as np
import pandas as pd
import pytest

from core.dataset.layout.schema import ColumnSpec
from core.errors import InputError
from core.evaluation.comparison.custom_rule import evaluate_rule
from core.evaluation.statistics.bootstrap import BootstrapEvaluator

COLUMNS = [
    ColumnSpec(name="term1_gpa", label="First-term GPA"),
    ColumnSpec(name="Fees up to date", kind="category", codes={"0": "No", "1": "Yes"}),
    ColumnSpec(name="Maths and statistics grade", kind="category", letter_grades=True),
    ColumnSpec(name="Pass rate", formula="ratio"),
]
VALUES = pd.DataFrame(
    {
        "term1_gpa": [1.0, 1.9, 2.0, 3.5, np.nan],
        "Fees up to date": pd.Categorical(["1", "0", "1", "0", None]),
        "Maths and statistics grade": pd.Categorical(["F", "C", "D", "A", "B"]),
        "Pass rate": [0.2, 0.5, 1, 1, 1],
    }
).iloc[np.arange(200) % 5]
IS_AT_RISK = np.arange(200) % 5 < 2


def evaluate_expression(expression, at_risk=IS_AT_RISK):
    return evaluate_rule(
        expression,
        COLUMNS,
        VALUES,
        at_risk * 1.0,
        BootstrapEvaluator(IS_AT_RISK.astype(int), np.array([False, True]), np.arange(200), 0),
    )


@pytest.mark.parametrize(
    ("expression", "matches_per_five_rows"),
    [
        ("GPA below 2.0", 2),
        ("gpa<2", 2),
        ("  GPA is under 2,0 ", 2),
        ("term1_gpa <= 2", 3),
        ("First-term GPA at least 2", 2),
        ("Fees up to date is no", 2),
        ("fees up to date = 0", 2),
        ("fees is not 'Yes'", 2),
        ("Maths and statistics grade below C", 2),
        ("pass rate under 50%", 1),
        ("pass rate under 50", 1),
        ("pass rate under 0.5", 1),
        ("pass rate 50 % or less", 2),
        ("GPA 2.0 or below", 3),
        ("GPA is 2.0 or higher", 2),
        ("Maths and statistics grade of C or lower", 3),
        ("GPA 1.9 or less and fees is No", 1),
        ("fees is No or GPA 1 and under", 3),
        ("GPA below 2 or fees is No", 3),
        ("GPA below 2 AND fees is No", 1),
        ("gpa over 3 or gpa below 2 and fees is Yes", 2),
    ],
)
def test_evaluate_rule_parses_expression(expression, matches_per_five_rows):
    assert evaluate_expression(expression).flagged_count == 40 * matches_per_five_rows


@pytest.mark.parametrize(
    ("expression", "expected_message"),
    [
        ("low grades", "not a rule"),
        ("shoe size below 2", "none of the model's columns"),
        ("at below 2", "could mean"),
        ("GPA below two", "not a number"),
        ("GPA below 1,200", "comma"),
        ("pass rate below 600", "flags every"),
        ("GPA below 50", "values run from 1 to 3.5"),
        ("GPA below 0", "flags no"),
        ("fees below 2", "category"),
        ("fees is Maybe", "never 'Maybe'"),
    ],
)
def test_evaluate_rule_rejects_invalid_expression(expression, expected_message):
    with pytest.raises(InputError, match=expected_message):
        evaluate_expression(expression)


def test_evaluate_rule_compares_model_at_flagged_count():
    result = evaluate_expression("fees is No")
    assert (result.flagged_count, result.true_positives, result.model_true_positives, result.verdict) == (
        80,
        40,
        80,
        "better",
    )
    assert evaluate_expression("GPA below 2", ~IS_AT_RISK).verdict == "worse"
