import pytest
from table_factories import make_cohort, make_student_frame, validate_frame

from core.dataset.layout_inference.outcome import infer_at_risk_values
from core.errors import InputError


@pytest.mark.parametrize(
    ("name", "values", "at_risk", "unlabelled"),
    [
        ("Target", ["Dropout", "Enrolled", "Graduate"], {"Dropout"}, {"Enrolled"}),
        ("status", ["Dropout", "Enrolled"], {"Dropout"}, set()),
        ("result", ["Pass", "Fail", "Withdrawn", "Not yet passed"], {"Fail", "Withdrawn"}, {"Not yet passed"}),
        ("Ergebnis", ["bestanden", "nicht bestanden"], {"nicht bestanden"}, set()),
        ("Status", ["mit Abschluss", "ohne Abschluss"], {"ohne Abschluss"}, set()),
        ("outcome", ["Dropout", "No dropout"], {"Dropout"}, set()),
        ("outcome", ["Retained", "Not retained"], {"Not retained"}, set()),
        ("Abandono", ["Sí", "No"], {"Sí"}, set()),
        ("retained", ["Yes", "No"], {"No"}, set()),
        ("Situação", ["Evadido", "Formado", "Trancado"], {"Evadido"}, {"Trancado"}),
        ("Status", ["Lulus", "Aktif", "Non Aktif", "Mengundurkan Diri"], {"Non Aktif", "Mengundurkan Diri"}, {"Aktif"}),
        ("status", ["Graduated", "Withdrawn", "Expelled", "Stop out"], {"Withdrawn", "Expelled", "Stop out"}, set()),
        ("outcome", ["Graduated", "Didn't graduate"], {"Didn't graduate"}, set()),
        (
            "Tipo de Evasão",
            ["CANCELAMENTO A PEDIDO", "CANCELAMENTO POR ABANDONO", "GRADUADO", "REGULAR"],
            {"CANCELAMENTO A PEDIDO", "CANCELAMENTO POR ABANDONO"},
            {"REGULAR"},
        ),
        ("status", ["Withdrawn", "Graduated", "Enrolled part-time", "?"], {"Withdrawn"}, {"Enrolled part-time"}),
        ("status", ["Withdrawn", "Enrolled", "On leave"], {"Withdrawn"}, {"On leave"}),
        ("status", ["Dropout", "Graduate", "Lapsed"], set(), set()),
        ("status", ["Dropout", "Graduate", "Transferred"], set(), set()),
        ("status", ["Dropout", "Graduate", "Left with diploma"], set(), set()),
        ("status", ["Dropout", "Graduate", "Withdrawn, no reason"], set(), set()),
        ("retained", ["Yes", "No", "Maybe"], set(), set()),
        ("dropout", [0, 1], set(), set()),
        ("target", ["A", "B"], set(), set()),
    ],
)
def test_infer_outcome_selects_at_risk_values_by_keyword(name, values, at_risk, unlabelled):
    outcome = make_cohort({"gpa": 2.5, name: values}).layout.outcome
    assert (outcome.column, set(outcome.at_risk), set(outcome.open_values)) == (name, at_risk, unlabelled)


def test_other_final_status_columns_are_leaks():
    frame = {"y": [0, 1], "graduated": ["Y", "N"], "status": ["Dropout", "Graduate"], "father graduated": ["Y", "N"]}
    layout = make_cohort(frame, outcome="y").layout
    assert [column.role for column in layout.columns] == ["outcome", "leak", "leak", "input"]


def test_infer_outcome_ignores_account_status():
    assert make_cohort({"LMS status": ["Active", "Inactive"], "dropout": [0, 1]}).layout.outcome.column == "dropout"


def test_infer_outcome_ignores_withdrawal_count():
    assert make_cohort({"courses_withdrawn": [0, 1, 2]}).layout.outcome is None


def test_infer_outcome_ignores_spanish_low_medium_high():
    assert make_cohort({"Renta": ["Baja", "Media", "Alta"], "y": [0, 1, 0]}).layout.outcome is None


def test_infer_outcome_returns_none_for_tied_candidates():
    assert make_cohort({"dropout": [0, 1], "retained": [1, 0]}).layout.outcome is None


def test_cut_without_outcome_applies_to_last_grade_column():
    assert make_cohort({"absences": [1, 5], "final grade": [8, 14]}, cut=[10]).layout.outcome.column == "final grade"
    with pytest.raises(InputError, match="--outcome"):
        make_cohort({"final grade": [8, 14], "absences": [1, 5]}, cut=[10])


def make_status_frame():
    return make_student_frame(200).assign(outcome=["Dropout", "Graduate", "Enrolled", "Lapsed", "Writing up"] * 40)


def test_unknown_outcome_values_raise_question_whose_answers_settle_it():
    question = validate_frame(make_status_frame()).question
    assert all(text in str(question) for text in ("'Lapsed', 'Writing up'", "--at-risk", "--open"))
    labels = [validate_frame(make_status_frame(), **answer.options).plan.labels for answer in question.answers[:3]]
    assert [(len(item.at_risk), item.unlabelled.sum()) for item in labels] == [(3, 40), (1, 40), (1, 120)]


def test_open_option_adds_to_inferred_open_values_of_unsettled_outcome():
    outcome = make_cohort(make_status_frame(), at_risk=["Dropout", "Lapsed"], open=["Writing up"]).layout.outcome
    assert outcome.open_values == ("Enrolled", "Writing up")


def test_at_risk_is_inferred_once_unknown_values_are_open():
    assert make_cohort(make_status_frame(), open=["Lapsed", "Writing up"]).layout.outcome.at_risk == ("Dropout",)


def test_named_outcome_column_infers_open_values():
    outcome = make_cohort({"gpa": 2.5, "y": ["Dropout", "Graduate", "Enrolled"]}, outcome="y").layout.outcome
    assert (outcome.at_risk, outcome.open_values) == (("Dropout",), ("Enrolled",))


def test_temporary_withdrawal_is_not_inferred_at_risk():
    assert infer_at_risk_values("estado", ["Egresado", "Baja definitiva"]) == ("Baja definitiva",)
    assert infer_at_risk_values("estado", ["Egresado", "Baja definitiva", "Baja temporal"]) == ()
