"""Backtests a rolling model's features at the as-of times before its holdout set's, with one cheap learner."""

import numpy as np

from ...dataset.labels.labelling import MIN_TRAINING_STUDENTS
from ...dataset.leakage.feature_screening import screen_features
from ...evaluation.comparison.grade_sorting import predict_from_grade, select_grade_column
from ...evaluation.rolling.results import Segment
from ...evaluation.rolling.segments import (
    SnapshotPredictions,
    compute_outcome_times,
    limit_times,
    select_backtest_times,
)
from ...modeling.learners.standard import STANDARD_LEARNERS
from ...modeling.predictors.additive import softmax
from ...modeling.splits import has_min_class_sizes, subsample_rows
from ...modeling.training.cross_validation import ProgressCallback
from ...modeling.training.training_data import build_training_matrix
from ..datasets.validation import TrainingPlan

_MAX_FIT_ROWS = 40_000


def list_backtest_splits(plan: TrainingPlan) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """Return (as-of time, training rows, test rows) in time order. Every training label had ended by that time."""
    cohort, rows = plan.cohort, plan.labels.labelled_rows
    times, end_times = cohort.snapshots.times[rows], compute_outcome_times(cohort)[rows]
    has_horizon = bool(cohort.layout.outcome and cohort.layout.outcome.table)

    def split_rows(time: int) -> tuple[np.ndarray, np.ndarray]:
        train, test = rows[end_times <= time], rows[times == time]
        return train if has_horizon else train[~np.isin(cohort.group_ids[train], cohort.group_ids[test])], test

    def is_trainable(train: np.ndarray) -> bool:
        student_count = cohort.count_students(train)
        return student_count >= MIN_TRAINING_STUDENTS and has_min_class_sizes(train, cohort, plan.labels)

    holdout_times = select_backtest_times(cohort, plan.split.train, plan.split.test)
    candidates = np.unique(times[times < holdout_times[0]] if len(holdout_times) else times)
    candidates = candidates[np.array([is_trainable(split_rows(time)[0]) for time in candidates], bool)]
    return [(time, *split_rows(time)) for time in limit_times(cohort, candidates).tolist()]


def run_time_backtest(plan: TrainingPlan, seed: int, progress: ProgressCallback) -> list[Segment]:
    """Return a segment for each of `list_backtest_splits`, predicted by LightGBM alone."""
    if not (splits := list_backtest_splits(plan)):
        return []
    # Screened again on the earliest training rows, so that no tested label affects the selection of features.
    dataset = plan.build_dataset(screen_features(plan.cohort, plan.labels, splits[0][1], ask_questions=False).features)
    grade_column, segments, fitted_rows = select_grade_column(dataset.columns), [], None
    for index, (time, train_rows, test_rows) in enumerate(splits):
        progress(index / len(splits), f"Testing on as-of time {index + 1} of {len(splits)}")
        if fitted_rows is None or not np.array_equal(fitted_rows, train_rows):
            fitted_rows = train_rows
            train = dataset.take(subsample_rows(train_rows, dataset.labels, _MAX_FIT_ROWS, seed))
            encoder, training_matrix = build_training_matrix(train, seed)
            learner = STANDARD_LEARNERS["lightgbm"].fit(training_matrix, {})
        test = dataset.take(test_rows)
        risk = softmax(learner.predict_margins(encoder.transform(test.values)))[:, test.at_risk].sum(axis=1)
        grade_risk = None
        if grade_column:
            grade_risk = predict_from_grade(train, test.values, grade_column.name)[:, test.at_risk].sum(axis=1)
        predictions = SnapshotPredictions(plan.cohort, test_rows, test.is_at_risk, risk, grade_risk)
        segments += predictions.evaluate_times(np.array([time]))
    return segments
