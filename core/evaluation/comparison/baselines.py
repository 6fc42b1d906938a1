"""Baselines fitted on the stack's training set: sorting by grade, logistic regression and a one-column rule."""

from dataclasses import dataclass
from statistics import mode
from typing import Self

import numpy as np
import pandas as pd

from ...dataset.binning import compute_bin_edges
from ...modeling.learners.base import TrainingMatrix
from ...modeling.preprocessing.encoder import Encoder, convert_to_numbers
from ...modeling.splits import assign_folds
from ...modeling.training.training_data import LabelledDataset, build_training_matrix
from .grade_sorting import predict_from_grade, select_grade_column

_BIN_COUNT = 10
_PRIOR_WEIGHT = 5


@dataclass(frozen=True, eq=False)
class Baselines:
    """Each baseline's class probabilities for the test rows. `grade` is None if no feature is a GPA or mark."""

    logistic: np.ndarray
    rule_column: str
    rule: np.ndarray
    grade: np.ndarray | None

    @classmethod
    def fit(
        cls, train: LabelledDataset, test: pd.DataFrame, encoded_train: tuple[Encoder, TrainingMatrix] | None = None
    ) -> Self:
        """Fit the baselines on `train` and predict `test`. Pass `encoded_train` to avoid encoding `train` again."""
        encoder, training_matrix = encoded_train or build_training_matrix(train, seed=0)
        grade_column = select_grade_column(train.columns)
        return cls(
            _predict_logistic(training_matrix, encoder.transform(test)),
            *_fit_one_column_rule(train, test),
            predict_from_grade(train, test, grade_column.name) if grade_column else None,
        )

    @classmethod
    def cross_fit(cls, test: LabelledDataset) -> Self:
        """Predict each fold of `test` from its other folds, for a model whose training set is unavailable."""
        folds = assign_folds(test.labels, test.group_ids, seed=0, fold_count=5)
        logistic, rule = np.empty((2, len(test), len(test.at_risk)))
        columns = []
        for fold in np.unique(folds):
            fold_train, validation_mask = test.take(np.flatnonzero(folds != fold)), folds == fold
            baselines = cls.fit(fold_train, test.values[validation_mask])
            logistic[validation_mask], rule[validation_mask] = baselines.logistic, baselines.rule
            columns.append(baselines.rule_column)
        # One fit on all rows: different fits for each fold would not sort by the grade.
        grade_column = select_grade_column(test.columns)
        grade = predict_from_grade(test, test.values, grade_column.name) if grade_column else None
        return cls(logistic, mode(columns), rule, grade)


def _predict_logistic(training: TrainingMatrix, test_matrix: np.ndarray) -> np.ndarray:
    """A class that is absent from `training`, as a rare one can be from a fold, gets probability 0."""
    from sklearn.linear_model import LogisticRegression

    probabilities, labels = np.zeros((len(test_matrix), training.class_count)), np.unique(training.labels)
    if len(labels) == 1:
        probabilities[:, labels] = 1
    else:
        model = LogisticRegression(max_iter=1000).fit(training.matrix, training.labels)
        probabilities[:, labels] = model.predict_proba(test_matrix)
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def _fit_one_column_rule(train: LabelledDataset, test: pd.DataFrame) -> tuple[str, np.ndarray]:
    """Return the feature whose categories or deciles have the lowest log-loss on `train`, and its probabilities for
    `test`.
    """
    prior = np.bincount(train.labels, minlength=len(train.at_risk)) / len(train.labels)
    one_hot_labels = np.eye(len(train.at_risk))[train.labels]

    def evaluate_feature(name: str) -> tuple[float, np.ndarray]:
        train_bins, test_bins = _assign_bins(train.values[name], test[name])
        bin_count = max(train_bins.max(), test_bins.max()) + 1
        counts = np.column_stack([np.bincount(train_bins, column, bin_count) for column in one_hot_labels.T])
        smoothed, totals = (counts + _PRIOR_WEIGHT * prior, counts.sum(axis=1, keepdims=True) + _PRIOR_WEIGHT)
        # Leave-one-out loss, so that a feature gains nothing from having many small bins.
        loss = -(counts * np.log(((smoothed - 1) / (totals - 1)).clip(1e-15))).sum()
        return loss, (smoothed / totals)[test_bins]

    best_feature = min((column.name for column in train.columns), key=lambda name: evaluate_feature(name)[0])
    return best_feature, evaluate_feature(best_feature)[1]


def _assign_bins(train_values: pd.Series, test_values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(train_values.dtype, pd.CategoricalDtype):
        return train_values.cat.codes.to_numpy(int) + 1, test_values.cat.codes.to_numpy(int) + 1
    train_numbers, test_numbers = convert_to_numbers(train_values), convert_to_numbers(test_values)
    edges = compute_bin_edges(train_numbers, _BIN_COUNT, "lower")
    train_bins, test_bins = (
        np.where(np.isnan(numbers), 0, np.searchsorted(edges, numbers) + 1) for numbers in (train_numbers, test_numbers)
    )
    return train_bins, test_bins
