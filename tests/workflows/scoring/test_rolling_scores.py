from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables, train_test_model
from rolling_factories import (
    cut_term_export,
    make_term_sources,
    make_week_sources,
    train_term_model,
    train_week_model,
)
from snapshot_factories import TERMS, get_term_indices

from core.dataset.as_of import AsOf
from core.errors import InputError
from core.findings import Severity
from core.outreach.playbook import get_default_playbook
from core.workflows.scoring.pipeline import score_to_table


def score_sources(sources, model, *as_of):
    table, summary = score_to_table(sources, model, get_default_playbook(), AsOf.parse(as_of, date.today()))
    return table.set_index("student_id"), summary


def list_blocking_codes(summary):
    return [finding.code for finding in summary.warnings if finding.severity is Severity.BLOCKING]


@pytest.mark.parametrize("term", ["Spring 2021", "Fall 2021"])
def test_score_lists_enrolled_students_at_own_term(term):
    _, degrees, records, enrolled_ids = cut_term_export(term)
    table, summary = score_sources(make_term_sources(term), train_term_model())
    listed = table.dropna(subset="risk")
    assert set(listed.index) == enrolled_ids
    first_indices = pd.Series(get_term_indices(records["term"]), records["student_id"]).groupby(level=0).min()
    assert list(listed["checkpoint"]) == [f"term:{TERMS.index(term) - first_indices[id_] + 1}" for id_ in listed.index]
    assert set(table["notes"][degrees["student_id"]]) == {"Had graduated by the as-of time."}
    assert set(table["notes"].drop([*enrolled_ids, *degrees["student_id"]])) == {"Was not enrolled at the as-of time."}
    assert (summary.as_of_time, list_blocking_codes(summary)) == (term, [])


def test_current_students_get_same_scores_as_in_full_export():
    students, degrees, records, _ = cut_term_export("Spring 2021", is_current_only=True)
    expected = score_sources(make_term_sources("Spring 2021"), train_term_model())[0].dropna(subset="risk")
    for joins in ([degrees], []):
        table, summary = score_sources(make_source_tables(students, joins=joins, records=[records]), train_term_model())
        pd.testing.assert_frame_equal(table, expected)
        assert "degrees-missing" not in {finding.code for finding in summary.warnings}


def test_full_export_without_degrees_warns():
    students, _, records, _ = cut_term_export("Spring 2021")
    _, summary = score_sources(make_source_tables(students, records=[records]), train_term_model())
    assert "degrees-missing" in {finding.code for finding in summary.warnings}


def test_as_of_date_scores_as_earlier_export_does():
    expected = score_sources(make_term_sources("Spring 2021"), train_term_model())[0]["risk"].dropna()
    table, summary = score_sources(make_term_sources("Fall 2021"), train_term_model(), "2021-06-01")
    pd.testing.assert_series_equal(table["risk"].dropna(), expected)
    assert summary.as_of_time == "Spring 2021"


def test_as_of_before_records_is_refused():
    with pytest.raises(InputError, match="nobody to score"):
        score_sources(make_term_sources("Fall 2021"), train_term_model(), "1990-01-01")


def test_term_with_half_of_its_records_is_blocking():
    students, degrees, records, _ = cut_term_export("Spring 2021")
    is_lost = (records["term"] == "Spring 2021") & (np.arange(len(records)) % 5 < 3)
    sources = make_source_tables(students, joins=[degrees], records=[records[~is_lost]])
    assert "records-missing" in list_blocking_codes(score_sources(sources, train_term_model())[1])


@pytest.mark.parametrize("day", [3, 9, 30, 80])
def test_weekly_exports_pass_and_agree(day):
    (full, summary), (current, current_summary) = (
        score_sources(make_week_sources(day, is_current_only=flag), train_week_model(), f"day:{day}")
        for flag in (False, True)
    )
    pd.testing.assert_series_equal(full["risk"].dropna(), current["risk"])
    assert set(current["checkpoint"]) == {f"day:{day}"}
    assert list_blocking_codes(summary) == list_blocking_codes(current_summary) == []


def test_as_of_day_scores_as_earlier_export_does():
    risks = [score_sources(make_week_sources(day), train_week_model(), "day:30")[0]["risk"] for day in (30, 60)]
    pd.testing.assert_series_equal(*risks)


def test_class_without_submissions_is_scored_at_day_0():
    table, summary = score_sources(make_week_sources(3), train_week_model())
    assert set(table["checkpoint"].dropna()) == {"start"}
    assert table["risk"].nunique() > 1
    assert (summary.as_of_time, list_blocking_codes(summary)) == ("day 0", [])


def test_fixed_model_rejects_term_code():
    with pytest.raises(InputError, match="needs a rolling model"):
        score_sources(make_term_sources("Fall 2021"), train_term_model("term:2"), "Spring 2021")


def test_as_of_day_long_after_records_is_refused():
    with pytest.raises(InputError, match="ends before the as-of time, day 80"):
        score_sources(make_week_sources(30), train_week_model(), "day:80")


def test_majority_before_fixed_checkpoint_is_held_back():
    students, _, records, _ = cut_term_export("Fall 2021", is_current_only=True)
    first_terms = records.groupby("student_id")["term"].first()
    new_ids, earlier_ids = (first_terms.index[first_terms == term] for term in ("Fall 2021", "Fall 2020"))
    students = students[students["student_id"].isin([*new_ids, *earlier_ids[:30]])]
    assert len(new_ids) > len(students) / 2
    table, summary = score_sources(make_source_tables(students, records=[records]), train_term_model("term:2"))
    assert set(table["notes"][new_ids]) == {"Has not reached the end of term 2."}
    assert set(table["checkpoint"].dropna()) == {"term:2"}
    assert "students-held-back" in {finding.code for finding in summary.warnings}


def make_course_export(first_due_day, count):
    """Return a cohort, a schedule and the submissions up to day 30. The second assessment is due on day 70."""
    rng = np.random.default_rng(0)
    ids, scores = [f"S{number:04}" for number in range(count)], rng.integers(30, 100, count)
    outcomes = np.where(scores + rng.normal(0, 10, count) < 55, "Fail", "Pass")
    students = pd.DataFrame({"student_id": ids, "entry_score": rng.integers(50, 90, count), "outcome": outcomes})
    schedule = pd.DataFrame({"assessment_id": ["A1", "A2"], "due_day": [first_due_day, 70]})
    records = pd.DataFrame({"student_id": ids, "assessment_id": "A1", "day_submitted": 28, "score": scores})
    return students, schedule, records


@cache
def train_course_model():
    students, schedule, records = make_course_export(20, 300)
    return train_test_model(students, joins=[schedule], records=[records], checkpoint="day:30").model


@pytest.mark.parametrize(("first_due_day", "expected_codes"), [(33, []), (20, ["records-missing"])])
def test_records_are_missing_only_where_work_was_due(first_due_day, expected_codes):
    students, schedule, records = make_course_export(first_due_day, 300)
    sources = make_source_tables(students.drop(columns="outcome"), joins=[schedule], records=[records[:60]])
    assert list_blocking_codes(score_sources(sources, train_course_model())[1]) == expected_codes
