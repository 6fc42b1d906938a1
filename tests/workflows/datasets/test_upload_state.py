import io
import pickle

import pandas as pd
import pytest
from factories import make_cohort_frame

from core.dataset.cohort import build_cohort
from core.dataset.layout.storage import read_layout, serialize_layout
from core.errors import Answer, InputError, UnresolvedQuestionError
from core.ingestion.readers.dispatch import InputFile, read_sources
from core.jobs.questions import load_question_state
from core.jobs.requests import TrainRequest
from core.jobs.worker import run_job
from core.workflows.datasets.upload_state import UploadState
from core.workspace.repositories.jobs import add_job, get_job

COHORT = make_cohort_frame(200)
# A decimal point in another column would settle the decimal mark.
CODED = COHORT.select_dtypes(exclude="float").assign(outcome=COHORT["outcome"].map({"Left": "Q7", "Stayed": "Z2"}))
FEES = [f"{1 + index % 7},{100 + index % 30}" for index in range(200)]


def make_csv(frame, name="cohort.csv"):
    return InputFile(name, frame.to_csv(index=False, sep=";").encode())


def make_workbook(name="book.xlsx", **sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for sheet_name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=sheet_name, index=False)
    return InputFile(name, buffer.getvalue())


def add_file(session, state, file, use="cohort"):
    return state.with_files(session, state.files.add_file(use, file))


def answer_question(session, state, index=0, *values):
    return state.with_answer(session, state.question.answers[index], values)


def get_first_fee(state):
    return state.draft.validation.cohort.text_columns["fee"].numbers[0]


def test_question_survives_pickling():
    question = UnresolvedQuestionError("code", t"Which?", [Answer("This", {"include": ["a"]})])
    copy = pickle.loads(pickle.dumps(question))
    assert (copy.code, copy.message, copy.answers) == (question.code, question.message, question.answers)


def test_questions_are_asked_in_turn_and_undone_in_reverse(session):
    state = add_file(session, UploadState(), make_csv(CODED.assign(fee=FEES)))
    assert state.question.code == "ambiguous-decimal-mark" and state.draft is None
    state = answer_question(session, state)
    assert get_first_fee(state) == 1.1
    assert state.question is not None and state.draft.validation.plan is None
    state = answer_question(session, state, 0, "Q7")
    assert state.question is None and state.draft.layout.outcome.at_risk == ("Q7",)
    state = state.undo(session).undo(session)
    assert state.question.code == "ambiguous-decimal-mark"
    assert get_first_fee(answer_question(session, state, 1)) == 1100


def test_answers_survive_wrong_files_and_are_saved_in_layout(session):
    file = make_csv(CODED.assign(fee=FEES))
    state = answer_question(session, answer_question(session, add_file(session, UploadState(), file)), 0, "Q7")
    state = add_file(session, state, InputFile("empty.csv", b""))
    assert state.question is None and "empty" in str(state.error)
    state = add_file(session, state, make_csv(COHORT))
    assert state.draft.layout.outcome.at_risk == ("Left",) and len(state.skipped) == 1
    state = add_file(session, state, file)
    assert state.question is None and not state.skipped
    layout = read_layout(InputFile("layout.toml", serialize_layout(state.draft.layout).encode()))
    assert layout.outcome.at_risk == ("Q7",)
    assert build_cohort(read_sources(file), layout).text_columns["fee"].numbers[0] == 1.1


def test_sheet_answer_applies_only_to_workbooks_with_that_sheet(session):
    state = add_file(session, UploadState(), make_workbook(Old=COHORT[:90], New=COHORT))
    assert [answer.label for answer in state.question.answers] == ["Old", "New"]
    state = answer_question(session, state, 1)
    assert len(state.draft.sources.cohort) == 200
    next_export = add_file(session, state, make_workbook("next.xlsx", New=COHORT[:120], Old=COHORT))
    assert len(next_export.draft.sources.cohort) == 120
    assert add_file(session, state, make_workbook(A=COHORT, B=COHORT)).question.code == "ambiguous-sheet"
    loans = COHORT[["student_id"]].assign(loan=1)
    state = add_file(session, state, make_workbook("aid.xlsx", Grants=loans[:150], Loans=loans), "join")
    assert len(answer_question(session, state).draft.sources.joins[0]) == 150


def test_correction_that_raises_question_is_kept(session):
    dates = [f"0{1 + index % 9}/0{1 + index % 8}/2020" for index in range(200)]
    state = add_file(session, UploadState(), make_csv(COHORT.assign(applied=dates, accepted="2020-12-01")))
    assert state.question is None
    state = state.with_correction(
        lambda draft: draft.with_derived_column("Wait", "difference", ["accepted", "applied"], "other")
    )
    assert state.question.code == "ambiguous-date-order"
    layout = answer_question(session, state, 1).draft.layout
    assert layout.day_first is False and layout.find_column("Wait")
    assert state.undo(session).question is None


def test_answer_overrides_earlier_correction_of_same_outcome(session):
    state = add_file(session, UploadState(), make_csv(COHORT))
    state = state.with_correction(lambda draft: draft.with_outcome_values(at_risk=[]))
    with pytest.raises(InputError, match="Choose a value"):
        answer_question(session, state)
    state = answer_question(session, state, 0, "Stayed")
    assert state.draft.layout.outcome.at_risk == ("Stayed",)
    state = state.with_correction(lambda draft: draft.with_outcome_column("faculty"))
    assert state.draft.layout.outcome.column == "faculty" and not state.skipped


def test_current_students_are_not_asked_training_questions(session):
    current = CODED.assign(outcome=CODED["outcome"].where(CODED.index < 20))
    assert add_file(session, UploadState(), make_csv(current)).question is None


def test_failed_job_leads_to_its_question(session):
    state = add_file(session, UploadState(), make_csv(COHORT))
    cohort_id = state.draft.with_outcome_values(at_risk=[]).save(session, "Past")
    job_id = add_job(session, "Training", TrainRequest(cohort_id=cohort_id).model_dump(mode="json"))
    run_job(session, job_id)
    job = get_job(session, job_id)
    assert job.status == "failed" and job.has_question
    state = answer_question(session, load_question_state(session, job), 0, "Left")
    assert state.draft.validation.plan and state.draft.save(session, "") == cohort_id
