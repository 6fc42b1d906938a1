from functools import cache

import pandas as pd
import pytest
from factories import make_cohort_frame, make_source_tables, train_test_model
from refresh_factories import configure_sqlite_source, create_plan, write_table
from rolling_factories import cut_term_export, train_term_model

from core.errors import InputError
from core.workflows.refresh import candidates
from core.workflows.refresh.configuration import save_source
from core.workflows.refresh.pipeline import refresh_list
from core.workflows.refresh.review import decide_candidate
from core.workspace.repositories.cohorts import add_cohort
from core.workspace.repositories.models import add_model
from core.workspace.repositories.publications import get_current_publication
from core.workspace.repositories.refresh.candidates import CandidateStatus
from core.workspace.repositories.refresh.plans import list_plans
from core.workspace.repositories.refresh.runs import RunStatus
from core.workspace.repositories.refresh.sources import Source
from core.workspace.repositories.risk_lists.reader import get_list
from core.workspace.repositories.risk_lists.writer import add_list


def make_intakes(*years, is_reversed=False):
    """With `is_reversed`, students with a high GPA leave."""
    frame = pd.concat(make_cohort_frame(300, seed=year).assign(intake=f"Fall {year}") for year in years)
    return frame.assign(gpa=(5.6 - frame["gpa"]).round(2)) if is_reversed else frame


def write_students(url, *labelled_frames):
    write_table(url, pd.concat([*labelled_frames, make_intakes(2025).assign(outcome=None)]))


@cache
def get_training():
    return train_test_model(make_intakes(2018, 2019))


def get_current_model_id(session):
    return get_list(session, get_current_publication(session).list_id).model_id


def test_candidate_is_compared_on_unseen_intake_and_used_only_once_adopted(session, tmp_path, monkeypatch):
    url, plan = configure_sqlite_source(tmp_path, monkeypatch), create_plan(session, model=get_training().model)
    write_students(url, make_intakes(2018, 2019))
    assert refresh_list(session, plan.id).candidate is None

    write_students(url, make_intakes(2018, 2019), make_intakes(2020, 2021, 2022, is_reversed=True))
    candidate = refresh_list(session, plan.id).candidate
    assert (candidate.status, candidate.outcome_count) == (CandidateStatus.OFFERED, 900)
    comparison = candidate.comparison
    assert (comparison.periods, comparison.population, comparison.verdict) == (("Fall 2022",), "300 students", "better")
    assert comparison.current.auc.high < 0.5
    assert refresh_list(session, plan.id).candidate is None
    assert get_current_model_id(session) == plan.settings.model_id

    decide_candidate(session, plan.id, candidate.id, adopt=True)
    with pytest.raises(InputError, match="not on offer"):
        decide_candidate(session, plan.id, candidate.id, adopt=False)
    result = refresh_list(session, plan.id, accept=["band-shares-shifted"])
    assert result.candidate is None and get_current_model_id(session) == candidate.model_id


def test_failed_candidate_keeps_publication_and_is_not_retrained(session, tmp_path, monkeypatch):
    url, plan = configure_sqlite_source(tmp_path, monkeypatch), create_plan(session, model=get_training().model)
    write_students(url, make_intakes(2018, 2019, 2020))

    def reject_training(*_):
        raise InputError("Answer the question.")

    monkeypatch.setattr(candidates, "train_model", reject_training)
    result = refresh_list(session, plan.id)
    assert (result.run.status, str(result.candidate.error)) == (RunStatus.PUBLISHED, "Answer the question.")
    assert refresh_list(session, plan.id).candidate is None


def test_candidate_without_intakes_is_compared_on_new_students_only(session, tmp_path, monkeypatch):
    past, later = make_cohort_frame(400, seed=1), make_cohort_frame(400, seed=2)
    training, url = train_test_model(past), configure_sqlite_source(tmp_path, monkeypatch)
    model_id = add_model(session, "Retention", training.model)
    cohort_id = add_cohort(session, "Past", make_source_tables(past), training.model.card.layout, training.file_labels)
    add_list(session, model_id, cohort_id, training.score_holdout(), training.holdout_outcomes)
    plan = create_plan(session, model_id=model_id)
    write_table(url, pd.concat([past, later, make_cohort_frame(200, seed=3).assign(outcome=None)]))
    candidate = refresh_list(session, plan.id).candidate
    # The candidate holds out 160 students, about half of whom the current model was trained on.
    assert candidate.outcome_count == 400 and 60 < int(candidate.comparison.population.split()[0]) < 100
    decide_candidate(session, plan.id, candidate.id, adopt=False)
    assert list_plans(session) == [plan]


def test_rolling_candidate_is_compared_on_later_terms(session, tmp_path, monkeypatch):
    url, model = configure_sqlite_source(tmp_path, monkeypatch), train_term_model()
    names = ("students", "degrees", "terms")
    join_id, records_id = (save_source(session, Source(name, "sis", f"SELECT * FROM {name}")) for name in names[1:])
    plan = create_plan(session, model=model, join_source_ids=(join_id,), record_source_ids=(records_id,))
    results = []
    for term in ("Fall 2020", "Fall 2021"):
        for name, frame in zip(names, cut_term_export(term), strict=False):
            write_table(url, frame, name)
        results.append(refresh_list(session, plan.id))
    assert [result.run.status for result in results] == [RunStatus.PUBLISHED] * 2
    assert results[0].candidate is None
    periods = results[1].candidate.comparison.periods
    assert periods and not set(periods) & set(model.card.evaluation.test_times)
