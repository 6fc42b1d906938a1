import numpy as np
import pandas as pd
import pytest
from table_factories import validate_frame

from core.errors import UnresolvedQuestionError
from core.workflows.datasets.validation import plan_training


def make_marks(weights, row_count=400, *, noise=0.0, scale=1.0):
    rng = np.random.default_rng(4)
    ability = rng.normal(size=(row_count, 1))
    marks = (55 + 10 * ability + rng.normal(0, 14, (row_count, len(weights)))).clip(0, 100).round()
    frame = pd.DataFrame(marks, columns=[f"part_{letter}" for letter in "abcdefghijkl"[: len(weights)]])
    return frame.assign(
        student_id=[f"S{number:04}" for number in range(row_count)],
        entry_score=(60 + 8 * ability[:, 0] + rng.normal(0, 5, row_count)).round(),
        overall=((marks @ weights + rng.normal(0, noise, row_count)) * scale).round(),
    )


def get_question(frame, **options):
    result = validate_frame(frame, outcome="overall", **options)
    with pytest.raises(UnresolvedQuestionError, match="add up to") as error:
        plan_training(result.cohort, result.labels, 0)
    return error.value


@pytest.mark.parametrize(
    ("weights", "scale", "cut"),
    [([1, 1], 1, 100), ([0.3, 0.7], 1, 50), ([0.2, 0.3, 0.5], 0.1, 5), ([0.1] * 10, 1, 50)],
    ids=["sum", "weighted", "rounded to ten points", "ten parts"],
)
def test_screening_asks_about_summands_of_outcome(weights, scale, cut):
    frame = make_marks(weights, scale=scale)
    question = get_question(frame, cut=[cut])
    assert (question.code, question.answers[0].choices) == ("outcome-components", list(frame)[: len(weights)])


def test_screening_detects_sum_with_missing_work_and_moderated_marks():
    frame = make_marks([0.5, 0.5])
    frame.loc[:29, "part_a"] = np.nan
    frame["overall"] = (frame["part_a"].fillna(0) + frame["part_b"]) / 2 + 8 * (frame.index % 20 == 0)
    assert get_question(frame, cut=[50]).answers[0].choices == ["part_a", "part_b"]


def test_screening_detects_sum_when_outcome_is_already_cut():
    frame = make_marks([0.4, 0.6])
    frame["overall"] = np.where(frame["overall"] < 50, "Fail", "Pass")
    assert get_question(frame, at_risk=["Fail"]).answers[0].choices == ["part_a", "part_b"]


def test_screening_accepts_each_answer_about_summands():
    frame = make_marks([0.5, 0.5])
    excluded = validate_frame(frame, outcome="overall", cut=[50], exclude=["part_b"])
    assert [column.name for column in excluded.plan.screening.features] == ["part_a", "entry_score"]
    confirmed = validate_frame(frame, outcome="overall", cut=[50], include=["part_a", "part_b"])
    assert "not skill" in str(next(finding for finding in confirmed.warnings if finding.code == "leak-confirmed"))


def test_screening_keeps_marks_that_only_predict_outcome():
    result = validate_frame(make_marks([0.5, 0.5], noise=5), outcome="overall", cut=[50])
    assert len(result.plan.screening.features) == 3


def test_screening_keeps_mean_and_trend_of_one_record_column():
    rng = np.random.default_rng(0)
    has_left = np.arange(300) % 2 == 0
    ids = [f"S{number:04}" for number in range(300)]
    means = {1: 2.8, 2: 2.8, 3: np.where(has_left, 1.2, 3.2)}
    records = pd.concat(
        pd.DataFrame({"student_id": ids, "term": term, "gpa": rng.normal(mean, 0.9 if term < 3 else 0.3, 300).round(2)})
        for term, mean in means.items()
    )
    frame = pd.DataFrame({"student_id": ids, "outcome": np.where(has_left, "Dropout", "Graduate")})
    result = validate_frame(frame, records=[records])
    plan = plan_training(result.cohort, result.labels, 0)
    assert {"mean", "trend"} <= {column.formula for column in plan.screening.features}
