"""A tree ensemble plus linear and spline terms: the common form of the standard learners and of their weighted sum."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..batching import MAX_BATCH_ELEMENTS, iter_batches
from .spline_basis import LinearSplineBasis
from .tree_ensemble import TreeEnsemble


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """Has one output for two classes (the log-odds of class 1), and otherwise one per class."""

    trees: TreeEnsemble
    coefficients: np.ndarray
    intercept: np.ndarray
    splines: LinearSplineBasis

    @classmethod
    def from_coefficients(cls, coefficients: np.ndarray, intercept: np.ndarray) -> Self:
        trees = TreeEnsemble.concatenate([], len(intercept))
        return cls(trees, coefficients, intercept, LinearSplineBasis.create_empty(len(intercept)))

    @classmethod
    def from_trees(cls, trees: Sequence[TreeEnsemble], feature_count: int, intercept: np.ndarray) -> Self:
        output_count = len(intercept)
        return cls(
            TreeEnsemble.concatenate(trees, output_count),
            np.zeros((feature_count, output_count)),
            intercept.astype(float),
            LinearSplineBasis.create_empty(output_count),
        )

    @classmethod
    def from_weighted_sum(cls, models: Sequence[Self], weights: np.ndarray, intercept: np.ndarray) -> Self:
        terms = [(model, weight) for model, weight in zip(models, weights, strict=True) if weight > 0]
        return cls(
            TreeEnsemble.concatenate([model.trees.scale_output(weight) for model, weight in terms], len(intercept)),
            np.tensordot(weights, [model.coefficients for model in models], 1),
            intercept + weights @ np.array([model.intercept for model in models]),
            LinearSplineBasis.concatenate(
                [model.splines.scale_output(weight) for model, weight in terms]
                or [LinearSplineBasis.create_empty(len(intercept))]
            ),
        )

    def predict_margins(self, matrix: np.ndarray) -> np.ndarray:
        margins = self.trees.predict(matrix) + self.intercept
        for rows in iter_batches(len(matrix), MAX_BATCH_ELEMENTS // (matrix.shape[1] + len(self.splines.feature))):
            batch = matrix[rows]
            # einsum sums in a fixed order, so a row's score does not depend on the other rows in the batch.
            margins[rows] += np.einsum("rf,fm->rm", batch, self.coefficients) + self.splines.predict(batch)
        return margins

    def validate(self, feature_count: int, output_count: int) -> None:
        self.trees.validate(feature_count, output_count)
        self.splines.validate(feature_count, output_count)
        require_shape(self.coefficients, feature_count, output_count)
        require_shape(self.intercept, output_count)


def require_shape(array: np.ndarray, *shape: int, dtype: type = np.float64) -> None:
    """Raise `ValueError` unless `array` is non-empty, finite, and of this `shape` and `dtype`."""
    if array.shape != shape or not array.size or array.dtype != dtype or not (np.abs(array) < 1e30).all():
        raise ValueError(f"expected a finite {np.dtype(dtype)} array of shape {shape}; got {array.dtype} {array.shape}")


def softmax(margins: np.ndarray) -> np.ndarray:
    """Return class probabilities. A single margin is the log-odds of class 1, and gives two columns."""
    if margins.shape[-1] == 1:
        positive = 1 / (1 + np.exp(-margins.clip(-30, 30)))
        return np.concatenate([1 - positive, positive], axis=-1)
    exponentials = np.exp(margins - margins.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def compute_log_losses(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the log-loss of each row."""
    return -np.log(probabilities[np.arange(len(labels)), labels].clip(1e-15))
