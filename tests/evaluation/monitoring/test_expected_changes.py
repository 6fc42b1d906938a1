from functools import cache

import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables, train_test_model
from table_factories import make_student_frame

from core.errors import InputError
from core.workflows.scoring.pipeline import score_cohort

PAST = make_student_frame(200).assign(cohort="Fall 2020")
CURRENT = make_student_frame(60, seed=1).drop(columns="outcome").assign(cohort="Fall 2021")


def make_records(students, days):
    rng = np.random.default_rng(0)
    return pd.concat(
        pd.DataFrame({"student_id": students["student_id"], "day": day, "score": rng.uniform(55, 95, len(students))})
        for day in days
    )


@cache
def train_records_model():
    return train_test_model(PAST, records=[make_records(PAST, (10, 28))], checkpoint="day:30").model


@pytest.mark.parametrize("days", [(28, 50), (40, 50)], ids=["one score", "no score"])
def test_score_accepts_aggregates_that_lack_enough_records(days):
    model = train_records_model()
    assert any(column.formula == "trend" for column in model.card.feature_columns)
    risk_list = score_cohort(make_source_tables(CURRENT, records=[make_records(CURRENT, days)]), model)
    assert len(risk_list.bands) == len(CURRENT)


def test_score_rejects_records_whose_values_are_all_blank():
    records = make_records(CURRENT, (10, 28)).assign(score=np.nan)
    with pytest.raises(InputError, match="is empty"):
        score_cohort(make_source_tables(CURRENT, records=[records]), train_records_model())


def make_gradebook(students, term):
    rows = [["Points Possible", "", "", 10]]
    rows += [[f"Name {i}", key, f"{term}-{i % 3}", i % 9] for i, key in enumerate(students["student_id"])]
    return pd.DataFrame(rows, columns=["Student", "SIS User ID", "Section", "Quiz (1)"])


def test_model_that_reads_canvas_sections_scores_next_term():
    model = train_test_model(PAST, joins=[make_gradebook(PAST, "BIO-F20")], include=["Section"]).model
    assert "Section" in model.card.profiles
    risk_list = score_cohort(make_source_tables(CURRENT, joins=[make_gradebook(CURRENT, "BIO-F21")]), model)
    assert len(risk_list.bands) == len(CURRENT)


def make_moodle_grades(students, time):
    grades = {"ID number": students["student_id"], "Course total (Real)": students["gpa"] * 20}
    return pd.DataFrame(grades | {"Last downloaded from this course": time + np.arange(len(students)) % 40})


def test_model_that_reads_moodle_download_time_rejects_later_export():
    grades = make_moodle_grades(PAST, 1_600_000_000)
    model = train_test_model(PAST, joins=[grades], include=["Last downloaded from this course"]).model
    assert len(score_cohort(make_source_tables(PAST, joins=[grades]), model).bands) == len(PAST)
    with pytest.raises(InputError, match="Last downloaded from this course"):
        score_cohort(make_source_tables(CURRENT, joins=[make_moodle_grades(CURRENT, 1_630_000_000)]), model)
