import pandas as pd
import pytest
from factories import make_cohort_frame, make_input_file, make_term_histories

from core.ingestion.readers.dispatch import InputFile
from core.workflows.datasets.draft import CohortDraft
from core.workflows.datasets.upload_state import UploadState
from core.workspace.repositories.cohorts import load_sources

COHORT, TERMS = make_term_histories(200)
COHORT = COHORT.assign(outcome=make_cohort_frame(200)["outcome"], loan=range(200))


def add_file(session, state, use, frame):
    return state.with_files(session, state.files.add_file(use, make_input_file(frame, f"{use}.csv")))


def remove_file(session, state, use):
    return state.with_files(session, state.files.remove_file(state.files.get_files(use)[0].id))


@pytest.fixture
def state(session):
    state = add_file(session, UploadState(), "cohort", COHORT)
    draft = state.draft.with_column_edits({"faculty": {"role": "protected"}, "loan": {"label": "Debt"}})
    return state.with_draft(draft.with_outcome_values(at_risk=["Stayed"]).with_checkpoint("term:2"))


def test_overrides_survive_further_table_and_reading_option(session, state):
    extended = add_file(session, state, "records", TERMS)
    layout = extended.draft.layout
    assert (
        layout.tables and layout.get_column("loan").label == "Debt" and layout.get_column("faculty").role == "protected"
    )
    assert (layout.outcome.at_risk, layout.checkpoint) == (("Stayed",), "term:2")
    assert remove_file(session, extended, "records").draft.layout == state.draft.layout
    day_first_state = state.with_files(session, state.files.set_options(day_first=True))
    assert day_first_state.draft.layout == state.draft.layout.copy_with(day_first=True)


def test_overrides_survive_wrong_files(session, state):
    unreadable = state.with_files(session, state.files.add_file("cohort", InputFile("empty.csv", b"")))
    assert unreadable.draft is None and "empty" in str(unreadable.error)
    unrelated = add_file(session, unreadable, "cohort", TERMS)
    assert "the role of 'faculty'" in [override.describe() for override in unrelated.draft.skipped]
    restored = add_file(session, remove_file(session, unrelated, "cohort"), "cohort", COHORT)
    assert restored.draft.layout == state.draft.layout and not restored.draft.skipped


def test_forecast_is_skipped_until_its_records_return(session, state):
    extended = add_file(session, state, "records", TERMS)
    extended = extended.with_draft(extended.draft.with_forecast(True))
    reduced = remove_file(session, extended, "records")
    assert reduced.draft.layout == state.draft.layout and len(reduced.draft.skipped) == 1
    assert add_file(session, reduced, "records", TERMS).draft.layout == extended.draft.layout


def test_override_that_makes_new_file_unreadable_is_suspended(session, state):
    state = state.with_draft(state.draft.with_column_edits({"student_id": {"role": "ignored"}}))
    extended = add_file(session, state, "records", TERMS)
    assert [override.describe() for override in extended.draft.skipped] == ["the role of 'student_id'"]
    assert extended.draft.layout.get_column("loan").label == "Debt"
    assert remove_file(session, extended, "records").draft.layout == state.draft.layout


def test_further_table_is_joined_on_corrected_id(session):
    cohort = make_cohort_frame(200).drop(columns="student_id").assign(ref=[number % 150 for number in range(200)])
    state = add_file(session, UploadState(), "cohort", cohort)
    assert not state.draft.layout.ids
    state = state.with_draft(state.draft.with_column_edits({"ref": {"role": "id"}}))
    joined = add_file(session, state, "join", pd.DataFrame({"ref": range(150), "loan": 5}))
    assert joined.draft.layout.tables[0].keys == {"ref": "ref"}


def test_stored_cohort_with_further_table_is_saved_as_new_cohort(session, state):
    cohort_id = state.draft.save(session, "Past")
    extended = add_file(
        session, UploadState.from_draft(CohortDraft.from_stored_cohort(session, cohort_id)), "records", TERMS
    )
    assert extended.draft.layout.get_column("loan").label == "Debt"
    assert len(load_sources(session, extended.draft.save(session, "")).records) == 1
    assert not load_sources(session, cohort_id).records
    assert remove_file(session, extended, "records").draft.cohort_id == cohort_id
