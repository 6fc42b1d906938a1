import numpy as np
import pytest
from table_factories import make_student_frame, validate_frame

from core.dataset.layout.schema import ColumnSpec
from core.errors import UnresolvedQuestionError
from core.workflows.datasets.validation import plan_training

ROW_COUNT = 1500
FRAME = make_student_frame(ROW_COUNT)
LEFT = (FRAME["outcome"] == "Dropout").to_numpy()
RNG = np.random.default_rng(2)
UNIFORM, NOISE = RNG.random((2, ROW_COUNT))


def get_leak_names(frame, **options):
    return [column.name for column in validate_frame(frame, **options).plan.screening.leaks]


def make_flags(flag_count, coverage, false_positive_rate=0.0):
    """Return flags that split `coverage` of the leavers between them."""
    rng = np.random.default_rng(3)
    parts = np.floor(UNIFORM / coverage * flag_count)
    return {
        f"flag_{letter}": np.where(
            np.where(LEFT, parts == index, rng.random(ROW_COUNT) < false_positive_rate), "Ja", "Nein"
        )
        for index, letter in enumerate("abcdefgh"[:flag_count])
    }


@pytest.mark.parametrize(
    "values",
    [
        np.where(LEFT & (UNIFORM < 0.3), "Yes", "No"),
        np.where(LEFT & (UNIFORM < 0.3), "Vacated", np.where(NOISE < 0.5, "Hall", "Private")),
        np.where(LEFT & (UNIFORM < 0.3), (900 * NOISE).round(2), 0),
        np.where(~LEFT & (UNIFORM < 0.3), "Issued", "Not issued"),
    ],
    ids=["flag", "one of three values", "amount", "favourable class"],
)
def test_screening_excludes_value_of_one_class(values):
    assert get_leak_names(FRAME.assign(extra=values)) == ["extra"]


@pytest.mark.parametrize(("flag_count", "coverage", "false_positive_rate"), [(3, 1, 0), (6, 0.6, 0), (3, 1, 0.01)])
def test_screening_excludes_weak_leaks_that_add_up(flag_count, coverage, false_positive_rate):
    flags = make_flags(flag_count, coverage, false_positive_rate)
    assert sorted(get_leak_names(FRAME.assign(**flags))) == list(flags)


def test_screening_asks_about_noisy_flags_and_accepts_each_answer():
    flags = make_flags(3, 0.8, 0.012)
    frame = FRAME.assign(**flags)
    result = validate_frame(frame)
    with pytest.raises(UnresolvedQuestionError, match="together identify") as error:
        plan_training(result.cohort, result.labels, 0)
    assert (error.value.code, sorted(error.value.answers[0].choices)) == ("joint-leak", list(flags))
    assert len(validate_frame(frame, exclude=list(flags)).plan.screening.features) == 2
    assert len(validate_frame(frame, **error.value.answers[1].options).plan.screening.features) == 5


def test_screening_keeps_confirmed_flag_of_joint_leak():
    assert get_leak_names(FRAME.assign(**make_flags(3, 1)), include=["flag_b"]) == ["flag_a", "flag_c"]


def test_screening_excludes_feature_derived_from_value_leak():
    frame = FRAME.assign(refund=np.where(LEFT & (UNIFORM < 0.3), (900 * NOISE).round(2), 0))
    layout = validate_frame(frame).cohort.layout
    derived = ColumnSpec(name="mix", formula="sum", operands=["gpa", "refund"])
    result = validate_frame(frame, layout=layout.copy_with(columns=[*layout.columns, derived]))
    assert result.exclusion_reasons["mix"] == "derived from 'refund', which is left out"


IS_LOWEST_GPA = LEFT & (FRAME["gpa"] < 2.15)
PASSED_COUNT = np.where(
    LEFT, RNG.choice(6, ROW_COUNT, p=[0.3, 0.25, 0.2, 0.1, 0.1, 0.05]), RNG.binomial(5, 0.62, ROW_COUNT) + 1
)


@pytest.mark.parametrize(
    "columns",
    [
        {"standing": np.where(LEFT & (UNIFORM < 0.3), "Dismissed", np.where(NOISE < 0.2, "Probation", "Good"))},
        {"academic_standing": np.where(LEFT & (UNIFORM < 0.3), "AD", np.where(NOISE < 0.2, "AP", "GS"))},
        {"beslut": np.where(IS_LOWEST_GPA, "Avstängd", "Godkänd")},
        {"passed": PASSED_COUNT},
        {"unpaid": np.where(np.where(LEFT, 0.3, 0.02) > UNIFORM, "Yes", "No")},
        {"deceased": np.where(LEFT & (UNIFORM < 0.05), "Yes", "No")},
    ],
    ids=["dismissal", "coded dismissal", "sanction that follows the GPA", "gradient", "strong flag", "rare flag"],
)
def test_screening_keeps_strong_legitimate_value(columns):
    assert get_leak_names(FRAME.assign(**columns)) == []


def test_screening_excludes_standing_that_records_withdrawal():
    standing = np.where(LEFT & (UNIFORM < 0.3), "Withdrawn", np.where(NOISE < 0.2, "Probation", "Good"))
    assert "standing" in validate_frame(FRAME.assign(standing=standing), outcome="outcome").exclusion_reasons
