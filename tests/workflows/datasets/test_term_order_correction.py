import pytest
from calendar_factories import CalendarFormat, generate_records

from core.errors import InputError
from core.ingestion.readers.dispatch import InputFile
from core.workflows.datasets.upload_state import UploadState
from core.workflows.datasets.validation_summary import summarize_validation


def get_calendar_text(state):
    return summarize_validation(state.draft.sources, state.draft.resolved)["calendars"][0]["terms"]


def test_term_order_is_asked_corrected_and_undone(session):
    frames = generate_records(CalendarFormat((("Fall", 0), ("Spring", 0))), student_count=90, exit_rate=0)
    state = UploadState()
    for use, frame in zip(("cohort", "records"), frames, strict=True):
        file = InputFile(f"{use}.csv", frame.to_csv(index=False).encode())
        state = state.with_files(session, state.files.add_file(use, file))
    assert state.question.code == "term-order-ambiguous"
    state = state.with_answer(session, next(item for item in state.question.answers if item.label == "Fall → Spring"))
    assert get_calendar_text(state) == "2016 Fall → 2016 Spring"

    corrected = state.with_term_order(session, "records", "Spring, Fall")
    assert get_calendar_text(corrected) == "2016 Spring → 2016 Fall"
    assert get_calendar_text(corrected.undo(session)) == "2016 Fall → 2016 Spring"
    assert get_calendar_text(corrected.with_term_order(session, "records", "Fall,Spring")) == "2016 Fall → 2016 Spring"
    with pytest.raises(InputError, match="must list every main term"):
        corrected.with_term_order(session, "records", "Fall, Winter")
