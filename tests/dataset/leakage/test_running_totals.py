import numpy as np
import pandas as pd
import pytest
from table_factories import make_student_frame, validate_frame

from core.dataset.leakage.feature_screening import screen_features
from core.errors import UnresolvedQuestionError
from core.workflows.datasets.validation import plan_training

ROW_COUNT = 1000
YEARS = np.repeat(np.arange(2019, 2024), ROW_COUNT // 5)
FRAME = make_student_frame(ROW_COUNT).assign(cohort=[f"Fall {year}" for year in YEARS])
LEFT = (FRAME["outcome"] == "Dropout").to_numpy()
RNG = np.random.default_rng(5)
TERM_COUNT = np.where(LEFT, RNG.integers(1, 7, ROW_COUNT), RNG.integers(2, 10, ROW_COUNT))
CREDITS = (TERM_COUNT * RNG.uniform(9, 16, ROW_COUNT)).round()
CREDITS_BY_INTAKE = ((2024 - YEARS) * np.where(LEFT, 18, 28) * RNG.uniform(0.6, 1.3, ROW_COUNT)).round()


def get_question(frame):
    result = validate_frame(frame)
    with pytest.raises(UnresolvedQuestionError) as error:
        plan_training(result.cohort, result.labels, 0)
    return error.value


def append_current_students(frame, **columns):
    current = make_student_frame(200, seed=1).assign(cohort="Fall 2024", outcome="", **columns)
    return pd.concat([frame, current.assign(student_id="N" + current["student_id"].str[1:])])


@pytest.mark.parametrize(
    "name", ["cumulative_credits", "Créditos acumulados", "ECTS gesamt", "TOT_HRS_EARNED", "credits_earned"]
)
def test_screening_asks_about_total_that_is_lower_for_leavers(name):
    question = get_question(FRAME.assign(**{name: CREDITS}))
    assert question.code == "running-total"
    assert [answer.options for answer in question.answers] == [{"exclude": [name]}, {"include": [name]}]


@pytest.mark.parametrize("name", ["terms_enrolled", "Fachsemester", "semestres cursados"])
def test_screening_asks_about_enrolment_duration(name):
    term_count = np.where(RNG.random(ROW_COUNT) < 0.2, RNG.integers(1, 10, ROW_COUNT), TERM_COUNT)
    assert name in str(get_question(FRAME.assign(**{name: term_count})))


def test_screening_asks_about_unnamed_total_that_falls_by_intake():
    assert "falls from earlier intakes" in str(get_question(FRAME.assign(zq=CREDITS_BY_INTAKE)))


def test_screening_excludes_named_total_that_falls_by_intake():
    reasons = validate_frame(FRAME.assign(total_credits=CREDITS_BY_INTAKE)).exclusion_reasons
    assert "falls from earlier intakes" in reasons["total_credits"]


def test_screening_excludes_named_total_that_is_lower_for_current_students():
    frame = append_current_students(FRAME.assign(cum_credits=CREDITS), cum_credits=RNG.integers(6, 17, 200))
    assert "current students" in validate_frame(frame).exclusion_reasons["cum_credits"]


def test_screening_keeps_named_total_that_current_students_match():
    frame = append_current_students(FRAME.assign(cum_credits=CREDITS), cum_credits=CREDITS[:200])
    assert "cum_credits" not in validate_frame(frame).exclusion_reasons


def test_screening_excludes_total_of_later_records_and_keeps_that_of_first_term():
    records = pd.DataFrame(
        {"student_id": student_id, "term": f"{'Spring' if term % 2 else 'Fall'} {year + (term + 1) // 2}"}
        for student_id, year, term_count in zip(FRAME["student_id"], YEARS, TERM_COUNT, strict=True)
        for term in range(term_count)
    )
    records["credits_earned"] = RNG.integers(6, 17, len(records))
    credits = records.groupby("student_id")["credits_earned"]
    frame = FRAME.assign(zq=FRAME["student_id"].map(credits.sum()), zr=FRAME["student_id"].map(credits.first()))
    reasons = validate_frame(frame, records=[records], checkpoint="term:1").exclusion_reasons
    assert "including rows after the checkpoint" in reasons["zq"]
    assert "zr" not in reasons


@pytest.mark.parametrize(
    "columns",
    [
        {"cumulative_gpa": (FRAME["gpa"] + RNG.normal(0, 0.2, ROW_COUNT)).round(2)},
        {"cumulative_credits": RNG.binomial(18, np.where(LEFT, 0.6, 0.75))},
        {"year1_total_credits": CREDITS},
        {"total_transfer_credits": CREDITS},
        {"cost_of_attendance": (5000 * (2024 - YEARS) * RNG.uniform(0.8, 1.2, ROW_COUNT)).round()},
        {"Course total": RNG.normal(np.where(LEFT, 50, 65), 10).round(1)},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_screening_keeps_column_that_is_no_running_total(columns):
    assert next(iter(columns)) not in validate_frame(FRAME.assign(**columns)).exclusion_reasons


def test_screening_keeps_confirmed_total_with_warning():
    result = validate_frame(FRAME.assign(total_credits=CREDITS_BY_INTAKE), include=["total_credits"])
    assert "total_credits" not in result.exclusion_reasons
    assert "leak-confirmed" in [finding.code for finding in result.warnings]


def test_screen_features_keeps_suspected_total_without_questions():
    result = validate_frame(FRAME.assign(cum_credits=CREDITS))
    screening = screen_features(result.cohort, result.labels, result.labels.labelled_rows, ask_questions=False)
    assert "cum_credits" in [column.name for column in screening.features]
