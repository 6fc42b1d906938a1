"""Logistic regression with a linear spline per numeric feature and an empirical Bayes penalty per feature.

A first fit estimates each feature's relevance. The second relaxes the penalty on strong features and shrinks weak ones,
such as an uninformative high-cardinality category: one step of MacKay's automatic relevance determination.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..batching import MAX_BATCH_ELEMENTS, iter_batches
from ..predictors.additive import AdditiveModel
from ..predictors.spline_basis import LinearSplineBasis
from ..predictors.tree_ensemble import TreeEnsemble
from .logistic import fit_logistic_regression

_SEGMENT_COUNT = 4
_MIN_INTERIOR_VALUES = 10
# The prior variance in the first fit, and the value that each feature's variance is shrunk toward in the second.
_INITIAL_VARIANCE = 0.25
_HYPERPRIOR_VARIANCE = 0.05


def fit_spline_regression(
    matrix: np.ndarray, labels: np.ndarray, output_count: int, source_indices: np.ndarray
) -> AdditiveModel:
    """Return the fitted model. `source_indices` identifies the source column of each column of `matrix`."""
    feature_count, basis = matrix.shape[1], _build_basis(matrix, output_count)
    design = np.empty((len(matrix), feature_count + len(basis.feature)), np.float32)
    design[:, :feature_count] = matrix
    for rows in iter_batches(len(matrix), MAX_BATCH_ELEMENTS // design.shape[1]):
        design[rows, feature_count:] = basis.transform(matrix[rows])
    has_spline = np.isin(np.arange(feature_count), basis.feature)
    # A feature's linear term, spline terms and indicators are separate penalty groups.
    groups = np.concatenate([3 * source_indices + has_spline, 3 * source_indices[basis.feature] + 2])
    initial = fit_logistic_regression(design, labels, output_count, np.full(design.shape[1], _INITIAL_VARIANCE))
    # With more than two classes, one output's coefficients are determined by the others'.
    effective_dof = initial.effective_dof.mean(axis=1) * max(1, output_count - 1)
    squared_norms = np.bincount(groups, (initial.coefficients**2).sum(axis=1))
    variances = (squared_norms + _HYPERPRIOR_VARIANCE) / (np.bincount(groups, effective_dof) + 1)
    final = fit_logistic_regression(design, labels, output_count, variances[groups], initial)
    coefficients, means = final.coefficients[feature_count:], design[:, feature_count:].mean(axis=0, dtype=float)
    return AdditiveModel(
        TreeEnsemble.concatenate([], output_count),
        final.coefficients[:feature_count],
        final.intercept + means @ coefficients,
        replace(basis, mean=means, coefficients=coefficients),
    )


def _build_basis(matrix: np.ndarray, output_count: int) -> LinearSplineBasis:
    sample = matrix[:: max(1, len(matrix) // 20_000)]
    interior_counts = ((sample > sample.min(axis=0)) & (sample < sample.max(axis=0))).sum(axis=0)
    segments = [
        (feature, *ends)
        for feature in np.flatnonzero(interior_counts >= _MIN_INTERIOR_VALUES)
        for ends in pairwise(_compute_knots(sample[:, feature].astype(float)))
    ]
    feature, low, high = np.reshape(segments, (-1, 3)).T
    return LinearSplineBasis(
        feature.astype(np.int32), low, high, np.zeros(len(segments)), np.zeros((len(segments), output_count))
    )


def _compute_knots(values: np.ndarray) -> np.ndarray:
    knots = np.unique(np.quantile(values, np.linspace(0, 1, _SEGMENT_COUNT + 1)))
    if len(knots) > 2:
        return knots
    # Most values equal one extreme, such as a zero balance, so the knot is the median of the interior values.
    return np.insert(knots, 1, np.median(values[(values > knots[0]) & (values < knots[1])]))
