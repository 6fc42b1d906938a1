from functools import cache

import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables, train_test_model
from hypothesis import given, settings
from hypothesis import strategies as st
from table_factories import compute_formula_features, make_cohort, make_student_frame, make_text_column

from core.dataset.layout.schema import Layout
from core.dataset.values.record_values import RecordValues
from core.errors import InputError
from core.workflows.scoring.pipeline import score_cohort

TWO_STUDENTS = {"student_id": ["A1", "B2"]}
COURSES = pd.DataFrame(
    [
        ("A1", "Fall 2019", 3, "A"),
        ("A1", "Fall 2019", 4, "F"),
        ("A1", "Spring 2020", 3, "B"),
        ("A1", "Spring 2020", 3, "W"),
        ("A1", "Summer 2020", 3, "F"),
        ("A1", "Fall 2020", 3, "F"),
        ("B2", "Spring 2020", 5, "C"),
        ("B2", "Fall 2020", 5, "D"),
        ("B2", "Fall 2020", 5, "D"),
    ],
    columns=["student_id", "term", "credits", "grade"],
)


def test_aggregator_counts_terms_from_student_start():
    features = compute_formula_features(make_cohort(TWO_STUDENTS, records=[COURSES], checkpoint="term:2"))
    assert features.to_dict("list") == {
        "Credits attempted": [13, 15],
        "Grade average": pytest.approx([7 / 3, 4 / 3]),
        "Grade trend": [1, -1],
        "Courses withdrawn from": [1, 0],
        "Courses failed": [1, 0],
        "Credits earned": [6, 15],
        "Share of credits earned": [6 / 13, 1],
        "Entries in records0": [4, 3],
        "Grade average in the latest term": [3, 1],
        "Change in grade average": [1, -1],
        "Lowest grade": [0, 1],
        "Credits attempted in the latest term": [6, 10],
        "Credits earned in the latest term": [3, 10],
        "Share of credits earned in the latest term": [0.5, 1],
        "Change in credits attempted": [-1, 5],
        "Credits attempted per term": [6.5, 7.5],
        "Courses failed (latest term)": [0, 0],
        "Courses withdrawn from (latest term)": [1, 0],
        "Terms away": [0, 0],
        "Term of the year": [1, 2],
        "Short sessions attended": [0, 0],
    }


@pytest.mark.parametrize(
    ("checkpoint", "expected_count"), [("start", 0), ("day:30", 0), ("term:1", 2), ("term:3", 6), (None, 6)]
)
def test_aggregator_includes_only_completed_terms(checkpoint, expected_count):
    assert (
        compute_formula_features(make_cohort(TWO_STUDENTS, records=[COURSES], checkpoint=checkpoint))[
            "Entries in records0"
        ][0]
        == expected_count
    )


def test_aggregator_counts_days_from_student_start_date():
    log = {
        "student_id": ["A1", "A1", "A1", "A1", "B2"],
        "time": ["2020-09-02 08:00", "2020-09-02 09:00", "2020-09-29 10:00", "2020-10-02 10:00", "2021-02-11 10:00"],
        "clicks": [2, 3, 4, 50, 7],
    }
    features = compute_formula_features(
        make_cohort(TWO_STUDENTS | {"start_date": ["2020-09-01", "2021-02-01"]}, records=[log], checkpoint="day:30")
    )
    assert list(features["Activity in all"]) == [9, 7]
    assert list(features["Activity in the last 14 days"]) == [4, 0]
    assert list(features["Days with activity"]) == [2, 1]
    assert list(features["Days since last activity"]) == [2, 20]


def test_aggregator_links_submissions_through_schedule():
    enrolments = {"student_id": ["A1", "A1", "B2"], "module": ["Art", "Law", "Art"]}
    schedule = {"task_id": [1, 2, 3, 4], "module": ["Art", "Art", "Art", "Law"], "due_day": [10, 25, 60, 20]}
    submissions = {"student_id": ["A1", "A1", "A1", "B2"], "task_id": [1, 2, 3, 2], "day": [9, 28, 29, 31], "score": 70}
    features = compute_formula_features(
        make_cohort(enrolments, joins=[schedule], records=[submissions], checkpoint="day:30")
    )
    assert list(features["Missed submissions"]) == [0, 1, 2]
    assert list(features["Late submissions"]) == [1, 0, 0]


def test_aggregator_counts_missed_and_late_from_inline_due_dates():
    assignments = {
        "student_id": ["A1", "A1", "A1", "B2", "B2", "B2"],
        "due date": ["2020-09-10", "2020-09-15", "2020-11-20"] * 2,
        "submitted": ["2020-09-09", "2020-09-16", "", "", "2020-10-25", ""],
    }
    for rows in (assignments, assignments | {"submitted": ["2020-09-09", "2020-09-16", "", "", "", ""]}):
        cohort = make_cohort(TWO_STUDENTS | {"start_date": "2020-09-01"}, records=[rows], checkpoint="day:45")
        assert compute_formula_features(cohort)[["Missed submissions", "Late submissions"]].to_numpy().tolist() == [
            [0, 1],
            [2, 0],
        ]
        assert cohort.collect_findings() == []


def test_aggregator_returns_nan_for_truncated_records():
    cohort = make_cohort(
        TWO_STUDENTS, records=[{"student_id": ["A1", "B2"], "week": [1, 2], "clicks": 5}], checkpoint="day:60"
    )
    assert compute_formula_features(cohort).isna().all(axis=None)
    assert "ends before day 60" in str(cohort.collect_findings()[0])


def test_aggregator_reports_undated_records():
    cohort = make_cohort(TWO_STUDENTS, records=[COURSES.replace("Summer 2020", "")], checkpoint="term:1")
    assert "1 of the rows of records0.csv cannot be placed in time" in str(cohort.collect_findings()[0])


def test_aggregator_rejects_mismatched_term_codes():
    layout = make_cohort(TWO_STUDENTS, records=[COURSES], checkpoint="term:1").layout
    with pytest.raises(InputError, match="not coded as the layout expects"):
        compute_formula_features(make_cohort(TWO_STUDENTS, records=[COURSES.assign(term="202030")], layout=layout))


@cache
def train_model_at_checkpoint(checkpoint):
    """Return the model, with a cohort and records that extend well past `checkpoint`."""
    rng = np.random.default_rng(0)
    cohort = make_student_frame(150).assign(
        start_date="2020-09-01", term2_gpa=rng.uniform(0, 4, 150).round(2), left_on=""
    )
    cohort_rows = np.repeat(np.arange(150), 6)
    records = pd.DataFrame({"student_id": cohort["student_id"].to_numpy()[cohort_rows], "step": np.tile(range(6), 150)})
    records["grade"] = (
        (25 * cohort["gpa"].to_numpy()[cohort_rows] + rng.normal(0, 5, len(cohort_rows))).clip(0, 100).round()
    )
    cohort = cohort.drop(columns="gpa")
    return (
        train_test_model(cohort, records=[add_time_column(records, checkpoint)], checkpoint=checkpoint).model,
        cohort,
        records,
    )


def add_time_column(records, checkpoint):
    """Steps 0 to 2 are at or before `checkpoint`, and later ones after it."""
    steps = records["step"].astype(int)
    if checkpoint == "term:1":
        terms = np.maximum(steps - 2, 0)
        time = {"term": [f"{'Spring' if n % 2 else 'Fall'} {2020 + (n + 1) // 2}" for n in terms], "credits": 3}
    else:
        time = {"date": pd.Timestamp("2020-09-01") + pd.to_timedelta(np.where(steps > 2, 28 + steps, 15 * steps), "D")}
    return records.drop(columns="step").assign(**time)


@cache
def compute_baseline_risks(checkpoint):
    model, cohort, records = train_model_at_checkpoint(checkpoint)
    return score_cohort(
        make_source_tables(cohort, records=[add_time_column(records, checkpoint)]), model
    ).explanation.risk


@pytest.mark.parametrize("checkpoint", ["term:1", "day:30"])
@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**16),
    retained_fraction=st.sampled_from([0, 0.1, 0.5, 1]),
    added_rows=st.lists(
        st.tuples(st.integers(0, 149), st.integers(3, 12), st.sampled_from(["0", "9999", "W", "", "A"]))
    ),
)
def test_scores_ignore_changes_after_checkpoint(checkpoint, seed, retained_fraction, added_rows):
    model, cohort, records = train_model_at_checkpoint(checkpoint)
    rng = np.random.default_rng(seed)
    later_records = records[records["step"] > 2].sample(frac=retained_fraction, random_state=seed)
    later_records = later_records.assign(grade=rng.integers(0, 100, len(later_records)))
    new_records = pd.DataFrame(
        [(cohort["student_id"][row], *rest) for row, *rest in added_rows], columns=records.columns
    )
    modified_records = pd.concat([records[records["step"] <= 2], later_records, new_records]).sample(
        frac=1, random_state=seed
    )
    future = {
        "term2_gpa": rng.uniform(0, 100, 150),
        "outcome": rng.permutation(cohort["outcome"].to_numpy()),
        "left_on": rng.choice(["", "2021-06-30"], 150),
    }
    risk_list = score_cohort(
        make_source_tables(cohort.assign(**future), records=[add_time_column(modified_records, checkpoint)]), model
    )
    np.testing.assert_array_equal(risk_list.explanation.risk, compute_baseline_risks(checkpoint))


@pytest.mark.parametrize("checkpoint", ["term:1", "day:30"])
def test_scores_reflect_changes_before_checkpoint(checkpoint):
    model, cohort, records = train_model_at_checkpoint(checkpoint)
    modified_records = records.assign(grade=records["grade"].where(records["step"] != 2, 30))
    risk_list = score_cohort(make_source_tables(cohort, records=[add_time_column(modified_records, checkpoint)]), model)
    assert risk_list.explanation.risk.mean() > compute_baseline_risks(checkpoint).mean()


@pytest.mark.parametrize(
    ("grades", "expected"),
    [(["3", "A", "F", "P"], [3, np.nan, 0, np.nan]), (["3", "A", "B"], [3, 4, 3]), (["A", "F"], [4, 0])],
)
def test_record_values_treat_lone_a_as_audit(grades, expected):
    values = RecordValues.from_column(make_text_column(grades), Layout(name="", columns=[]), is_grade=True)
    np.testing.assert_array_equal(values.numbers, expected)
