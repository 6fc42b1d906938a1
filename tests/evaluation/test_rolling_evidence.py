from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from snapshot_factories import (
    TERMS,
    make_term_export,
    make_week_export,
    plan_export,
    resolve_term_export,
    resolve_week_export,
)

from core.evaluation.rolling.sampling import sample_snapshots
from core.evaluation.rolling.segments import SnapshotPredictions, select_backtest_times
from core.model_file.model_card import ModelCard
from core.modeling.training.recipes import get_recipe
from core.reports.exports.training_summary import build_training_summary
from core.reports.html.model_reports import render_report
from core.reports.tables.segments import build_stage_table, build_time_table
from core.reports.text.capacity import CapacityScenario
from core.reports.text.evaluation import describe_baseline_comparison
from core.workflows.training.analyses import add_analysis_result, run_analyses
from core.workflows.training.pipeline import train_model
from core.workflows.training.time_backtest import list_backtest_splits


@pytest.fixture(scope="module")
def term_export():
    return resolve_term_export(*make_term_export(student_count=1600))


@pytest.fixture(scope="module")
def term_training(term_export):
    return train_model(*term_export, get_recipe("default"))


@pytest.fixture(scope="module")
def week_training():
    return train_model(*resolve_week_export(*make_week_export(class_size=200)), get_recipe("default"))


def test_sample_does_not_overweight_short_histories():
    counts = np.tile([1, 4], 4000)
    file_rows = np.repeat(np.arange(len(counts)), counts)
    sampled_rows = file_rows[sample_snapshots(file_rows)]
    assert len(set(sampled_rows)) == len(sampled_rows)
    assert (counts[sampled_rows] == 4).sum() == 4000
    assert (counts[sampled_rows] == 1).mean() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("fixture_name", ["term_training", "week_training"])
def test_counts_are_students_of_one_list(request, fixture_name):
    training = request.getfixturevalue(fixture_name)
    card, plan, evaluation = training.model.card, training.plan, training.model.card.evaluation
    student_ids, list_sizes = plan.cohort.student_ids, np.unique_counts(plan.cohort.snapshots.times[plan.split.test])
    assert card.row_unit == "student"
    assert evaluation.rolling.test_snapshots == len(plan.split.test) > evaluation.test_rows
    assert evaluation.test_rows == len(set(student_ids[training.holdout_rows])) == len(training.score_holdout().rows)
    assert sum(counts.student_count for counts in card.bands.outcome_counts.values()) == evaluation.test_rows
    assert str(card.train_size) == f"{len(set(student_ids[plan.split.train])):,} students"
    assert str(card.labelled_size) == f"{len(set(student_ids[plan.labels.labelled_rows])):,} students"
    assert (
        list_sizes.counts.min()
        <= CapacityScenario.from_card(card).student_count
        <= len(set(student_ids[plan.split.test]))
    )


def test_backtest_of_holdout_term_matches_sorting_by_gpa(term_training):
    plan, evaluation = term_training.plan, term_training.model.card.evaluation
    assert tuple(segment.name for segment in evaluation.rolling.by_time) == evaluation.test_times
    times = plan.cohort.snapshots.times[plan.split.test]
    rows, segment = plan.split.test[times == times.min()], evaluation.rolling.by_time[0]
    has_left = plan.labels.outcomes[rows] == "Left"
    assert segment.student_count == len(rows)
    assert segment.metrics.observed_rate.value == pytest.approx(has_left.mean())
    expected_auc = roc_auc_score(has_left, -term_training.values["Grade average"].iloc[rows].round(9))
    assert segment.metrics.grade_auc.value == pytest.approx(expected_auc, abs=1e-3)


def test_stages_are_years_or_week_ranges(term_training, week_training):
    term_stages, week_stages = (
        [segment.name for segment in training.model.card.evaluation.rolling.by_stage]
        for training in (term_training, week_training)
    )
    assert term_stages[:3] == ["Year 1", "Year 2", "Year 3"]
    assert week_stages[:2] == ["Weeks 1 to 2", "Weeks 3 to 4"]
    first_row, *_, last_row = build_stage_table(term_training.model.card).to_dict("records")
    assert first_row["AUC"].startswith("0.")
    assert (last_row["AUC"], last_row["Mean risk"]) == ("not enough to judge", "")


def test_segment_counts_people_and_resamples_students(week_training):
    cohort, rows = week_training.plan.cohort, week_training.holdout_rows
    is_at_risk = np.asarray(week_training.plan.labels.outcomes[rows] == "Fail")
    predictions = SnapshotPredictions(cohort, rows, is_at_risk, np.random.default_rng(0).random(len(rows)), None)
    repeated = replace(
        predictions, **{name: np.tile(getattr(predictions, name), 5) for name in ("rows", "is_at_risk", "risk")}
    )
    expected, actual = (item.evaluate_segment("All", np.ones(len(item.rows), bool)) for item in (predictions, repeated))
    assert actual.student_count == expected.student_count
    assert dict(actual.metrics.auc) == pytest.approx(dict(expected.metrics.auc))
    has_few_at_risk = ~is_at_risk | (is_at_risk.cumsum() <= 10)
    assert repeated.evaluate_segment("All", np.tile(has_few_at_risk, 5)).metrics is None


def test_backtest_omits_weeks_before_training_outcomes_end():
    students, records = make_week_export()
    starts = {"Fall 2019": "2020-01-06", "Fall 2020": "2020-02-17", "Fall 2021": "2021-01-04"}
    plan = plan_export(*resolve_week_export(students.assign(cohort=students["cohort"].map(starts)), records))
    times, split = plan.cohort.snapshots.times, plan.split
    backtest_times = select_backtest_times(plan.cohort, split.train, split.test)
    assert times[split.test].min() < times[split.train].max() < backtest_times.min()


def test_earlier_backtest_trains_on_ended_labels_only(term_export, term_training):
    card, plan = term_training.model.card, term_training.plan
    times, splits = plan.cohort.snapshots.times, list_backtest_splits(plan)
    assert len(splits) == 8
    for time, train_rows, test_rows in splits:
        assert times[train_rows].max() + 2 == time < times[plan.split.test].min()
        assert set(times[test_rows]) == {time}
    card = add_analysis_result(card, *next(run_analyses(term_export[0], card, ["backtest"])))
    table = build_time_table(ModelCard.model_validate_json(card.model_dump_json()))
    assert table["As of"].tolist() == TERMS[-2 - len(table) : -2]
    assert all(segment.metrics.auc.value > 0.55 for segment in card.evaluation.analyses.time_backtest)


def test_grade_sorting_is_first_baseline_in_every_output(week_training):
    card = week_training.model.card
    summary = build_training_summary(card)
    assert list(summary["baselines"]) == ["grade_sorting", "logistic_regression", "one_column_rule"]
    assert summary["by_stage"][0]["name"] == "Weeks 1 to 2"
    assert describe_baseline_comparison(card).split(",")[0].endswith("sorting by “Grade average”")
    assert CapacityScenario.from_card(card).compare_methods()[1][0] == "Sorting by mark"
    for kind in ("card", "brief"):
        html = render_report(kind, card, "Weekly").decode()
        # The brief compares with today's practice only.
        assert "Sorting by mark" in html.partition("Plain logistic regression")[0]
        assert ("Plain logistic regression" in html) == (kind == "card")
        assert "AUC ranges from" in html
        assert "enrolment" not in html
