"""Seeded properties of snapshots, over every feature that is inferred."""

import numpy as np
import pandas as pd
import pytest
from factories import make_source_tables
from snapshot_factories import (
    TERMS,
    get_term_indices,
    make_term_export,
    make_week_export,
    plan_export,
    resolve_export,
    resolve_term_export,
    resolve_week_export,
)

from core.dataset.cohort import build_cohort
from core.dataset.labels.history import list_history
from core.dataset.labels.labelling import build_labels
from core.dataset.snapshots.expansion import ExpandedCohort

parametrize_seeds = pytest.mark.parametrize("seed", [0, 1])


def compute_features(cohort, rows=None):
    """Return every input of the enrolled `rows` as objects, indexed by student and checkpoint."""
    values = cohort.compute_values(cohort.layout.get_columns_by_role("input")).astype(object)
    values.index = cohort.student_ids.astype(object) + " " + cohort.snapshots.checkpoints
    return values[cohort.snapshots.is_enrolled if rows is None else rows].sort_index()


def compute_history_features(sources, layout, is_selected):
    cohort = build_cohort(sources, layout)
    passes = list_history(cohort)
    expanded = ExpandedCohort.from_passes(cohort, passes, np.arange(sum(map(len, passes))))
    return compute_features(expanded.take(np.flatnonzero(is_selected(expanded))))


def corrupt_rows(records, is_later, names, rng):
    """Return `records` with a fifth of the later rows deleted, and `names` shuffled among the others."""
    changed = records.copy()
    for name in names:
        changed.loc[is_later, name] = rng.permutation(records.loc[is_later, name].to_numpy())
    return changed[~is_later | (rng.random(len(records)) < 0.8)]


@parametrize_seeds
def test_term_snapshot_ignores_later_records_and_degrees(seed):
    rng = np.random.default_rng(seed)
    students, degrees, records = make_term_export(seed)
    degrees = degrees[["student_id", "graduation_term"]]
    sources, layout = resolve_term_export(students, degrees, records)
    index = int(rng.integers(5, 12))
    is_later = get_term_indices(records["term"]) > index
    earlier_degrees = degrees[get_term_indices(degrees["graduation_term"]) <= index]

    def is_at_term(cohort):
        return np.array([*map(cohort.timeline.format_time, cohort.snapshots.times.tolist())]) == TERMS[index]

    expected = compute_history_features(sources, layout, is_at_term)
    assert len(expected) > 100 and expected.index.str[-1].nunique() >= 3
    changed_records = corrupt_rows(records, is_later, ["major", "term_gpa", "credits_attempted", "credits_earned"], rng)
    changed = make_source_tables(students, joins=[earlier_degrees], records=[changed_records])
    pd.testing.assert_frame_equal(compute_history_features(changed, layout, is_at_term), expected)
    # Scoring an export of that term gives the training snapshots.
    export = make_source_tables(students, joins=[earlier_degrees], records=[records[~is_later]])
    pd.testing.assert_frame_equal(compute_features(build_cohort(export, layout)), expected)


@parametrize_seeds
def test_week_snapshot_ignores_later_records_and_withdrawals(seed):
    rng = np.random.default_rng(seed)
    students, records = make_week_export(seed)
    sources, layout = resolve_week_export(students, records)
    day = 7 * int(rng.integers(3, 7))

    def is_at_day(cohort):
        return (cohort.snapshots.days == day) & (cohort.intakes != "Fall 2021")

    expected = compute_history_features(sources, layout, is_at_day)
    assert len(expected) > 200
    is_later = (records["day_submitted"] > day).to_numpy()
    changed_students = students.assign(
        withdrawal_day=students["withdrawal_day"].where(pd.to_numeric(students["withdrawal_day"]) <= day, "")
    )
    changed_records = records.assign(score=np.where(is_later, rng.integers(0, 100, len(records)), records["score"]))
    changed_records["day_submitted"] += is_later * rng.integers(0, 5, len(records))
    changed = make_source_tables(changed_students, records=[changed_records])
    pd.testing.assert_frame_equal(compute_history_features(changed, layout, is_at_day), expected)


@pytest.mark.parametrize("form", ["submitted rows", "blank times", "schedule"])
def test_week_snapshot_equals_export_cut_at_its_day(form):
    students, records = make_week_export(class_size=40)
    students = students[students["cohort"] != "Fall 2021"]
    records = records[records["student_id"].isin(students["student_id"])]
    schedule = records[["assessment", "due_day"]].drop_duplicates()
    day = 28
    assert ((records["due_day"] <= day) & (records["day_submitted"] > day)).any()

    def make_tables(submissions):
        if form == "blank times":
            assignments = students[["student_id"]].merge(schedule, how="cross")
            return {"records": [assignments.merge(submissions, how="left")]}
        joins = [schedule.rename(columns={"due_day": "deadline_day"})] if form == "schedule" else []
        return {"records": [submissions], "joins": joins}

    sources, layout = resolve_export(students, **make_tables(records), intake="cohort", left_on="withdrawal_day")
    assert any(column.formula == "missed" for column in layout.columns) == (form != "submitted rows")
    expected = compute_history_features(
        sources, layout, lambda cohort: (cohort.snapshots.days == day) & (cohort.intakes == "Fall 2020")
    )
    assert len(expected) > 20
    current = students[students["cohort"] == "Fall 2020"].assign(outcome="")
    export = make_source_tables(current, **make_tables(records[records["day_submitted"] <= day]))
    pd.testing.assert_frame_equal(compute_features(build_cohort(export, layout, f"day:{day}")), expected)


@parametrize_seeds
@pytest.mark.parametrize(("checkpoint", "years"), [("every-term", 1), ("every-term", 2), ("term:2", 2)])
def test_training_labels_end_by_first_test_time(seed, checkpoint, years):
    students, degrees, records = make_term_export(seed)
    plan = plan_export(*resolve_term_export(students, degrees, records, checkpoint=checkpoint, enrolled_after=years))
    first_terms = pd.Series(get_term_indices(records["term"])).groupby(records["student_id"]).min()
    starts = first_terms[plan.cohort.student_ids].to_numpy()
    terms = starts + plan.cohort.snapshots.stages - 1
    label_ends = (terms if checkpoint == "every-term" else starts) + 2 * years
    assert label_ends[plan.split.train].max() <= terms[plan.split.test].min()
    assert label_ends[plan.split.test].max() == len(TERMS) - 1


@parametrize_seeds
def test_graduates_and_absent_students_are_never_listed(seed):
    students, degrees, records = make_term_export(seed)
    layout = resolve_term_export(students, degrees, records)[1]
    for index in (5, 8, len(TERMS) - 1):
        earlier_degrees = degrees[get_term_indices(degrees["graduation_term"]) <= index]
        earlier_records = records[get_term_indices(records["term"]) <= index]
        cohort = build_cohort(make_source_tables(students, joins=[earlier_degrees], records=[earlier_records]), layout)
        attending = set(records["student_id"][records["term"] == TERMS[index]])
        assert attending & set(earlier_degrees["student_id"])
        listed = set(cohort.student_ids[build_labels(cohort).unlabelled])
        assert listed == attending - set(earlier_degrees["student_id"])
