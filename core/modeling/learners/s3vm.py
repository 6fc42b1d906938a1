"""A linear semi-supervised SVM, which moves its decision boundary away from dense regions of unlabelled rows."""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

# The hinge loss is smoothed over this width, so that it is differentiable for L-BFGS.
_HINGE_SMOOTHING = 0.02
_ANNEALING_SCHEDULE = np.geomspace(1e-3, 1, 7)
_LATE_STAGE_COUNT = 3
_COVARIANCE_RIDGE = 0.01
_MAX_RELABEL_ITERATIONS = 20


class S3VM(ClassifierMixin, BaseEstimator):
    """Minimises ½‖w‖² + C Σ hinge(labelled) + C′ Σ hinge(unlabelled) over the boundary and the missing labels.

    The two are optimised alternately while C′ is annealed up to `unlabelled_C`. The pseudo-labels have the class
    balance of `fit`'s `class_counts`, by default that of `y`; resampled rows need the counts from before resampling.
    Multiclass problems are one-vs-rest. With no unlabelled rows it is a standard SVM.
    """

    def __init__(self, C: float = 1.0, unlabelled_C: float = 0.5) -> None:
        self.C = C
        self.unlabelled_C = unlabelled_C

    def fit(
        self, X: np.ndarray, y: np.ndarray, unlabelled: np.ndarray | None = None, class_counts: np.ndarray | None = None
    ) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("S3VM needs at least 2 classes in `y`; got 1 class.")
        X_unlabelled = (
            X[:0] if unlabelled is None else validate_data(self, unlabelled, reset=False, ensure_min_samples=0)
        )
        counts = np.bincount(labels) if class_counts is None else np.asarray(class_counts)
        if counts.shape != self.classes_.shape:
            raise ValueError(f"`class_counts` needs {len(self.classes_)} entries, one per class; got {counts.size}.")
        negative_fractions = (counts.sum() - counts) / counts.sum()
        positive_classes = range(len(self.classes_) == 2, len(self.classes_))
        fits = [
            self._fit_binary(X, np.where(labels == positive, 1.0, -1.0), X_unlabelled, negative_fractions[positive])
            for positive in positive_classes
        ]
        boundaries = np.array([boundary for boundary, _ in fits])
        self.coef_, self.intercept_ = boundaries[:, :-1], boundaries[:, -1]
        self.pseudo_labels_ = np.array([pseudo_labels for _, pseudo_labels in fits])
        return self

    def _fit_binary(
        self, labelled: np.ndarray, signs: np.ndarray, unlabelled: np.ndarray, negative_fraction: float
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = np.pad(np.vstack([labelled, unlabelled]), ((0, 0), (0, 1)), constant_values=1)
        labelled_count = len(labelled)
        supervised, _ = _optimize_boundary(
            rows[:labelled_count], signs, np.full(labelled_count, self.C), np.zeros(rows.shape[1])
        )
        if not len(unlabelled) or not self.unlabelled_C:
            return supervised, np.zeros(len(unlabelled))
        # From an oblique start, annealing drifts toward the first principal axis, even where it has no low-density gap.
        # So a second run starts from the whitened supervised boundary, and the lower objective is selected.
        covariance = np.atleast_2d(np.cov(rows[:, :-1], rowvar=False))
        ridge = _COVARIANCE_RIDGE * np.trace(covariance) / len(covariance) + 1e-12
        whitened = np.append(np.linalg.solve(covariance + ridge * np.eye(len(covariance)), supervised[:-1]), 0)
        starts = ((supervised, _ANNEALING_SCHEDULE), (whitened, _ANNEALING_SCHEDULE[-_LATE_STAGE_COUNT:]))
        negative_count = round(negative_fraction * len(unlabelled))
        results = [self._anneal_boundary(rows, signs, negative_count, *start) for start in starts]
        return min(results, key=lambda result: result[0])[1:]

    def _anneal_boundary(
        self, rows: np.ndarray, signs: np.ndarray, negative_count: int, boundary: np.ndarray, schedule: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the final objective, the boundary and the pseudo-labels. The labelled rows come first in `rows`."""
        unlabelled, pseudo_labels = rows[len(signs) :], np.zeros(0)
        for fraction in schedule:
            costs = np.repeat([self.C, fraction * self.unlabelled_C], [len(signs), len(unlabelled)])
            for iteration in range(_MAX_RELABEL_ITERATIONS):
                # Among labellings with this class balance, the one ordered by margin minimises the hinge loss.
                ranks = np.argsort(np.argsort(unlabelled @ boundary, kind="stable"))
                previous, pseudo_labels = pseudo_labels, np.where(ranks < negative_count, -1.0, 1.0)
                if iteration and np.array_equal(previous, pseudo_labels):
                    break
                boundary, objective = _optimize_boundary(rows, np.concatenate([signs, pseudo_labels]), costs, boundary)
        return objective, boundary, pseudo_labels

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        margins = validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_.T + self.intercept_
        return margins[:, 0] if len(self.classes_) == 2 else margins

    def predict(self, X: np.ndarray) -> np.ndarray:
        margins = self.decision_function(X)
        return self.classes_[(margins > 0).astype(int) if margins.ndim == 1 else margins.argmax(axis=1)]


def _optimize_boundary(
    rows: np.ndarray, signs: np.ndarray, costs: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the boundary and its objective.

    The last column of `rows` is all ones; its weight, the intercept, is not penalised.
    """
    total_cost = costs.sum()

    def compute_loss_and_gradient(boundary: np.ndarray) -> tuple[float, np.ndarray]:
        slack = 1 - signs * (rows @ boundary)
        slope, weights = (slack / _HINGE_SMOOTHING).clip(0, 1), np.append(boundary[:-1], 0)
        value = weights @ weights / 2 + costs @ (slope * (slack - slope * _HINGE_SMOOTHING / 2))
        return value / total_cost, (weights - (costs * signs * slope) @ rows) / total_cost

    result = minimize(
        compute_loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 200, "ftol": 1e-7}
    )
    return result.x, result.fun * total_cost
