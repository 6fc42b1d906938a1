import numpy as np
import pytest
from table_factories import make_student_frame, validate_frame


@pytest.mark.parametrize(
    ("frame", "options", "expected"),
    [
        (make_student_frame().drop(columns="outcome"), {}, "Name the column to predict"),
        (make_student_frame(40), {}, "needs at least 50"),
        (make_student_frame().assign(outcome="Graduate"), {}, "Every known outcome"),
        (make_student_frame().assign(outcome=[0, 1] * 200), {}, "Which value of 'outcome' means at risk"),
        (make_student_frame().assign(outcome=["Dropout"] * 5 + ["Graduate"] * 395), {}, "too few to learn"),
        (make_student_frame(), {"at_risk": ["Dropout", "Graduate"]}, "Leave at least one unmarked"),
    ],
)
def test_require_trainable_reports_cause(frame, options, expected):
    assert expected in str(validate_frame(frame, **options).training_error)


def test_build_labels_unlabels_and_reports_immature_intake():
    frame = make_student_frame(800).assign(cohort=np.repeat([2019, 2020, 2021, 2022], 200))
    frame.loc[frame["cohort"] == 2022, "outcome"] = "Graduate"
    result = validate_frame(frame)
    assert list(result.labels.unlabelled) == list(frame["cohort"] == 2022)
    assert result.plan.split.test_intakes == ("2021",)
    assert any("Intake 2022 is too recent to judge" in str(warning) for warning in result.warnings)


def test_require_trainable_rejects_checkpoint_after_all_withdrawals():
    frame = make_student_frame()
    days = np.where(frame["outcome"] == "Dropout", np.arange(400) % 90, np.nan)
    assert "Choose an earlier checkpoint" in str(
        validate_frame(frame.assign(withdrawal_day=days), checkpoint="day:90").training_error
    )


def test_build_labels_excludes_students_who_left_before_checkpoint():
    frame = make_student_frame()
    days = np.where(frame["outcome"] == "Dropout", np.arange(400) % 90, np.nan)
    labels = validate_frame(frame.assign(withdrawal_day=days), checkpoint="day:30").labels
    assert list(labels.labelled_rows) == list(np.flatnonzero(~(days <= 30)))
    assert not labels.unlabelled.any()
