import pytest
from table_factories import make_cohort, make_student_frame

from core.errors import InputError

FRAME = make_student_frame(60).assign(wave=[1, 2, 3] * 20, y=["a", "b", "c"] * 20)


def test_options_override_inference():
    layout = make_cohort(FRAME, intake="WAVE", category=["gpa"], exclude=["campus"], checkpoint="Day 30").layout
    assert (layout.get_column("wave").role, layout.get_column("campus").role) == ("intake", "ignored")
    assert (layout.get_column("gpa").kind, layout.checkpoint) == ("category", "day:30")


def test_replaced_outcome_becomes_leak():
    layout = make_cohort(FRAME, outcome="y", at_risk=["A"], open=["c"]).layout
    assert (layout.get_column("y").role, layout.get_column("outcome").role) == ("outcome", "leak")


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"exclude": ["gap"]}, "no column 'gap'"),
        ({"at_risk": ["Gone"]}, "has no value 'Gone'. Its values are 'Dropout', 'Graduate'"),
        ({"at_risk": ["Dropout"], "open": ["dropout"]}, "both at risk and open"),
        ({"checkpoint": "soon"}, "not a checkpoint"),
        ({"enrolled_after": 1}, "give term records"),
    ],
)
def test_invalid_option_is_rejected(options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        make_cohort(FRAME, **options)
