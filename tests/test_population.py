import pandas as pd
import pytest
from factories import make_cohort_frame, make_source_tables, train_test_model

from core.dataset.layout_resolution.options import LayoutOptions
from core.population import PopulationSize, restore_population_size
from core.reports.text.evaluation import describe_holdout, format_headline
from core.workflows.datasets.draft import CohortDraft
from core.workflows.datasets.stored_cohorts import screen_stored_cohort
from core.workspace.repositories.cohorts import get_cohort

STUDENTS = make_cohort_frame(300)
ENROLMENTS = pd.concat([STUDENTS.assign(module=name) for name in ("A", "B")], ignore_index=True)
IDS = ["student_id", "module"]


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (PopulationSize(1, 1), "1 student"),
        (PopulationSize(2919, 2755), "2,919 enrolments of 2,755 students"),
        (restore_population_size(80, None, ["id"]), "80 students"),
        (restore_population_size(80, None, ["id", "course"]), "80 enrolments"),
    ],
)
def test_population_size_names_its_unit(size, expected):
    assert str(size) == expected


def test_identical_rows_without_ids_count_as_students():
    frame = pd.concat([STUDENTS, STUDENTS[:3]]).drop(columns="student_id")
    assert "has 303 students" in CohortDraft.from_upload(make_source_tables(frame)).validation.headline


def test_validation_counts_students_and_enrolments():
    draft = CohortDraft.from_upload(make_source_tables(ENROLMENTS), LayoutOptions(ids=IDS))
    assert "has 600 enrolments of 300 students: 600 enrolments to learn from" in draft.validation.headline


def test_stored_cohort_counts_students_and_enrolments(session):
    frame = ENROLMENTS.assign(outcome=ENROLMENTS["outcome"].where(ENROLMENTS.index % 300 >= 40))
    draft = CohortDraft.from_upload(make_source_tables(frame), LayoutOptions(ids=IDS))
    cohort = get_cohort(session, draft.save(session, "Modules"))
    assert (cohort.size, cohort.unlabelled_size) == (PopulationSize(600, 300), PopulationSize(80, 40))
    assert cohort.exclusion_reasons == screen_stored_cohort(session, cohort.id)
    assert "student_id" in cohort.exclusion_reasons


def test_model_card_counts_students_and_enrolments():
    card = train_test_model(ENROLMENTS, ids=IDS).model.card
    test_rows = card.evaluation.test_rows
    assert card.labelled_size == PopulationSize(600, 300)
    assert describe_holdout(card).startswith(f"{test_rows} past enrolments ({test_rows // 2} students)")
    assert "students" not in format_headline(card)
