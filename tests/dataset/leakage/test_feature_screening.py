import numpy as np
import pytest
from factories import train_test_model
from table_factories import make_student_frame, validate_frame

from core.dataset.layout.schema import ColumnSpec
from core.findings import render_messages

FRAME = make_student_frame(1000)
LEFT = (FRAME["outcome"] == "Dropout").to_numpy()
RNG = np.random.default_rng(1)
NOISE, UNIFORM = RNG.normal(size=1000).round(3), RNG.random(1000)

LEAKS = {
    "a copy of the outcome": np.where(LEFT, "q", "r"),
    "a copy with a few errors": LEFT ^ (UNIFORM < 0.01),
    "zero for every leaver": np.where(LEFT, 0, 5 + NOISE),
    "leavers in the middle, so that AUC is a half": np.where(LEFT, NOISE / 10, np.sign(NOISE) * 5 + NOISE),
    "filled for some leavers only": np.where(LEFT & (UNIFORM < 0.4), NOISE, np.nan),
    "blank for some leavers only": np.where(LEFT & (UNIFORM < 0.4), np.nan, NOISE),
    "a dash for all but some leavers": np.where(LEFT & (UNIFORM < 0.4), RNG.choice(["Money", "Health"], 1000), "-"),
    "a date for graduates": np.where(LEFT, "", RNG.choice(["2023-06-30", "2024-06-30"], 1000)),
}
LEGITIMATE_FEATURES = {
    "strong": 2.6 * LEFT + NOISE,
    "blank more often for leavers": np.where(np.where(LEFT, 0.5, 0.1) > UNIFORM, np.nan, NOISE),
    "blank for a few leavers": np.where(LEFT & (UNIFORM < 0.05), np.nan, NOISE),
    "many categories": RNG.integers(0, 300, 1000).astype(str).astype(object) + " High",
}


def get_feature_names(result):
    return [column.name for column in result.plan.screening.features]


@pytest.mark.parametrize("kind", LEAKS)
def test_screening_excludes_and_reports_leak(kind):
    result = validate_frame(FRAME.assign(extra=LEAKS[kind]))
    assert get_feature_names(result) == ["gpa", "campus"]
    assert any("'extra' is left out as a leak" in str(warning) for warning in result.warnings)


@pytest.mark.parametrize("kind", LEGITIMATE_FEATURES)
def test_screening_keeps_legitimate_feature(kind):
    result = validate_frame(FRAME.assign(extra=LEGITIMATE_FEATURES[kind]))
    assert "extra" in get_feature_names(result)
    assert any("Strong predictors, kept: 'extra'" in str(warning) for warning in result.warnings) == (kind == "strong")


@pytest.mark.parametrize("at_risk_count", [330, 40])
def test_screening_detects_row_number_in_sorted_file(at_risk_count):
    frame = FRAME.assign(outcome=np.where(np.arange(1000) < at_risk_count, "Dropout", "Graduate"))
    assert validate_frame(frame.assign(seq=range(1000))).exclusion_reasons["seq"] == "identifies the student"
    # A rank is not inferred as an id, so only screening can exclude it.
    assert validate_frame(frame.assign(rank=range(1000))).exclusion_reasons["rank"].startswith("a leak")


def test_screening_detects_leak_of_merged_at_risk_classes():
    outcome = np.where(LEFT, RNG.choice(["Fail", "Withdrawn"], 1000), RNG.choice(["Pass", "Distinction"], 1000))
    assert validate_frame(FRAME.assign(outcome=outcome, extra=LEFT)).exclusion_reasons["extra"].startswith("a leak")


def test_screening_ignores_holdout_rows():
    frame = FRAME.assign(cohort=np.repeat([2019, 2020], [300, 700]), extra=np.where(np.arange(1000) < 300, LEFT, 0))
    assert validate_frame(frame).exclusion_reasons["extra"].startswith("a leak")


def test_screening_keeps_confirmed_leak_with_warning():
    result = validate_frame(FRAME.assign(extra=LEFT), include=["extra"])
    assert "extra" in get_feature_names(result)
    assert any("used as confirmed" in str(warning) for warning in result.warnings)


@pytest.mark.parametrize("source", ["extra", "age", "term2_gpa"])
def test_screening_excludes_feature_derived_from_excluded_column(source):
    frame = FRAME.assign(extra=5 * LEFT, age=RNG.integers(18, 40, 1000), term2_gpa=NOISE)
    layout = validate_frame(frame, checkpoint="term:1").cohort.layout
    layout = layout.copy_with(
        columns=[*layout.columns, ColumnSpec(name="mix", formula="sum", operands=["gpa", source])]
    )
    assert (
        validate_frame(frame, layout=layout).exclusion_reasons["mix"] == f"derived from '{source}', which is left out"
    )


def test_screening_flags_late_columns_and_excludes_them_at_checkpoint():
    frame = FRAME.assign(term1_gpa=NOISE, term2_gpa=UNIFORM)
    assert "look later than the first term, when some students have already left: 'term2_gpa'." in "".join(
        render_messages(validate_frame(frame).warnings)
    )
    result = validate_frame(frame, checkpoint="term:1")
    assert get_feature_names(result) == ["gpa", "campus", "term1_gpa"]
    assert any("not dated: 'gpa', 'campus'." in str(warning) for warning in result.warnings)


def test_screening_excludes_protected_columns_by_default():
    frame = FRAME.assign(sex=RNG.choice(["F", "M"], 1000))
    assert "sex" not in get_feature_names(validate_frame(frame))
    assert "sex" in get_feature_names(validate_frame(frame, include_protected=True))


def test_evaluation_reports_auc_with_and_without_leaks():
    evaluation = train_test_model(FRAME.assign(extra=LEFT)).model.card.evaluation
    assert evaluation.auc_with_leaks.value > 0.99 > 0.9 > evaluation.stack.scores.auc.value
