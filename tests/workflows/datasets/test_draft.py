import pytest
from factories import get_simulated_dataset, make_cohort_frame, make_source_tables, make_term_histories

from core.errors import InputError
from core.workflows.datasets.draft import CohortDraft


def test_from_upload_reuses_saved_layout_without_later_columns():
    frame = make_cohort_frame()
    later_columns = {f"term2_grade_{number}": frame["gpa"] + number for number in range(8)}
    past = CohortDraft.from_upload(make_source_tables(frame.assign(**later_columns))).with_column_edits(
        {"gpa": {"label": "Our GPA"}}
    )
    current = CohortDraft.from_upload(make_source_tables(frame.drop(columns="outcome")), saved_layouts=[past.layout])
    assert current.layout.get_column("gpa").label == "Our GPA"
    assert current.is_all_current and not past.is_all_current
    other = CohortDraft.from_upload(
        make_source_tables(frame[["student_id", "gpa"]].assign(shoe=1)), saved_layouts=[past.layout]
    )
    assert other.recognised_layout_name is None


def test_real_students_under_simulated_headers_are_not_labelled_simulated():
    frame = get_simulated_dataset().current
    simulated = CohortDraft.from_upload(make_source_tables(frame)).layout
    assert simulated.simulated
    for real_frame in (frame.assign(email=frame["student_id"] + "@north.edu"), frame[["student_id", "programme"]]):
        assert not CohortDraft.from_upload(make_source_tables(real_frame), saved_layouts=[simulated]).layout.simulated


def test_with_checkpoint_accepts_display_form():
    assert (
        CohortDraft.from_upload(make_source_tables(make_cohort_frame()))
        .with_checkpoint("The end of term 3")
        .layout.checkpoint
        == "term:3"
    )


@pytest.fixture
def draft():
    return CohortDraft.from_upload(make_source_tables(make_cohort_frame()))


@pytest.fixture
def term_draft():
    cohort, terms = make_term_histories(200)
    return CohortDraft.from_upload(
        make_source_tables(cohort.assign(outcome=make_cohort_frame(200)["outcome"]), records=[terms])
    )


def set_role(draft, column, role):
    return draft.with_column_edits({column: {"role": role}})


def test_changing_outcome_column_restores_previous_role(draft):
    corrected = set_role(draft.with_outcome_values(at_risk=["Stayed"]), "faculty", "ignored")
    mistaken = corrected.with_outcome_column("fees").with_outcome_column("faculty")
    assert [mistaken.layout.get_column(name).role for name in ("fees", "faculty", "outcome")] == [
        "input",
        "outcome",
        "leak",
    ]
    assert mistaken.with_outcome_column("outcome").layout == corrected.layout
    assert set_role(set_role(corrected, "fees", "outcome"), "fees", "input").layout == corrected.layout


@pytest.mark.parametrize("role", ["id", "intake", "left_on", "outcome", "protected", "advisor"])
def test_role_round_trip_restores_layout(draft, role):
    draft = set_role(set_role(draft, "work_hours", "left_on"), "sex", "intake")
    assert set_role(set_role(draft, "faculty", role), "faculty", "input").layout == draft.layout


def test_forecast_round_trip_restores_outcome_and_checkpoint(term_draft):
    corrected = term_draft.with_outcome_column("faculty").with_outcome_values(at_risk=["Law"])
    forecast = corrected.with_forecast(True)
    assert forecast.layout.outcome.next_term and forecast.layout.checkpoint == "term:1"
    assert forecast.layout.get_column("faculty").role == "leak"
    assert forecast.with_forecast(False).layout == corrected.layout
    persistence = corrected.with_persistence(2)
    assert persistence.with_forecast(True).with_forecast(False).layout == persistence.layout
    assert persistence.with_persistence(None).layout == corrected.layout


def test_disabling_stored_forecast_restores_outcome_column(term_draft, session):
    forecast = term_draft.with_forecast(True).with_cuts("2.2")
    stored_draft = CohortDraft.from_stored_cohort(session, forecast.save(session, "Forecast"))
    assert stored_draft.layout == forecast.layout
    assert stored_draft.with_forecast(False).layout.outcome == term_draft.layout.outcome
    assert stored_draft.with_forecast(False).with_forecast(True).layout == forecast.layout


def test_stored_cohort_without_outcome_is_not_inferred_again(draft, session):
    cleared = set_role(draft, "outcome", "input")
    assert cleared.layout.outcome is None
    assert CohortDraft.from_stored_cohort(session, cleared.save(session, "Current")).layout == cleared.layout


def test_clearing_cuts_restores_at_risk_values():
    draft = CohortDraft.from_upload(
        make_source_tables(make_cohort_frame().assign(kept=[0, 1, 1] * 200))
    ).with_outcome_column("kept")
    draft = draft.with_outcome_values(at_risk=["0"])
    assert draft.with_cuts("0.5").layout.outcome.at_risk == ("below 0.5",)
    assert draft.with_cuts("0.5").with_cuts("").layout == draft.layout


def test_undo_restores_discarded_corrections(draft):
    corrected = draft.with_checkpoint("day:30").with_code_names("fees", {"Paid": "Settled"})
    assert corrected.without_overrides().layout == draft.layout != corrected.layout
    assert corrected.without_overrides().undo().layout == corrected.layout
    assert corrected.undo().layout == draft.with_checkpoint("day:30").layout


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda draft: draft.with_derived_column(" ", "ratio", ["gpa", "work_hours"], "other"), "Type a name"),
        (
            lambda draft: draft.with_derived_column("GPA", "ratio", ["gpa", "work_hours"], "other"),
            "already a column 'GPA'",
        ),
        (lambda draft: draft.with_derived_column("Rate", "sum", ["gpa"], "other"), "two or more columns; you chose 1"),
        (lambda draft: draft.with_column_edits({"gpa": {"kind": "category"}}), "'Load' is built from 'gpa'"),
        (lambda draft: draft.with_column_edits({"Load": {"kind": "category"}}), "kind cannot be changed"),
        (lambda draft: draft.with_column_edits({"gpa": {"theme": None}}), "not a valid value for the “theme”"),
        (lambda draft: draft.with_column_edits({"gpa": {"known_at": "soon"}}), "not a checkpoint"),
        (lambda draft: set_role(draft, "Load", "id"), "built from other columns"),
        (lambda draft: set_role(draft, "Load", "outcome"), "built from other columns"),
        (lambda draft: draft.with_cuts("nan"), "not a list of numbers"),
    ],
)
def test_invalid_correction_raises_specific_error(draft, change, expected):
    with pytest.raises(InputError, match=expected):
        change(draft.with_derived_column("Load", "ratio", ["work_hours", "gpa"], "workload"))
